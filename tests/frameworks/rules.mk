# Real frameworks on the simulator; README.md says how.

FRAMEWORKS := $(abspath $(CACHE))/frameworks
STACK := $(BUILD)/frameworks
# A link to the venv's nvidia/, where the wheels keep the real libraries and their headers.
WHEELS := $(STACK)/nvidia
WHEEL_CFLAGS = $(patsubst %,-isystem $(WHEELS)/%/include,cuda_runtime cuda_nvcc cudnn cublas cufft \
                 curand cusolver cusparse nccl)

INSTALL_PACKAGES = tests/frameworks/stack/install '$(PYTHON)' '$(FRAMEWORKS)'

$(STACK)/installed: tests/frameworks/pytorch.txt $(if $(wildcard $(WHEELS)/.),,FORCE_INSTALL)
	@$(INSTALL_PACKAGES) $< 'PyTorch, 6 GB'
	@mkdir -p $(STACK)/lib
	@ln -sfn '$(FRAMEWORKS)' $(STACK)/venv
	@ln -sfn '$(FRAMEWORKS)'/lib/python3*/site-packages/nvidia $(WHEELS)
	@ln -sf ../nvidia/cuda_nvrtc/lib/libnvrtc.so.12 $(STACK)/lib/libnvrtc.so # for libgpuarray
	@touch $@

# The wheels are built for CUDA 12, whose structs and symbol names differ from 13's.
$(STACK)/obj/%.o: % $(STACK)/installed
	@mkdir -p $(@D)
	$(call brief,CC,$<)$(CC) $(WHEEL_CFLAGS) $(ALL_CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

# A .names file lists a library's functions, one a line.
$(STACK)/stubs/%.o: $(STACK)/stubs/%.names tests/frameworks/stack/stub.h
	$(call brief,STUB,$*)sort -u $< | sed 's/.*/STUB(&)/' | \
	    $(CC) -I. -include tests/frameworks/stack/stub.h -fPIC -x c -c - -o $@

$(STACK)/stubs/%.names: $(STACK)/installed
	@mkdir -p $(@D)
	@nm -D --defined-only $(WHEELS)/*/lib/$* | sed -n 's/^[0-9a-f]* [TW] \([A-Za-z0-9_]*\).*/\1/p' | \
	    grep -vx -e _init -e _fini >$@

# The driver and NVML come in no wheel, so their names are read from their headers.
$(STACK)/stubs/libcuda.so.1.names: $(STACK)/installed
	@mkdir -p $(@D)
	@grep -E 'CUDAAPI cu|define cu' $(WHEELS)/cuda_runtime/include/cuda.h | grep -oE '\<cu[A-Z]\w*' >$@

$(STACK)/stubs/libnvidia-ml.so.1.names: $(STACK)/installed
	@mkdir -p $(@D)
	@grep DECLDIR $(WHEELS)/nvml_dev/include/nvml.h | grep -oE '\<nvml\w*\(' | tr -d '(' >$@

# $(call with_stubs,NAME,MAJOR,OBJECTS): the stand-in, any extra bodies, and stubs for the rest.
define with_stubs
STACK_LIBRARIES += $(STACK)/lib/lib$(1).so.$(2)
$(STACK)/lib/lib$(1).so.$(2): $(3) $(STACK)/stubs/lib$(1).so.$(2).o \
    $(patsubst %,$(STACK)/obj/%.o,$(wildcard $(addprefix tests/frameworks/stack/$(1),.c _*.c)))
	$$(call link_stand_in,*,$$(filter $(STACK)/lib/%,$$^) -Xlinker --exclude-libs=ALL)
	@ln -sf $$(@F) $$(@D)/lib$(1).so
endef

$(eval $(call with_stubs,cudart,12,$(SIM_RUNTIME_SOURCES:%=$(STACK)/obj/%.o)))
$(eval $(call with_stubs,cudnn,9,$(call sim_objects,cudnn/dispatcher)))
$(eval $(call with_stubs,cublas,12,$(call sim_objects,cublas) $(SIM_EMBEDDED)))
$(eval $(call with_stubs,cublasLt,12,$(call sim_objects,cublasLt) $(SIM_EMBEDDED)))
$(eval $(call with_stubs,cusolver,11,$(call sim_objects,cusolver) $(SIM_EMBEDDED) $(STACK)/lib/libcublas.so.12))
$(eval $(call with_stubs,cusparse,12,$(call sim_objects,cusparse) $(SIM_EMBEDDED)))
$(eval $(call with_stubs,curand,10,$(call sim_objects,curand) $(SIM_EMBEDDED)))
$(eval $(call with_stubs,cufft,11,$(call sim_objects,cufft) $(SIM_EMBEDDED)))
$(eval $(call with_stubs,nccl,2,$(call sim_objects,nccl) $(SIM_EMBEDDED)))
$(eval $(call with_stubs,cuda,1,$(SIM_DRIVER_OBJECTS)))
$(eval $(call with_stubs,nvidia-ml,1,$(SIM_NVML_OBJECTS)))
$(addprefix $(STACK)/lib/,libnccl.so.2 libcuda.so.1 libnvidia-ml.so.1): private SYMBOL_VERSION :=

$(STACK)/lib/libcudnn_graph.so.9: $(BUILD)/sim/libcudnn_graph.so.9 $(STACK)/installed
	@cp $< $@

# Loaded into a namespace of its own, where a sanitizer's runtime cannot go.
$(STACK)/lib/audit.so: tests/frameworks/stack/audit.c $(STACK)/installed
	$(call brief,CC,$<)$(CC) $(filter-out $(SANITIZE),$(ALL_CFLAGS)) -fPIC -shared $< -o $@ -ldl

$(STACK)/plain_allocator.so: $(STACK)/obj/tests/frameworks/jobs/plain_allocator.c.o $(STACK)/lib/libcudart.so.12
	$(call brief,LINK,$@)$(CC) -shared $^ -o $@ $(ALL_LDFLAGS)

WITH_FRAMEWORKS = TEST_BUILD='$(abspath $(BUILD))' tests/frameworks/simulated

.PHONY: pytorch frameworks test-frameworks costs demo-pytorch FORCE_INSTALL
.SECONDARY: $(STACK_LIBRARIES:$(STACK)/lib/%=$(STACK)/stubs/%.names)

pytorch: $(LIBRARY) sim $(STACK_LIBRARIES) $(STACK)/lib/libcudnn_graph.so.9 $(STACK)/lib/audit.so ## Set up PyTorch, to run your own script by tests/frameworks/simulated (6 GB in CACHE)

frameworks: pytorch ## Add CuPy, JAX and TensorFlow to that (10 GB in CACHE in all)
	@$(INSTALL_PACKAGES) tests/frameworks/others.txt 'CuPy, JAX and TensorFlow, 4 GB'

test-frameworks: all frameworks $(STAGED_COMMAND) $(BUILD)/jobs/steps $(STACK)/plain_allocator.so $(TEST_TOOLS) ## Run real PyTorch, CuPy, JAX, TensorFlow and others on the simulator (10 GB in CACHE)
	$(PYTEST) -n 2 tests/frameworks

costs: frameworks $(BUILD)/jobs/steps $(TEST_TOOLS) ## Measure what the shim costs each kind of job, on the simulator (10 GB in CACHE)
	@TEST_BUILD='$(abspath $(BUILD))' PYTHONPATH=tests/fixtures $(VENV)/bin/python -B tests/frameworks/costs.py $(COSTS_FLAGS)

demo-pytorch: pytorch ## Show real PyTorch cured with its largest batch unchanged, on the simulator (6 GB in CACHE)
	@echo; BUILD='$(BUILD)' $(WITH_FRAMEWORKS) tests/frameworks/demo
