# The command finds the rest relative to itself, so an installed tree can be moved.

PREFIX ?= /usr/local
INSTALL ?= install

.PHONY: install
install: all ## Install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(PREFIX)/lib' $(LIBRARY)
