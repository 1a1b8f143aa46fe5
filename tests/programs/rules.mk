# Other people's real programs, under the library.

PROGRAMS := $(abspath $(CACHE))/programs

$(PROGRAMS)/ready: tests/programs/requirements.txt
	@cmp -s $< $@ || { $(PYTHON) -m venv --clear $(@D) && $(@D)/bin/pip install -q -r $<; }
	@cp $< $@

# With cgo a program is linked dynamically, and so loads the library. Without, it never does.
$(BUILD)/jobs/go-launcher-static: GO_BUILD := CGO_ENABLED=0 go build
$(BUILD)/jobs/go-launcher-dynamic: GO_BUILD := CGO_ENABLED=1 go build -ldflags=-linkmode=external
$(BUILD)/jobs/go-launcher-%: tests/programs/launcher.go
	$(call brief,GO,$@) GOCACHE='$(abspath $(CACHE))/go' $(GO_BUILD) -o $@ $<

.PHONY: test-programs
test-programs: fixtures $(TEST_TOOLS) $(PROGRAMS)/ready $(addprefix $(BUILD)/jobs/go-launcher-,static dynamic) ## Run bash, tmux, gunicorn, Go, gdb, strace and py-spy under the library
	PATH="$(PROGRAMS)/bin:$$PATH" $(PYTEST) -n 2 tests/programs
