CTL_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(sort $(wildcard shim/ctl/*.c)))
# No hooks: a program that defined dlsym and the driver's names would hook itself.
CTL_ARCHIVE := $(BUILD)/obj/ctl.a
ALL += $(CTL)

$(CTL_ARCHIVE): $(filter-out $(BUILD)/obj/shim/hooks/%,$(LIBRARY_OBJECTS))
	$(archive)

$(CTL): $(CTL_OBJECTS) $(CTL_ARCHIVE)
	$(call brief,LINK,$@) $(CC) $(filter %.o %.a,$^) -o $@ $(ALL_LDFLAGS) -ldl
