# The real Slurm, Lmod, promtool and node exporter are Debian's; .ci/run names the packages.

CLUSTER_APPTAINER := $(abspath $(CACHE))/apptainer-1.4.5
CLUSTER_VALIDATOR := $(abspath $(CACHE))/kubernetes-validate

$(CLUSTER_APPTAINER)/ready:
	$(call brief,GET,$(@D)) "$$(command -v micromamba || echo conda)" create --yes --quiet \
	    --prefix $(@D) --override-channels --channel conda-forge apptainer=1.4.5
	@touch $@

$(CLUSTER_VALIDATOR)/ready: tests/cluster/requirements.txt
	@cmp -s $< $@ || { $(PYTHON) -m venv --clear $(@D) && $(@D)/bin/pip install -q -r $<; }
	@cp $< $@

.PHONY: cluster-tools test-cluster
cluster-tools: $(CLUSTER_APPTAINER)/ready $(CLUSTER_VALIDATOR)/ready

test-cluster: fixtures release cluster-tools $(TEST_TOOLS) ## Run the real Slurm, Lmod, Apptainer and node exporter; needs root
	PATH="$$PATH:/usr/sbin:$(CLUSTER_APPTAINER)/bin:$(CLUSTER_VALIDATOR)/bin" $(PYTEST) tests/cluster
