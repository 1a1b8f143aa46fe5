$(BUILD)/unit/test_pool_model: LDLIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=free,--wrap=tsearch
