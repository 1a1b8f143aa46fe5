$(BUILD)/unit/test_simulator: $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/sim/driver/*.c))
