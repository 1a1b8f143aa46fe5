# Chromium and its driver are Debian's; .ci/run names the packages.

SELENIUM := $(abspath $(CACHE))/selenium

$(SELENIUM)/ready: tests/browser/requirements.txt | $(TEST_TOOLS)
	@cmp -s $< $@ || { rm -rf $(@D) && $(VENV)/bin/python -m pip install -q --target $(@D) -r $<; }
	@cp $< $@

.PHONY: test-browser
test-browser: all $(SELENIUM)/ready $(TEST_TOOLS) ## Open the report's pages in headless Chromium
	PYTHONPATH='$(SELENIUM):python:scripts' $(PYTEST) tests/browser
