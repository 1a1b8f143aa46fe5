# The stand-in driver, NVML and cusim-card. The runtime and the libraries have rules of their own.

SIM_DRIVER := $(BUILD)/sim/libcuda.so
SIM_DRIVER_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/sim/driver/*.c))
SIM_CARDS_OBJECTS := $(filter %/cards.c.o %/config.c.o,$(SIM_DRIVER_OBJECTS))
SIM_NVML_OBJECTS := $(BUILD)/obj/tests/sim/driver/tools/nvml.c.o $(SIM_CARDS_OBJECTS)
SIM_OLD_DRIVERS := $(patsubst %,$(BUILD)/sim/driver-%/libcuda.so.1,10010 10020 11020 11080 12000)
SIM_CORE := $(SIM_DRIVER) $(BUILD)/sim/libnvidia-ml.so.1 $(BUILD)/sim/cusim-card

# -Bsymbolic: like the real driver, it calls and hands out its own functions, whatever is preloaded.
link_driver = $(call brief,LINK,$@)$(CC) -shared $(filter %.o,$^) -o $@ $(ALL_LDFLAGS) \
              -Wl,-soname,$(@F),-Bsymbolic,-z,nodelete

$(BUILD)/sim/libcuda.so.1: $(SIM_DRIVER_OBJECTS)
	@mkdir -p $(@D)
	$(link_driver)

$(SIM_DRIVER): $(BUILD)/sim/libcuda.so.1 | $(filter-out $(SIM_DRIVER),$(SIM_CORE))
	@ln -sf $(<F) $@

$(BUILD)/sim/driver-%/libcuda.so.1: tests/sim/driver/entries.def $(SIM_DRIVER_OBJECTS)
	@mkdir -p $(@D) && ln -sf $(@F) $(@D)/libcuda.so
	@awk -F '[(,)]' 'BEGIN { print "{ global: cusim_*;" } /^ENTRY/ && $$3 <= $* { print $$2 ";" } \
	    END { print "local: *; };" }' $< >$(@D)/exports.map
	$(link_driver),--version-script,$(@D)/exports.map

$(BUILD)/sim/libnvidia-ml.so.1: $(SIM_NVML_OBJECTS)
	@mkdir -p $(@D)
	$(link_driver)

$(BUILD)/sim/cusim-card: $(BUILD)/obj/tests/sim/driver/tools/card.c.o $(SIM_CARDS_OBJECTS)
	@mkdir -p $(@D)
	$(call brief,LINK,$@)$(CC) $^ -o $@ $(ALL_LDFLAGS)

.PHONY: sim
sim: $(SIM_CORE) $(SIM_OLD_DRIVERS) ## Build the stand-in CUDA stack
TEST_FIXTURES += $(SIM_CORE) $(SIM_OLD_DRIVERS)

include tests/sim/runtime/rules.mk tests/sim/libs/rules.mk
