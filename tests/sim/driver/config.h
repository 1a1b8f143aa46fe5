/* The CUSIM_* variables of tests/sim/README.md, read once. Sizes here are in bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MIB ((size_t)1 << 20)

enum { MAX_CARDS = 16, UUID_BYTES = 16, UUID_TEXT_SIZE = 41 };

enum vmm_support { VMM_NONE, VMM_EAGER, VMM_WHEN_MAPPED };

struct config {
    int cards;
    size_t total[MAX_CARDS];
    size_t used[MAX_CARDS];
    unsigned char uuid[MAX_CARDS][UUID_BYTES];
    size_t context, module, launch, stream, event, graph, unusable;
    int version;
    enum vmm_support vmm;
    bool integrated, free_waits, shutdown, nvml, trace;
    const char *state, *stats, *fail; /* NULL when unset */
};

/* Valid after config_read, which any thread may call any number of times. */
extern struct config config;
void config_read(void);

size_t config_number(const char *name, size_t fallback);
void config_uuid_text(int card, char text[UUID_TEXT_SIZE]);

/* For a mistake in the test or a host without resources: going on would test nothing. */
__attribute__((noreturn, format(printf, 1, 2))) void sim_die(const char *format, ...);
