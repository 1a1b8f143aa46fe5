# The command finds the rest relative to itself, so an installed tree can be moved.

PREFIX ?= /usr/local
INSTALL ?= install

COMMAND_MODULES = $(patsubst scripts/%,%,$(filter-out scripts/cuheadroom,$(COMMAND_SOURCES)))

# `install` replaces a file and does not overwrite it, so running jobs keep their old library.
.PHONY: install
install: all ## Install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(INSTALL) -D -m 644 $(LIBRARY) '$(DESTDIR)$(PREFIX)/lib/$(notdir $(LIBRARY))'
	$(INSTALL) -D -m 755 $(CTL) '$(DESTDIR)$(PREFIX)/lib/cuheadroom/$(notdir $(CTL))'
	$(INSTALL) -D -m 755 scripts/cuheadroom '$(DESTDIR)$(PREFIX)/bin/cuheadroom'
	for file in $(COMMAND_MODULES); do $(INSTALL) -D -m 644 scripts/$$file \
	    '$(DESTDIR)$(PREFIX)/lib/cuheadroom'/$$file || exit; done

include scripts/cluster/install.mk
