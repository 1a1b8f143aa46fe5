$(BUILD)/unit/test_share_races: LDLIBS += -Wl,--wrap=ledger_write
$(BUILD)/unit/test_bell: LDLIBS += -Wl,--wrap=geteuid
$(BUILD)/unit/test_share_interrupted: LDLIBS += $(addprefix -Xlinker --wrap=,open openat fcntl \
    pread pwrite close mmap madvise mkdir chmod fchmod fchmodat ftruncate link unlink)
$(BUILD)/unit/test_share_cost: LDLIBS += $(addprefix -Xlinker --wrap=,descriptor_open lock_find)
