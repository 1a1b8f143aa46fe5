/*
 * Who else is on a card, and which other card has room. NVML is loaded on first use, which is after
 * a failure: it is slow to start, and a container may not have it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shim/report/snapshot.h"

enum { NEIGHBOURS_NAMED = 4 }; /* as many as fit a short message */
enum { PROCESSES_MAX = 512 };  /* on one card; with more, none is named */

struct neighbour {
    unsigned pid;
    uint64_t bytes; /* 0 when NVML will not say */
    char name[64];  /* untrusted text; empty when NVML will not say */
    char user[33];  /* likewise */
};

/* Another card of the machine. */
struct other_card {
    uint64_t free;  /* 0 when there is none that would admit the job */
    unsigned index; /* as nvidia-smi numbers it, which CUDA need not */
    struct uuid_text uuid;
};

struct neighbours {
    uint64_t total, free; /* of the card; 0 when NVML is not to be had */
    bool measured;        /* this process could be told from the others, so `bytes` is known */
    uint64_t bytes;       /* what all the others hold, listed or not */
    size_t count;         /* the others that NVML lists */
    struct neighbour largest[NEIGHBOURS_NAMED];
    struct other_card roomiest;
};

/* All zeroes when NVML cannot be loaded or does not know the card. */
struct neighbours nvml_neighbours(const struct snapshot *card);

/* For a caller that asks often. NULL when NVML cannot be started. */
void *nvml_start(void);
void nvml_stop(void *nvml);

/* What a new process would find on a card. All zeroes when NVML will not say. */
struct vacancy {
    bool measured;
    bool admits;    /* its compute mode lets one more in */
    bool exclusive; /* and only one */
    uint64_t free;
};
struct vacancy nvml_vacancy(void *nvml, const unsigned char *uuid);

/* The cards as nvidia-smi numbers them. NVML may refuse one, as it does a card of another job's. */
unsigned nvml_count(void *nvml);
bool nvml_uuid(void *nvml, unsigned index, struct uuid_text *uuid);

/* A card and every process on it, for `cuheadroom ps`. No `user` is filled in. */
struct card_census {
    char name[96];
    int mode; /* CUcomputemode */
    uint64_t total, free;
    size_t count;
    struct neighbour processes[PROCESSES_MAX];
};
/* False when NVML does not know the card, or will not give its memory. */
bool nvml_census(void *nvml, const struct uuid_text *uuid, struct card_census *census);
