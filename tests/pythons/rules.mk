# Every CPython that shim/stacks/python_layout.c has a row for, from conda-forge. With a t, it is
# free-threaded.

FRAME_PYTHONS := $(patsubst %,$(abspath $(CACHE))/python-%/bin/python,3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t)

$(FRAME_PYTHONS): $(abspath $(CACHE))/python-%/bin/python:
	$(call brief,GET,python-$*) "$$(command -v micromamba || echo conda)" create --yes --quiet \
	    --prefix $(@:/bin/python=) --override-channels --channel conda-forge \
	    $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*)

$(BUILD)/jobs/libgated.so: $(BUILD)/obj/tests/pythons/gated.c.o $(JOB_SIM)
	$(call link_job,-shared $(JOB_SIM_FLAGS) -lcudart)
TEST_FIXTURES += $(BUILD)/jobs/libgated.so

.PHONY: test-python-frames
test-python-frames: fixtures $(FRAME_PYTHONS) $(TEST_TOOLS) ## Test reading Python's frames with every version from 3.8
	TEST_PYTHONS='$(FRAME_PYTHONS)' $(PYTEST) -n 2 tests/e2e/test_python_frames.py
