# zsh and fish are Debian's; .ci/run names the packages.

JUPYTER := $(abspath $(CACHE))/jupyter

$(JUPYTER)/ready: tests/notebooks/requirements.txt | $(TEST_TOOLS)
	@cmp -s $< $@ || { rm -rf $(@D) && $(VENV)/bin/python -m pip install -q --target $(@D) -r $<; }
	@cp $< $@

.PHONY: test-notebooks
test-notebooks: fixtures $(JUPYTER)/ready $(TEST_TOOLS) ## Run a real Jupyter kernel, and activate real venvs and conda environments
	PYTHONPATH='$(JUPYTER)' $(PYTEST) tests/notebooks
