# Each test_NAME.c is a program. The other files here are helpers, main.c among them. Helpers and
# the library come from archives, so a test links only what it uses and may stand in for the rest.

UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(sort $(wildcard tests/unit/test_*.c)))
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(BUILD)/unit/test_%)
UNIT_HELPER_SOURCES := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
UNIT_HELPERS := $(BUILD)/obj/tests/unit/helpers.a

$(BUILD)/obj/tests/unit/%.o: ALL_CFLAGS += $(CHECK_CFLAGS)
lint/tests/unit/%: ALL_CFLAGS += $(CHECK_CFLAGS)

$(UNIT_HELPERS): $(UNIT_HELPER_SOURCES:%=$(BUILD)/obj/%.o)
	$(archive)

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.c.o $(UNIT_HELPERS) $(LIBRARY_ARCHIVE)
	@mkdir -p $(@D)
	$(call brief,LINK,$@) $(CC) $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) \
	    -Wl,--end-group -o $@ $(ALL_LDFLAGS) $(LDLIBS) $(CHECK_LIBS) -ldl

.PHONY: unit $(UNIT_NAMES:%=unit-%)
unit: $(UNIT_NAMES:%=unit-%) ## Run the unit tests; unit-NAME runs tests/unit/test_NAME.c

# Each report is printed whole, as several tests run at once.
$(UNIT_NAMES:%=unit-%): unit-%: $(BUILD)/unit/test_%
	@report=$$($< 2>&1); status=$$?; printf '%s\n' "$$report"; exit $$status

# NAME.mk holds the flags that one test needs.
include $(filter-out %/rules.mk,$(wildcard tests/unit/*.mk))
