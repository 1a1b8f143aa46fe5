$(BUILD)/unit/test_simulator: $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/fixtures/sim/driver/*.c))
