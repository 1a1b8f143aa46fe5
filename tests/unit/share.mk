$(BUILD)/unit/test_share_races: LDLIBS += -Wl,--wrap=ledger_write
$(BUILD)/unit/test_bell: LDLIBS += -Wl,--wrap=geteuid
