# The stand-in runtime, shared and static.

SIM_RUNTIME_SOURCES := $(wildcard tests/sim/runtime/*.c)
SIM_RUNTIME_OBJECTS := $(SIM_RUNTIME_SOURCES:%=$(BUILD)/obj/%.o)
SIM_RUNTIME_ARCHIVE := $(BUILD)/sim/libcudart_static.a

# $(call link_stand_in,PATTERNS,MORE) links $@ from its objects and archives. It exports only the
# names that match, under its soname as their version, as NVIDIA's libraries do.
define link_stand_in
@mkdir -p $(@D) $(BUILD)/obj/$(@D)
@echo '$(SYMBOL_VERSION) { global: $(1:%=%;) local: *; };' >$(BUILD)/obj/$@.map
$(call brief,LINK,$@)$(CC) -shared $(filter %.o,$^) $(filter %.a,$^) $(2) -o $@ $(ALL_LDFLAGS) -ldl \
    -Wl,-soname,$(@F),-Bsymbolic,--version-script,$(BUILD)/obj/$@.map,-rpath,'$$ORIGIN'
endef
SYMBOL_VERSION = $(@F)

$(SIM_RUNTIME_ARCHIVE): $(SIM_RUNTIME_OBJECTS)
	@mkdir -p $(@D) && rm -f $@
	$(call brief,AR,$@)$(AR) rcs $@ $^

$(BUILD)/sim/libcudart.so.13: $(SIM_RUNTIME_OBJECTS)
	$(call link_stand_in,cuda* __cuda*)

$(BUILD)/sim/libcudart.so: $(BUILD)/sim/libcudart.so.13
	@ln -sf $(<F) $@
