# Ordinary CUDA programs. These are linked against the simulator; tests/gpu links the same objects
# against the real toolkit.

include tests/jobs/common.mk

$(BUILD)/jobs/steps: $(JOB_STEPS) $(JOB_COMMON) $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS) -lcudart)

$(BUILD)/jobs/steps-static: $(JOB_STEPS) $(JOB_COMMON) $(BUILD)/sim/libcudart_static.a $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS))

$(BUILD)/jobs/steps-dlopen: $(JOB_STEPS_DLOPEN) $(JOB_COMMON_DLOPEN)
	$(call link_job,)

$(BUILD)/jobs/scenario: $(JOB_SCENARIOS) $(JOB_COMMON) $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS) -lcudart)

# Empty, but a process that has loaded it looks like PyTorch.
$(BUILD)/jobs/libc10_cuda.so:
	@mkdir -p $(@D)
	$(call brief,LINK,$@) $(CC) -shared -Wl,-soname,$(@F) -x c /dev/null -o $@

$(BUILD)/jobs/libdirect_runtime.so: $(BUILD)/obj/tests/jobs/direct_runtime.c.o $(JOB_SIM)
	$(call link_job,-shared -L$(BUILD)/sim -lcudart)

.PHONY: jobs
jobs: $(addprefix $(BUILD)/jobs/,steps steps-static steps-dlopen scenario libc10_cuda.so \
                                 libdirect_runtime.so)
TEST_FIXTURES += jobs
