# Linting and formatting, of every file that git knows or only of FILES.

LINT_TOOLS := $(DEPS)/lint-tools/ready
LINT_BIN := $(DEPS)/lint-tools/bin
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy

ifneq ($(filter lint% format,$(MAKECMDGOALS)),)
LINTED := $(sort $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(FILES))))
LINTED := $(foreach file,$(LINTED),$(if $(wildcard $(file)/.),,$(file)))
ifeq ($(strip $(LINTED)),)
$(error git knows no files to lint$(if $(FILES), in $(FILES)))
endif
# $(call scripts,PATTERN): the files whose #! line matches.
hash := \#
scripts = $(shell awk '/^$(hash)!.*$1/ { print FILENAME } { nextfile }' $(LINTED))
LINTED_C := $(filter %.c %.h %.cu %.cc %.cpp,$(LINTED))
LINTED_PYTHON := $(sort $(filter %.py,$(LINTED)) $(call scripts,python))
LINTED_SHELL := $(sort $(filter %.sh,$(LINTED)) $(call scripts,[\/ ](ba)?sh))
# Tests need no annotations.
LINTED_TYPED := $(filter-out tests/%,$(LINTED_PYTHON))
endif

# A file that needs more flags says so in its rules.mk: `lint/FILE: ALL_CFLAGS += ...`.
LINT_UNITS := $(addprefix lint/,$(filter %.c,$(LINTED_C)))

.PHONY: lint lint-layers lint-layout lint-python lint-shell format $(LINT_UNITS)
lint: $(if $(FILES),,lint-layers) lint-layout lint-python lint-shell $(LINT_UNITS) ## Run every linter, or only on FILES='PATH...'

lint-layers: $(LIBRARY_OBJECTS)
	@$(PYTHON) mk/layers.py $(BUILD)/obj $(LIBRARY_SOURCES)

lint-layout:
	@$(if $(LINTED_C),$(CLANG_FORMAT) --dry-run --Werror $(LINTED_C))

lint-python: $(if $(LINTED_PYTHON),$(LINT_TOOLS))
	@$(if $(LINTED_PYTHON),$(LINT_BIN)/ruff check --quiet $(LINTED_PYTHON))
	@$(if $(LINTED_PYTHON),$(LINT_BIN)/ruff format --quiet --diff $(LINTED_PYTHON))
	@$(if $(LINTED_TYPED),$(LINT_BIN)/mypy $(LINTED_TYPED))

lint-shell:
	@$(if $(LINTED_SHELL),shellcheck --external-sources $(LINTED_SHELL))

# Really compiled, since gcc finds some faults only while it optimises.
$(LINT_UNITS): lint/%:
	$(call brief,LINT,$*) $(CC) $(ALL_CFLAGS) -Werror -g0 -S $* -o /dev/null
	@$(CLANG_TIDY) --quiet $* -- $(ALL_CFLAGS) -fno-caret-diagnostics

format: $(if $(LINTED_PYTHON),$(LINT_TOOLS)) ## Format the code, or only FILES='PATH...'
	@$(if $(LINTED_C),$(CLANG_FORMAT) -i $(LINTED_C))
	@$(if $(LINTED_PYTHON),$(LINT_BIN)/ruff check --quiet --select I --fix $(LINTED_PYTHON))
	@$(if $(LINTED_PYTHON),$(LINT_BIN)/ruff format --quiet $(LINTED_PYTHON))
