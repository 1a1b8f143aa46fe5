# A build that loads on any Linux since glibc 2.17 (RHEL 7, manylinux2014): the ordinary build,
# against conda-forge's copy of that glibc. `make release CC=aarch64-linux-gnu-gcc` cross-compiles.

RELEASE := $(BUILD)/release
RELEASE_ARCH = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

GLIBC_PACKAGES_x86_64 := sysroot_linux-64=2.17=h0157908_18 \
                         kernel-headers_linux-64=3.10.0=he073ed8_18
GLIBC_PACKAGES_aarch64 := sysroot_linux-aarch64=2.17=h68829e0_18 \
                          kernel-headers_linux-aarch64=4.18.0=h05a177a_18

# $(call sysroot,ARCH)
sysroot = $(abspath $(CACHE))/glibc-2.17-$1/$1-conda-linux-gnu/sysroot

$(CACHE)/glibc-2.17-%:
	@$(CACHE_TOOL) conda $(@F) $(or $(GLIBC_PACKAGES_$*),$(error there is no release for $*))

# $(call old_glibc_cc,CC,ARCH). --sysroot alone leaves the compiler's own C library first in line.
old_glibc_cc = $1 --sysroot=$(call sysroot,$2) -B$(call sysroot,$2)/usr/lib64 -nostdinc \
               -isystem $(shell $1 -print-file-name=include) -isystem $(call sysroot,$2)/usr/include

.PHONY: release
release: ## Build build/release, which loads on glibc 2.17; needs conda or micromamba
	@$(MAKE) -s $(CACHE)/glibc-2.17-$(RELEASE_ARCH)
	@$(MAKE) all BUILD=$(RELEASE) CC='$(call old_glibc_cc,$(CC),$(RELEASE_ARCH))'
