# The first release, built from git's history, for tests/release to compare with.

FIRST_RELEASE := 938cffd
RELEASED := $(BUILD)/released

$(RELEASED)/build/libcuheadroom.so:
	@rm -rf $(RELEASED) && mkdir -p $(RELEASED)
	git archive $(FIRST_RELEASE) Makefile mk pool scripts shim | tar -x -C $(RELEASED)
	@$(MAKE) -C $(RELEASED) BUILD=build DEPS='$(abspath $(DEPS))' CFLAGS=-O1 WERROR= all

.PHONY: test-release
test-release: fixtures $(TEST_TOOLS) ## Compare with a build of 0.1.0, and share a limit with it
	@if git cat-file -e $(FIRST_RELEASE) 2>/dev/null; then \
	    $(MAKE) $(RELEASED)/build/libcuheadroom.so && PYTHONPATH=tests/e2e $(PYTEST) -n 2 tests/release; \
	else echo "skipped: this checkout's history does not reach $(FIRST_RELEASE); run git fetch --unshallow"; fi
