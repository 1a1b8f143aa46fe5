$(BUILD)/unit/test_share_races: LDLIBS += -Wl,--wrap=ledger_write
