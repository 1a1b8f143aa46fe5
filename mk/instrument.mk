# The tests again, on instrumented builds of everything.

COVERAGE_LEAST := 90
GCOVR ?= gcovr

# $(call instrumented,NAME,FLAGS). With DEBUG, a card's invariants are checked at each unlock.
instrumented = test BUILD=$(BUILD)/$1 SANITIZE='$2' CFLAGS='-O1 -g1 -fno-omit-frame-pointer -DDEBUG' \
               PYTEST_FLAGS='-m "not plain_build" $(PYTEST_FLAGS)'
# A sanitizer's runtime has to come before the shim in LD_PRELOAD.
runtime = TEST_PRELOAD=$$($(CC) -print-file-name=$1)
comma := ,

.PHONY: sanitize sanitize-address sanitize-thread coverage
sanitize: ## Run the tests under the address, undefined-behaviour and thread sanitizers
	@$(MAKE) sanitize-address
	@$(MAKE) sanitize-thread

# gcc 12's leak checker can misjudge a loaded library's thread-local block, and crash at exit.
sanitize-address: export ASAN_OPTIONS += intercept_tls_get_addr=0
sanitize-address:
	$(call runtime,libasan.so) $(MAKE) \
	    $(call instrumented,address,-fsanitize=address$(comma)undefined -fno-sanitize-recover=all)

# By default each program would sleep for a second at exit, and a forked child could start no thread.
sanitize-thread: export TSAN_OPTIONS += atexit_sleep_ms=0 die_after_fork=0
sanitize-thread:
	$(call runtime,libtsan.so) $(MAKE) $(call instrumented,thread,-fsanitize=thread)

coverage: ## Run the tests, and fail under 90% of the lines of shim/ and pool/
	@mkdir -p $(BUILD)/coverage/html && find $(BUILD)/coverage -name '*.gcda' -delete
	$(MAKE) $(call instrumented,coverage,--coverage -fprofile-update=atomic)
	$(GCOVR) --root . --filter shim/ --filter pool/ --fail-under-line $(COVERAGE_LEAST) --txt \
	    --html-details $(BUILD)/coverage/html/index.html $(BUILD)/coverage/obj
