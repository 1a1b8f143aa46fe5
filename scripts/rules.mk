# The command as the tests run it, and the wheel.

COMMAND_SOURCES := scripts/cuheadroom $(shell find scripts/cuheadroom_cli -name '*.py')
MODULE_SOURCES := $(wildcard python/cuheadroom/*.py) python/cuheadroom/py.typed

# In the checkout the command uses build/. Installed, it uses whichever BUILD is under test.
STAGED_COMMAND := $(BUILD)/stage/bin/cuheadroom
TEST_FIXTURES += $(STAGED_COMMAND)

$(STAGED_COMMAND): $(COMMAND_SOURCES) $(MODULE_SOURCES) $(wildcard scripts/cluster/*) $(LIBRARY) $(CTL)
	@rm -rf $(BUILD)/stage
	$(call brief,STAGE,$@) $(MAKE) -s install DESTDIR= PREFIX='$(abspath $(BUILD))/stage'

DIST ?= dist
WHEEL_TOOLS := $(DEPS)/wheel-tools/ready
WHEEL_BIN := $(DEPS)/wheel-tools/bin

# auditwheel gives the manylinux tag only to binaries that earn it.
.PHONY: wheel
wheel: release $(WHEEL_TOOLS) ## Build a manylinux wheel in dist/; needs conda or micromamba
	@rm -rf $(BUILD)/wheel
	@WHEEL_BINARIES='$(RELEASE)' $(WHEEL_BIN)/hatchling build -t wheel -d $(BUILD)/wheel >/dev/null
	@PATH='$(abspath $(WHEEL_BIN))':"$$PATH" auditwheel repair --only-plat \
	    --plat manylinux2014_$(RELEASE_ARCH) --wheel-dir '$(DIST)' $(BUILD)/wheel/*.whl
