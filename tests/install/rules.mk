# The wheel is tried with each of these.
PYTHONS ?= $(PYTHON)

.PHONY: test-install
test-install: fixtures $(TEST_TOOLS) ## Install by pip, from git and from the wheel, and cure a job
	@rm -rf $(BUILD)/dist
	@$(MAKE) wheel DIST=$(BUILD)/dist
	TEST_PYTHONS='$(PYTHONS)' TEST_AUDITWHEEL='$(abspath $(WHEEL_BIN))/auditwheel' \
	    $(PYTEST) tests/install
