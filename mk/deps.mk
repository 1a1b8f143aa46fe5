# What the build needs from outside. scripts/deps finds each piece or fetches it, the first time
# that a recipe mentions it: `make` never fetches check, and `make clean` fetches nothing.
# Setting a variable, as in `make CUDA_INCLUDE=/opt/cuda/include`, skips the search.

DEPS_TOOL = DEPS='$(DEPS)' CC='$(CC)' PYTHON='$(PYTHON)' CUDA_HOME='$(CUDA_HOME)' \
            DEBIAN_MIRROR='$(DEBIAN_MIRROR)' scripts/deps
CACHE_TOOL = DEPS='$(CACHE)' PYTHON='$(PYTHON)' scripts/deps

# $(call provide,VARIABLE,ARGUMENTS) asks scripts/deps once, and keeps the answer in VARIABLE.
provide = $(eval $1 := $(or $(shell $(DEPS_TOOL) $2),$(error $(firstword $2) is missing)))$($1)

# The product needs only cuda.h, of any toolkit since 11.8. Jobs need the runtime's headers too,
# whose crt/ is a package of its own in pip and conda. The simulator stands in for a 13.0 driver.
goals_beyond = $(filter-out all install $1,$(MAKECMDGOALS))
CUDA_NEEDS := $(if $(call goals_beyond,gpu-check),13000,11080) \
              $(if $(call goals_beyond),crt/host_defines.h)

CUDA_INCLUDE ?= $(call provide,CUDA_INCLUDE,cuda $(CUDA_NEEDS))
UTHASH_CFLAGS ?= $(call provide,UTHASH_CFLAGS,uthash)
CHECK_CFLAGS ?= $(call provide,CHECK_CFLAGS,check cflags)
CHECK_LIBS ?= $(call provide,CHECK_LIBS,check libs)

# Python tools: mk/NAME-tools.txt is installed into $(DEPS)/NAME-tools. Its text decides, not its
# date, which any checkout changes.
$(DEPS)/%-tools/ready: mk/%-tools.txt
	@cmp -s $< $@ || $(DEPS_TOOL) tools $*
	@cp $< $@
