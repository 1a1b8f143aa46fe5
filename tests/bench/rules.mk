# The benchmarks: each workload is linked with each allocator that it compares.

BENCH := $(BUILD)/bench
bench_object = $(BUILD)/obj/tests/bench/$1.o
BENCH_PAIRS := $(addprefix $(BENCH)/pairs-,malloc cub rmm)
BENCH_CARD := $(addprefix $(BENCH)/card-,malloc async cub)
BENCH_ALONE := $(addprefix $(BENCH)/,calls crowded idle replay start)

RMM := $(abspath $(CACHE))/rmm-26.2.0
RMM_LIBRARIES := $(RMM)/librmm/lib64 $(RMM)/rapids_logger/lib64
# The toolkit's CUB comes first. RMM's wheel has a copy, for a machine with the runtime's headers only.
CUB_INCLUDE = $(wildcard $(CUDA_INCLUDE)/cccl) $(CUDA_INCLUDE) $(RMM)/librmm/include/rapids
RMM_INCLUDE = $(RMM)/librmm/include $(RMM)/librmm/include/rapids $(RMM)/rapids_logger/include \
              $(CUDA_INCLUDE)

$(RMM):
	@$(CACHE_TOOL) wheels $(@F) tests/bench/rmm.txt

# The peers are built as their makers ship them: optimised, with no assertions and no logging.
$(call bench_object,allocators/cub.cpp): PEER_INCLUDE = $(CUB_INCLUDE)
$(call bench_object,allocators/rmm.cpp): PEER_INCLUDE = $(RMM_INCLUDE)
$(call bench_object,allocators/%.cpp): tests/bench/allocators/%.cpp | $(RMM)
	@mkdir -p $(@D)
	$(call brief,CXX,$<) $(CXX) -std=c++20 -O3 -DNDEBUG -Wall -Wextra $(WERROR) -I. \
	    $(addprefix -isystem ,$(filter-out /usr/include,$(PEER_INCLUDE))) \
	    -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE \
	    -DRMM_LOG_ACTIVE_LEVEL=RAPIDS_LOGGER_LOG_LEVEL_OFF -MMD -MP -c $< -o $@

$(BENCH_PAIRS): $(call bench_object,pairs.c)
$(BENCH_CARD): $(call bench_object,card.c)
$(BENCH_ALONE): $(BENCH)/%: $(call bench_object,%.c)
$(BENCH)/pairs-malloc $(BENCH)/card-malloc: $(call bench_object,allocators/malloc.c)
$(BENCH)/pairs-cub $(BENCH)/card-cub: $(call bench_object,allocators/cub.cpp)
$(BENCH)/pairs-rmm: $(call bench_object,allocators/rmm.cpp)
$(BENCH)/card-async: $(call bench_object,allocators/async.c)
$(BENCH)/pairs-rmm: private LDLIBS += $(foreach path,$(RMM_LIBRARIES),-L$(path) -Wl,-rpath,$(path)) \
                                      -Wl,--no-as-needed -lrmm -lrapids_logger

$(BENCH_PAIRS) $(BENCH_CARD) $(BENCH_ALONE): | $(BUILD)/sim/libcudart.so $(BUILD)/sim/libcuda.so
	@mkdir -p $(@D)
	$(call brief,LINK,$@) $(CXX) $(filter %.o,$^) -o $@ $(ALL_LDFLAGS) -Wl,--as-needed \
	    -L$(BUILD)/sim -lcudart -lcuda $(LDLIBS) -ldl

$(BENCH)/libempty.so:
	@mkdir -p $(@D)
	$(call brief,LINK,$@) $(CC) -shared -x c /dev/null -o $@

BENCH_RUN = TEST_BUILD='$(abspath $(BUILD))' PYTHONPATH=tests:tests/fixtures $(PYTHON) -B -m bench \
            $(if $(TRACES),--traces '$(TRACES)') $(BENCH_FLAGS)

.PHONY: bench bench-programs bench-smoke
bench-programs: $(LIBRARY) $(BENCH_PAIRS) $(BENCH_CARD) $(BENCH_ALONE) $(BENCH)/libempty.so

bench: bench-programs ## Measure the pool and the hooks beside CUB and RMM; TRACES=DIR adds traces
	@$(BENCH_RUN)

BENCH_HISTORY = PYTHONPATH=tests:tests/fixtures $(PYTHON) -B -m bench.history

.PHONY: bench-history
bench-history: all ## Measure `cuheadroom history` and `metrics` on 100,000 records
	@$(BENCH_HISTORY) 100000

bench-smoke: all bench-programs ## Run every benchmark briefly, to show that they all work
	@$(BENCH_RUN) --quick
	@$(BENCH_HISTORY) 300
