# What the build needs from outside. scripts/deps finds each piece or fetches it, the first time
# that a recipe mentions it: `make` never fetches check, and `make clean` fetches nothing.
# Setting a variable, as in `make CUDA_INCLUDE=/opt/cuda/include`, skips the search.

DEPS_TOOL = DEPS='$(DEPS)' CC='$(CC)' PYTHON='$(PYTHON)' CUDA_HOME='$(CUDA_HOME)' \
            DEBIAN_MIRROR='$(DEBIAN_MIRROR)' scripts/deps

# $(call provide,VARIABLE,ARGUMENTS) asks scripts/deps once, and keeps the answer in VARIABLE.
provide = $(eval $1 := $(or $(shell $(DEPS_TOOL) $2),$(error $(firstword $2) is missing)))$($1)

# The product builds from any toolkit since 11.8. The simulator stands in for a 13.0 driver.
PRODUCT_GOALS := all install gpu-check
CUDA_OLDEST ?= $(if $(filter-out $(PRODUCT_GOALS),$(MAKECMDGOALS)),13000,11080)

CUDA_INCLUDE ?= $(call provide,CUDA_INCLUDE,cuda $(CUDA_OLDEST))
UTHASH_CFLAGS ?= $(call provide,UTHASH_CFLAGS,uthash)
CHECK_CFLAGS ?= $(call provide,CHECK_CFLAGS,check cflags)
CHECK_LIBS ?= $(call provide,CHECK_LIBS,check libs)

# Python tools: mk/NAME-tools.txt is installed into $(DEPS)/NAME-tools.
$(DEPS)/%-tools/ready: mk/%-tools.txt
	@$(DEPS_TOOL) tools $*
	@touch $@
