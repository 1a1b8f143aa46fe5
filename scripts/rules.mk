# The command as the tests run it, and the wheel.

COMMAND_SOURCES := scripts/cuheadroom $(shell find scripts/cuheadroom_cli -name '*.py')

# In the checkout the command uses build/. Installed, it uses whichever BUILD is under test.
STAGED_COMMAND := $(BUILD)/stage/bin/cuheadroom
TEST_FIXTURES += $(STAGED_COMMAND)

$(STAGED_COMMAND): $(COMMAND_SOURCES) $(LIBRARY) $(CTL)
	@rm -rf $(BUILD)/stage
	$(call brief,STAGE,$@) $(MAKE) -s install DESTDIR= PREFIX='$(abspath $(BUILD))/stage'
