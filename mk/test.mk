# Running the tests. Each directory under tests/ builds its own fixtures.

VENV := $(DEPS)/test-tools
TEST_TOOLS := $(VENV)/ready
TEST_FIXTURES :=
PYTEST = env TEST_BUILD='$(abspath $(BUILD))' TEST_CUDA_INCLUDE='$(abspath $(CUDA_INCLUDE))' \
         CC='$(CC)' $(VENV)/bin/python -m pytest $(PYTEST_FLAGS)
E2E ?= tests/e2e

.PHONY: test e2e
test: unit e2e ## Run the unit and end-to-end tests; needs no GPU

# As part of `make test` the unit tests go first, so that the two reports do not mix.
e2e: fixtures $(TEST_TOOLS) | $(if $(filter test,$(MAKECMDGOALS)),unit) ## Run the end-to-end tests, or some: E2E=FILE, PYTEST_FLAGS='-k NAME'
	$(PYTEST) -n 2 $(E2E)
