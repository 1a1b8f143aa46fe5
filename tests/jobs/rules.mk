# Ordinary CUDA programs. These are linked against the simulator; tests/gpu links the same objects
# against the real toolkit.

job_objects = $(patsubst %,$(BUILD)/$2/%.o,$(sort $(wildcard tests/jobs/$1/*.c)))

# Programs link the common code as an archive. In the second, every call is made through dlsym.
JOB_COMMON := $(BUILD)/obj/tests/jobs/common.a
JOB_COMMON_DLOPEN := $(BUILD)/obj-dlopen/tests/jobs/common.a
JOB_STEPS := $(call job_objects,steps,obj)
JOB_STEPS_DLOPEN := $(call job_objects,steps,obj-dlopen)
JOB_SCENARIOS := $(call job_objects,scenarios,obj)

JOB_LIBRARIES := cudnn cublas cublasLt cusolver cusparse curand cuda
JOB_SIM := $(patsubst %,$(BUILD)/sim/lib%.so,$(JOB_LIBRARIES) cudart)

# $(call link_job,FLAGS) links the objects and archives among the prerequisites.
define link_job
@mkdir -p $(@D)
$(call brief,LINK,$@) $(CC) $(filter %.o,$^) $(filter %.a,$^) -o $@ $(ALL_LDFLAGS) \
    -Wl,--as-needed $1 -ldl -lrt
endef
JOB_SIM_FLAGS = -L$(BUILD)/sim -Wl,-rpath-link,$(BUILD)/sim $(JOB_LIBRARIES:%=-l%)

$(BUILD)/obj-dlopen/%.o: %
	@mkdir -p $(@D)
	$(call brief,CC,$<) $(CC) $(ALL_CFLAGS) -DJOB_DLOPEN -fPIC -MMD -MP -c $< -o $@

$(JOB_COMMON): $(call job_objects,common,obj)
	$(archive)

$(JOB_COMMON_DLOPEN): $(call job_objects,common,obj-dlopen)
	$(archive)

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

TEST_FIXTURES += $(addprefix $(BUILD)/jobs/,steps steps-static steps-dlopen scenario libc10_cuda.so)
