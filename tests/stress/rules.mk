# Random programs against the shim: compared with a run without it, and with faults injected.

include tests/fixtures/jobs/common.mk

STRESS_WRAPPED := malloc calloc realloc strdup free mmap munmap tsearch pthread_create
STRESS_FAULTS := $(BUILD)/obj/tests/stress/host_faults.c.o
STRESS_OBJECTS := $(filter-out $(STRESS_FAULTS),$(patsubst %,$(BUILD)/obj/%.o,$(wildcard tests/stress/*.c)))
STRESS := $(BUILD)/jobs/random-calls $(BUILD)/stress/libcuheadroom.so
TEST_FIXTURES += $(STRESS)

$(BUILD)/jobs/random-calls: $(STRESS_OBJECTS) $(JOB_COMMON) $(JOB_SIM)
	$(call link_job,$(JOB_SIM_FLAGS) -lcudart)

$(BUILD)/stress/libcuheadroom.so: $(LIBRARY_OBJECTS) $(STRESS_FAULTS)
	@mkdir -p $(@D)
	$(call brief,LINK,$@) $(CC) -shared -Wl,-soname,$(@F) $(LIBRARY_LDFLAGS) $^ -o $@ \
	    $(STRESS_WRAPPED:%=-Wl,--wrap=%) $(ALL_LDFLAGS) -ldl

.PHONY: soak faults mutations
soak: $(LIBRARY) $(STRESS) $(TEST_TOOLS) ## Compare a million random calls with and without the shim
	$(PYTEST) -n 2 tests/stress/test_soak.py

faults: $(LIBRARY) $(STRESS) $(TEST_TOOLS) ## Fail the Nth driver call, for every N
	$(PYTEST) -n 2 tests/stress/test_every_fault.py

.PHONY: verdicts
VERDICT_TESTS ?= $(wildcard $(patsubst %,tests/e2e/test_%.py,advice asking_* callers cures* \
                     explanations in_time limit mixes neighbours own_pools))
verdicts: fixtures $(TEST_TOOLS) ## Hold a trial's verdicts to what becomes of the tests' jobs
	PYTHONPATH=tests/fixtures $(PYTEST) -p harness.verdicts --assert=plain --tb=no $(VERDICT_TESTS)

# Another kind of mutant is a target of its own, and one more prerequisite here.
.PHONY: mutations-rules
mutations: mutations-rules ## Break the code in small ways, and expect its tests to fail

RULES_NAMES := $(basename $(notdir $(wildcard shim/rules/*.c)))
MUTANT_FLAGS = $(ALL_CFLAGS) $(CHECK_CFLAGS) -Wl,--start-group $(UNIT_HELPERS) $(LIBRARY_ARCHIVE) \
               -Wl,--end-group $(ALL_LDFLAGS) $(CHECK_LIBS) -ldl
mutations-rules: $(RULES_NAMES:%=$(BUILD)/unit/test_%) $(TEST_TOOLS)
	MUTANT_FLAGS='$(MUTANT_FLAGS)' $(PYTEST) -n 2 tests/stress/test_mutations.py
