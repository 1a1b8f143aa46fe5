.PHONY: test-fresh
test-fresh: $(TEST_TOOLS) ## Build and test a fresh copy, with the installed dependencies hidden
	$(PYTEST) tests/fresh
