BUILD ?= build
CUDA_HOME ?= /usr/local/cuda
CUDA_INCLUDE ?= $(CUDA_HOME)/include
CFLAGS ?= -O2 -g

# Every C file in the project is compiled with these; includes are written from the root.
ALL_CFLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra $(WERROR) -pthread -I. \
             -isystem $(CUDA_INCLUDE) $(CFLAGS) $(SANITIZE)
ALL_LDFLAGS = -pthread $(LDFLAGS) $(SANITIZE)

LIBRARY := $(BUILD)/libcuheadroom.so
LIBRARY_SOURCES := $(wildcard pool/*.c shim/base/*.c shim/hooks/*.c shim/hooks/*.S \
                              shim/policy/*.c shim/report/*.c shim/share/*.c)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%=$(BUILD)/obj/%.o)

.PHONY: all clean
all: $(LIBRARY)

$(BUILD)/obj/%.o: %
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(LIBRARY): $(LIBRARY_OBJECTS)
	$(CC) -shared -Wl,-soname,$(@F),-z,nodelete,-Bsymbolic $^ -o $@ $(ALL_LDFLAGS) -ldl

clean:
	rm -rf $(BUILD)

include $(wildcard shim/ctl/rules.mk tests/*/rules.mk)
-include $(LIBRARY_OBJECTS:.o=.d)
