$(BUILD)/unit/test_explain: LDLIBS += -Wl,--wrap=log_write,--wrap=nvml_neighbours
$(BUILD)/unit/test_nvml: LDLIBS += -Wl,--wrap=dlopen,--wrap=loader_symbol
$(BUILD)/unit/test_report_file: LDLIBS += -Wl,--wrap=link,--wrap=getpid
