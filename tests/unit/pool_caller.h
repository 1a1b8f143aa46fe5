/*
 * Plays the pool's caller over a pretend driver, which only hands out addresses and checks that
 * each free names one. Every function ends by checking the pool's invariants and its totals.
 */
#pragma once

#include "pool/pool.h"
#include "shim/base/size.h"

#include <check.h>

/* ck_assert reports each success to its parent, which is too slow for a million of them. */
#define EXPECT(condition)                   \
    do {                                    \
        if (!(condition))                   \
            ck_abort_msg("%s", #condition); \
    } while (0)

#define CALLER_CARD (16 * GiB)

enum { CALLER_MOST_ALLOCATIONS = 4096 };

struct caller {
    struct pool *pool;
    const struct pool_counts *counts;
    bool arena;
    uint64_t now;
    /* The driver's side: allocations in order of address, and their sum. */
    struct pool_span allocations[CALLER_MOST_ALLOCATIONS];
    size_t allocation_count;
    size_t held;
};

/* The one caller of this test. With `arena` bytes other than 0, its pool has that first slab. */
struct caller *caller_start(size_t arena);

/* Checks that everything can be given back once the job has freed all, and destroys the pool. */
void caller_end(struct caller *caller);

void caller_check(const struct caller *caller);

/* Takes the lowest free address, so that addresses come round again as soon as they can. */
uint64_t caller_driver_alloc(struct caller *caller, size_t size);
void caller_driver_free(struct caller *caller, struct pool_span span);
const struct pool_span *caller_driver_find(const struct caller *caller, uint64_t address);

/* 0 only without host memory. */
uint64_t caller_alloc(struct caller *caller, size_t size);

/* A whole free of a live block. Returns DONE, or RELEASE if the driver got something back. */
enum pool_free caller_free(struct caller *caller, uint64_t address);

/* Allocates and frees twice, after which the size churns. Returns the address of the idle block. */
uint64_t caller_churn(struct caller *caller, size_t size);

void caller_evict(struct caller *caller, enum pool_evict which);

/* Lets time pass, ticking and evicting aged blocks as the background thread does. */
void caller_wait(struct caller *caller, uint64_t ms);
