# `make help` lists the targets; docs/building.md explains them.

BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= python3
# Small dependencies are fetched into DEPS. Large ones go to CACHE, which outlives the checkout.
DEPS ?= .deps
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cuheadroom

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += --no-builtin-rules --no-print-directory

# Few people pass -j. Several goals (`make clean test`) are meant in order, so they stay serial.
# The cap keeps a build polite on a cluster's login node.
ifndef JOBS
JOBS := $(shell n=$$(nproc 2>/dev/null || echo 1); echo $$((n < 8 ? n : 8)))
endif
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS))$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(JOBS)
endif

include mk/deps.mk mk/library.mk mk/release.mk mk/test.mk

# A directory's rules.mk adds to ALL what `make` builds, and to TEST_FIXTURES what the tests need.
# The simulator and the jobs come first, as the other tests use their variables.
FIRST_RULES := $(wildcard shim/*/rules.mk scripts/rules.mk $(patsubst %,tests/fixtures/%/rules.mk,sim jobs))
TEST_RULES := $(sort $(wildcard tests/fixtures/*/rules.mk)) $(sort $(wildcard tests/*/rules.mk))
include $(FIRST_RULES) $(filter-out $(FIRST_RULES),$(TEST_RULES))

include mk/install.mk mk/instrument.mk mk/lint.mk

.PHONY: all fixtures clean help
all: $(ALL) ## Build the library and cuheadroom-ctl

fixtures: $(ALL) $(TEST_FIXTURES)

clean: ## Remove what was built, and keep what was fetched
	rm -rf $(BUILD)

help: ## List the targets
	@sed -n 's/^\([a-z][a-z0-9%-]*\):.*## \(.*\)/\1\t\2/p' $(filter-out %.d,$(MAKEFILE_LIST)) | \
	    sort | awk -F '\t' '{ printf "  make %-20s %s\n", $$1, $$2 }'

# An older release's files name our targets, with headers that are gone.
-include $(shell find $(BUILD) -name '*.d' -type f -not -path '$(BUILD)/released/*' 2>/dev/null)
