# The library, and the rule that compiles every C file in the project.

# Includes are written from the root. CI sets WERROR=-Werror; a user's newer compiler may only warn.
ALL_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -pthread -I. \
             $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_INCLUDE))) $(UTHASH_CFLAGS) \
             $(CPPFLAGS) $(CFLAGS) $(SANITIZE)
ALL_LDFLAGS = -pthread $(LDFLAGS) $(SANITIZE)

LIBRARY := $(BUILD)/libcuheadroom.so
CTL := $(BUILD)/cuheadroom-ctl
# The same objects for programs and unit tests, which link only those that they use.
LIBRARY_ARCHIVE := $(BUILD)/obj/library.a
LIBRARY_SOURCES := $(sort $(filter-out shim/ctl/%,$(wildcard pool/*.c shim/*/*.c shim/*/*.S)))
# What runs in every process is linked first. Its code and variables are then on pages that the
# loader touches anyway, and each page fault saved is about 0.5% of a short program's time.
RUN_AT_LOAD := $(addprefix shim/,base/fork.c base/loader.c base/standard_error.c base/threads.c \
                 hooks/redirection.c requests/process.c share/job.c report/report.c)
LIBRARY_OBJECTS := $(patsubst %,$(BUILD)/obj/%.o, \
                     $(RUN_AT_LOAD) $(filter-out $(RUN_AT_LOAD),$(LIBRARY_SOURCES)))

# nodelete: the job holds pointers to the hooks for ever. Bsymbolic: the address of a hook is ours,
# whoever else defines the name. noexecstack: or every thread of the job would get such a stack.
LIBRARY_LDFLAGS = -Wl,-z,nodelete,-z,noexecstack,-Bsymbolic
# Two mappings in place of four take 2.5% off the start of every short program.
LIBRARY_LDFLAGS += -Wl,-z,noseparate-code
LIBRARY_LDFLAGS += $(if $(SANITIZE),,-Xlinker --no-undefined)

ALL := $(LIBRARY)

# `make V=1` shows whole commands.
brief = $(if $(V),,@printf '  %-4s %s\n' $1 $2;)

$(BUILD)/obj/%.o: %
	@mkdir -p $(@D)
	$(call brief,CC,$<) $(CC) $(ALL_CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(LIBRARY): $(LIBRARY_OBJECTS)
	$(call brief,LINK,$@) $(CC) -shared -Wl,-soname,$(@F) $(LIBRARY_LDFLAGS) $(filter %.o,$^) \
	    -o $@ $(ALL_LDFLAGS) -ldl

# Appending, unlike replacing, keeps both of two objects with the same base name.
define archive
@mkdir -p $(@D) && rm -f $@
$(call brief,AR,$@) $(AR) qcs $@ $^
endef

$(LIBRARY_ARCHIVE): $(LIBRARY_OBJECTS)
	$(archive)
