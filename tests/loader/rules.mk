# Small programs and libraries for the tests of how the shim is bound. They need no CUDA header.

LOADER := $(BUILD)/loader
LOADER_PROGRAMS := $(addprefix $(LOADER)/,lookups opener snapshot forker)
LOADER_SCOPES := $(patsubst %,$(LOADER)/lib%.so,first second plugin dependency)
LOADER_HOOKERS := $(patsubst %,$(LOADER)/hooker-%.so,exports runtime chaining skipping)

# Two versions of a library, and a copy of one of them as a wheel renames it.
LOADER_STUB_NAMES := libcudnn.so.8 libcudnn.so.9 libcudnn-1a2b3c4d.so.9 \
                     libcudart.so.12 libcudart.so.13 libcudart-1a2b3c4d.so.13 \
                     libcuda.so.1 libother.so.1
LOADER_STUBS := $(LOADER_STUB_NAMES:%=$(LOADER)/%)
LOADER_CLIENTS := $(LOADER_STUB_NAMES:%=$(LOADER)/client-of-%)

STUB_FUNCTION_libcudnn := cudnnCreate
STUB_FUNCTION_libcudart := cudaMalloc
STUB_FUNCTION_libcuda := cuMemAlloc_v2
STUB_FUNCTION_libother := otherCreate
stub_function = $(STUB_FUNCTION_$(firstword $(subst -, ,$(subst ., ,$1))))

# Never sanitized: the subject is who calls the loader, and a sanitizer's interceptors change that.
# RPATH, unlike RUNPATH, comes before the simulator's libraries of the same names.
define loader_link
@mkdir -p $(@D)
$(call brief,CC,$@) $(CC) $(filter-out $(SANITIZE),$(ALL_CFLAGS)) -O2 -fPIC $1 \
    $(filter %.c,$^) -o $@ -Wl,--no-as-needed,--disable-new-dtags,-rpath,'$$ORIGIN' \
    $(filter-out %.c %.h,$^) $(LDFLAGS) -ldl
endef
loader_shared = -shared -Wl,-soname,$(@F)

$(LOADER_PROGRAMS): $(LOADER)/%: tests/loader/%.c tests/loader/describe.h
	$(call loader_link)

$(LOADER)/lookups: $(LOADER)/libfirst.so $(LOADER)/libsecond.so
$(LOADER)/libplugin.so: $(LOADER)/libdependency.so
$(LOADER)/hooker-runtime.so: LDFLAGS += -Wl,-z,now

$(LOADER_SCOPES): $(LOADER)/lib%.so: tests/loader/scope.c tests/loader/describe.h
	$(call loader_link,$(loader_shared) -DNAME=$*)

$(LOADER_HOOKERS): $(LOADER)/hooker-%.so: tests/loader/hooker.c tests/loader/describe.h
	$(call loader_link,$(loader_shared) -DSTYLE_$*)

# NVIDIA's libraries, but not the driver, give their symbols the original soname as a version.
$(LOADER_STUBS): $(LOADER)/%: tests/loader/stub.c tests/loader/describe.h
	@mkdir -p $(@D)
	@echo '$(filter-out libcuda.so.1,$(subst -1a2b3c4d,,$*)) { global: *; };' >$@.map
	$(call loader_link,$(loader_shared) -DFUNCTION=$(call stub_function,$*) \
	    -Xlinker --version-script=$@.map)

$(LOADER_CLIENTS): $(LOADER)/client-of-%: tests/loader/client.c $(LOADER)/%
	$(call loader_link,$(loader_shared) -DFUNCTION=$(call stub_function,$*))

lint/tests/loader/%: ALL_CFLAGS += -DNAME=first -DFUNCTION=cudnnCreate -DSTYLE_chaining

LOADER_FIXTURES := $(LOADER_PROGRAMS) $(LOADER_SCOPES) $(LOADER_HOOKERS) $(LOADER_CLIENTS)
TEST_FIXTURES += $(LOADER_FIXTURES)

.PHONY: loader-fixtures
loader-fixtures: $(LOADER_FIXTURES)
