# The files for schedulers and containers, as part of `make install`. For pip, see
# scripts/hatch_build.py.

CLUSTER_DIRECTORY = $(DESTDIR)$(PREFIX)/share/cuheadroom
CLUSTER_SCRIPTS := $(addprefix scripts/cluster/,slurm-task-prolog docker-run apptainer-exec)
CLUSTER_RECIPES := $(addprefix scripts/cluster/,Dockerfile kubernetes.yaml apptainer-env.sh apptainer-preload.sh)
CLUSTER_RECIPES += $(addprefix scripts/cluster/,apptainer-site.sh prometheus-alerts.yaml grafana-dashboard.json)

.PHONY: install-cluster
install: install-cluster
install-cluster:
	$(INSTALL) -d '$(CLUSTER_DIRECTORY)/modulefiles'
	$(INSTALL) -m 755 $(CLUSTER_SCRIPTS) '$(CLUSTER_DIRECTORY)'
	$(INSTALL) -m 644 $(CLUSTER_RECIPES) '$(CLUSTER_DIRECTORY)'
	sed 's|@PREFIX@|$(subst &,\&,$(PREFIX))|' scripts/cluster/modulefile.in | \
	    $(INSTALL) -m 644 /dev/stdin '$(CLUSTER_DIRECTORY)/modulefiles/cuheadroom'
