# Other people's real code, old and new. It is too large for `make test`, and is kept in CACHE.
# CUDA 13 and cuDNN 9 come from the installed toolkit.

COMPAT_CONDA_cudart-10.2 := cudatoolkit=10.2.89=hdec6ad0_13
COMPAT_CONDA_cudnn-8.9 := cudnn=8.9.7.29=hbc23b4c_3
COMPAT_CONDA_ucx-1.20 := ucx=1.20.1=hf72d326_0
COMPAT_CONDA := $(addprefix $(CACHE)/,cudart-10.2 cudnn-8.9 ucx-1.20)
COMPAT_WHEELS := $(addprefix $(CACHE)/,cuda-11.8 cuda-12.9 cuda-13.3 cusparse-12.5 nvjitlink-12.1 \
                   nvjitlink-12.8)

$(COMPAT_CONDA):
	@$(CACHE_TOOL) conda $(@F) $(COMPAT_CONDA_$(@F))

$(COMPAT_WHEELS):
	@$(CACHE_TOOL) wheels $(@F) tests/compat/$(@F).txt

.PHONY: test-compat test-real-libraries test-old-glibc test-aarch64 test-launched patchable-driver
test-compat: ## Test with NVIDIA's real libraries, UCX, old headers, glibc 2.17 and aarch64
	@$(MAKE) test-real-libraries
	@$(MAKE) test-old-glibc
	@$(MAKE) test-aarch64

# UCX can patch only a function that starts by making a stack frame.
patchable-driver:
	@$(MAKE) BUILD=$(BUILD)/patchable CFLAGS=-O0 $(BUILD)/patchable/sim/libcuda.so

test-real-libraries: fixtures $(TEST_TOOLS) $(COMPAT_CONDA) $(COMPAT_WHEELS) patchable-driver
	TEST_CACHE='$(abspath $(CACHE))' $(PYTEST) -n 2 tests/compat

AARCH64_CC ?= aarch64-linux-gnu-gcc

# Release builds, really loaded by glibc 2.17's own loader.
LAUNCH_x86_64 = env LD_PRELOAD={preload} $(call sysroot,x86_64)/lib64/ld-2.17.so \
                --library-path $(call sysroot,x86_64)/lib64:{path}
LAUNCH_aarch64 = qemu-aarch64 -L $(call sysroot,aarch64) -E LD_PRELOAD={preload} \
                 -E LD_LIBRARY_PATH=$(call sysroot,aarch64)/lib64:{path}

# $(call launched,BUILD,CC,ARCH)
launched = test-launched BUILD=$1 CC='$(call old_glibc_cc,$2,$3)' TEST_LAUNCHER='$(LAUNCH_$3)'

test-old-glibc: release $(TEST_TOOLS)
	@$(MAKE) $(call launched,$(RELEASE),$(CC),x86_64)

test-aarch64: $(CACHE)/glibc-2.17-aarch64 $(TEST_TOOLS)
	@$(MAKE) $(call launched,$(BUILD)/aarch64,$(AARCH64_CC),aarch64)

# The tests that run only what was built here, each program through TEST_LAUNCHER.
test-launched: all loader-fixtures sim $(BUILD)/jobs/steps $(BUILD)/jobs/steps-dlopen
	$(PYTEST) -n 2 tests/e2e/test_loader.py tests/e2e/test_other_preloads.py
