# How jobs are compiled and linked. Any rules.mk may include this, whichever is read first.
ifndef JOB_COMMON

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

endif
