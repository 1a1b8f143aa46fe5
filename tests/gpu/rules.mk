# `make demo` and `make gpu-check`: the programs of tests/fixtures/jobs on a real card.

include tests/fixtures/jobs/common.mk

GPU := $(BUILD)/gpu

# Beside the headers, wherever those were found.
TOOLKIT_LIBRARIES = $(realpath $(addprefix $(CUDA_INCLUDE)/../,lib64 lib))
space := $(subst ,, )
GPU_SCRIPT = BUILD='$(BUILD)' PYTHON='$(PYTHON)' FORCE='$(FORCE)' ONLY='$(ONLY)' \
             TOOLKIT_LIBRARIES='$(subst $(space),:,$(TOOLKIT_LIBRARIES))'

GPU_PATHS = $(foreach directory,$(TOOLKIT_LIBRARIES), \
              -L$(directory) -L$(directory)/stubs -Wl,-rpath-link,$(directory))

# cuDNN is no part of the toolkit, and may be missing or come from pip. Unless every library can be
# linked, the jobs open them while they run.
gpu_links = $(shell $(CC) -shared -x c /dev/null -o /dev/null $(ALL_LDFLAGS) $(GPU_PATHS) \
                      $(1:%=-l%) 2>/dev/null && echo yes)
GPU_LATE := $(BUILD)/obj-dlopen/tests/fixtures/jobs/common/libraries.c.o
GPU_FLAGS = $(GPU_PATHS) $(if $(call gpu_links,$(JOB_LIBRARIES)),$(JOB_LIBRARIES:%=-l%),-lcuda)
gpu_program = $(call link_job,$(if $(call gpu_links,$(JOB_LIBRARIES)),,$(GPU_LATE)) \
                $(JOB_COMMON) $1 $(GPU_FLAGS))

GPU_FACTS := $(patsubst %,$(BUILD)/obj/tests/gpu/%.c.o,facts facts_full_card)
GPU_LINKED := $(addprefix $(GPU)/,steps scenario facts)
GPU_STATIC := $(addprefix $(GPU)/,steps-static facts-static)
GPU_TIMINGS := $(addprefix $(GPU)/timing-,malloc async)

$(GPU)/steps $(GPU)/steps-static: $(JOB_STEPS)
$(GPU)/facts $(GPU)/facts-static: $(GPU_FACTS)
$(GPU)/scenario: $(JOB_SCENARIOS)

# Linked anew each time: the toolkit's libraries are not prerequisites, and may have changed.
$(GPU_LINKED): gpu-toolkit | $(GPU_LATE) $(JOB_COMMON)
	$(call gpu_program,-lcudart)

$(GPU_STATIC): gpu-toolkit | $(GPU_LATE) $(JOB_COMMON)
	$(call gpu_program,-lcudart_static)

$(GPU)/steps-dlopen: $(JOB_STEPS_DLOPEN) $(JOB_COMMON_DLOPEN)
	$(call link_job,)

$(GPU)/probe: $(BUILD)/obj-dlopen/tests/gpu/probe.c.o $(JOB_COMMON_DLOPEN)
	$(call link_job,)

# The jobs' kernels, for a Python job to launch.
$(GPU)/libwork.so: $(BUILD)/obj-dlopen/tests/fixtures/jobs/common/work.c.o $(JOB_COMMON_DLOPEN)
	$(call link_job,-shared)

$(GPU_TIMINGS): $(GPU)/timing-%: $(BUILD)/obj/tests/bench/card.c.o \
                                 $(BUILD)/obj/tests/bench/allocators/%.c.o gpu-toolkit
	$(call link_job,$(GPU_PATHS) -lcudart)

# Needs a C++ compiler and the toolkit's CUB, so it is allowed to fail.
$(GPU)/timing-cub: $(BUILD)/obj/tests/bench/card.c.o gpu-toolkit
	@mkdir -p $(@D) && rm -f $@
	$(call brief,CXX,$@) $(CXX) -std=c++17 -O2 -I. -isystem $(CUDA_INCLUDE)/cccl -isystem $(CUDA_INCLUDE) \
	    tests/bench/allocators/cub.cpp $< -o $@ $(ALL_LDFLAGS) $(GPU_PATHS) -lcudart >$@.log 2>&1 || true

GPU_PROGRAMS := $(LIBRARY) $(GPU_LINKED) $(GPU_STATIC) $(GPU_TIMINGS) \
                $(addprefix $(GPU)/,steps-dlopen probe timing-cub libwork.so)

.PHONY: demo gpu-toolkit gpu-check gpu-check-simulated gpu-check-simulated-pytorch

demo: $(LIBRARY) $(BUILD)/jobs/steps-dlopen $(GPU)/probe sim ## Show a job fail, then its cure: on the GPU, or else on the simulator
	@echo; $(GPU_SCRIPT) tests/gpu/demo

gpu-toolkit:
	@$(if $(call gpu_links,cudart cuda cudart_static),,$(error gpu-check needs a CUDA toolkit, but \
	    cannot link libcudart, libcudart_static and libcuda beside $(CUDA_INCLUDE). Set CUDA_HOME))

gpu-check: $(GPU_PROGRAMS) ## Verify cuheadroom on a real card, in under 8 minutes; FORCE=1 if it is in use
	@echo; $(GPU_SCRIPT) tests/gpu/check

# The costs make every cure fail without the shim, which STRICT requires.
define check_on_simulator
@rm -f $(GPU)/cards
@echo; echo 'On the SIMULATOR: this tests gpu-check itself, and says nothing of a real card.'
@LD_LIBRARY_PATH='$(abspath $(BUILD))/sim' CUSIM_STATE='$(abspath $(GPU))/cards' \
    CUSIM_CARDS=16384,16384 CUSIM_GRAPH=16 STRICT=1 $(GPU_SCRIPT) $1
endef

# NVIDIA's static runtime cannot start on a stand-in driver, so the stand-in's replaces it.
gpu-check-simulated: $(GPU_PROGRAMS) sim $(BUILD)/jobs/steps-static $(BUILD)/jobs/facts-static ## Build gpu-check against the real toolkit, and run it on the simulator
	@cp $(GPU_STATIC:$(GPU)/%=$(BUILD)/jobs/%) $(GPU)
	$(call check_on_simulator,tests/gpu/check tests/gpu/rows)

# Only the frameworks' own runtime can be loaded there, so no program may be linked to the toolkit's.
gpu-check-simulated-pytorch: $(LIBRARY) $(addprefix $(GPU)/,steps-dlopen probe libwork.so) frameworks ## Run gpu-check's PyTorch rows on the simulator (10 GB in CACHE)
	@cp $(GPU)/steps-dlopen $(GPU)/steps
	$(call check_on_simulator,CUSIM_WORKSPACE=4 PYTHON=python $(WITH_FRAMEWORKS) tests/gpu/check tests/gpu/pytorch-rows)

$(BUILD)/jobs/facts-static: $(GPU_FACTS) $(JOB_COMMON) $(BUILD)/sim/libcudart_static.a $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS))

TEST_FIXTURES += $(GPU)/probe $(BUILD)/jobs/facts-static
