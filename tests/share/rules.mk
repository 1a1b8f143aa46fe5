# The programs of tests/e2e/test_limit.py and test_neighbours.py.

$(BUILD)/jobs/competitor: $(BUILD)/obj/tests/share/competitor.c.o $(JOB_COMMON) $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS) -lcudart)

$(BUILD)/jobs/count-opens: $(BUILD)/obj/tests/share/count_opens.c.o $(JOB_COMMON) $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS) -lcudart -rdynamic)

$(BUILD)/jobs/libslow_cudnn.so: $(BUILD)/obj/tests/share/slow_cudnn.c.o
	$(call link_job,-shared)

TEST_FIXTURES += $(addprefix $(BUILD)/jobs/,competitor count-opens libslow_cudnn.so)
