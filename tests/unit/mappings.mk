$(BUILD)/unit/test_mappings: LDLIBS += -Wl,--wrap=tfind
