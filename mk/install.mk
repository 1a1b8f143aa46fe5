# The command finds the rest relative to itself, so an installed tree can be moved.

PREFIX ?= /usr/local
# Not every shell expands the tilde in PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
INSTALL ?= install

INSTALLED = $(DESTDIR)$(PREFIX)
COMMAND_MODULES = $(patsubst scripts/%,%,$(filter-out scripts/cuheadroom,$(COMMAND_SOURCES)))

# bin/cuheadroom is a compiled program (shim/ctl/launch.h). With the script zipped onto its end,
# `python3.11 bin/cuheadroom` works too. The library must install where there is no Python.
APPEND_SCRIPT = import sys, zipfile; archive = zipfile.ZipFile(sys.argv[1], "a"); \
                archive.writestr("__main__.py", sys.stdin.read()); archive.close()

.PHONY: install install-release uninstall
ifndef V
.SILENT: install install-cluster
endif

# `install` replaces a file and does not overwrite it, so running jobs keep their old library.
install: all ## Install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(INSTALL) -D -m 644 $(LIBRARY) '$(INSTALLED)/lib/$(notdir $(LIBRARY))'
	$(INSTALL) -D -m 755 $(CTL) '$(INSTALLED)/lib/cuheadroom/$(notdir $(CTL))'
	$(INSTALL) -D -m 755 scripts/cuheadroom '$(INSTALLED)/bin/cuheadroom-python'
	$(INSTALL) -D -m 755 $(CTL) '$(INSTALLED)/bin/cuheadroom'
	$(PYTHON) -c '$(APPEND_SCRIPT)' '$(INSTALLED)/bin/cuheadroom' <scripts/cuheadroom 2>/dev/null || :
	for file in $(COMMAND_MODULES); do \
	    $(INSTALL) -D -m 644 scripts/$$file '$(INSTALLED)/lib/cuheadroom'/$$file || exit; done
	$(INSTALL) -D -m 644 -t '$(INSTALLED)/lib/cuheadroom/cuheadroom' $(MODULE_SOURCES)
	echo 'Installed $(INSTALLED)/bin/cuheadroom and $(INSTALLED)/lib/$(notdir $(LIBRARY))'

# It builds nothing: that would take this machine's glibc, or conda under sudo.
install-release: ## Install what `make release` built
	@$(if $(wildcard $(RELEASE)/$(notdir $(LIBRARY))),,$(error run `make release` first))
	@$(MAKE) --old-file=all install BUILD=$(RELEASE)

uninstall: ## Remove what was installed under PREFIX
	rm -rf '$(INSTALLED)/bin/cuheadroom' '$(INSTALLED)/bin/cuheadroom-python' \
	    '$(INSTALLED)/lib/$(notdir $(LIBRARY))' '$(INSTALLED)/lib/cuheadroom' \
	    '$(INSTALLED)/share/cuheadroom'

include scripts/cluster/install.mk
