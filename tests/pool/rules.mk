# The jobs of tests/e2e/test_pool.py and test_arena.py.

$(BUILD)/jobs/pool-scenario $(BUILD)/jobs/pool-locks: $(BUILD)/jobs/pool-%: \
    $(BUILD)/obj/tests/pool/%.c.o $(JOB_COMMON) $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS) -lcudart -rdynamic)

TEST_FIXTURES += $(BUILD)/jobs/pool-scenario $(BUILD)/jobs/pool-locks
