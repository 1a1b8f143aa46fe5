$(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/test_simulator*.c)): \
    $(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/fixtures/sim/driver/*.c))
