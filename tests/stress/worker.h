/*
 * One thread of a seeded random CUDA program. What it does depends on its seed alone, so its
 * transcript, a line for each status and each word read back, is the same in every correct run.
 */
#pragma once

#include "tests/fixtures/jobs/common/job.h"

#include <stdio.h>

enum kind { PLAIN, RUNTIME_PLAIN, PITCHED, MANAGED, ORDERED, MAPPED, MAPPED_RELEASED, PINNED };

struct block {
    CUdeviceptr address; /* 0 for an empty slot */
    size_t size;
    enum kind kind;
    uint32_t stamp; /* written at its start, middle and end */
    CUmemGenericAllocationHandle handle;
};

/* A few hundred MiB for each thread, which keeps the program far below the budget. */
enum { SLOTS = 48, MAX_WORKERS = 16 };

struct worker {
    int index;
    unsigned turn; /* of the kinds other than plain */
    uint64_t random;
    uint64_t calls, last_call; /* so far, and where this round ends */
    FILE *transcript;
    char *expected; /* getline's buffer */
    size_t expected_size;
    uint64_t lines;

    CUdevice device;
    CUcontext context;
    CUstream stream, side; /* neither waits for the other */
    CUfunction fill, increment;
    struct block slots[SLOTS];
};

extern struct program {
    uint64_t seed, calls;
    int workers, rounds;
    enum { RECORD, COMPARE, CROWD } mode;
    bool insists;       /* a crowded thread asks a second time */
    bool exports;       /* an arena refuses them, by design */
    bool pressure;      /* fill the card now and then; what comes of that is not compared */
    bool daemon;        /* do what daemons do between calls */
    int64_t host_bytes; /* the most that the shim may hold after a round; 0 until that is known */
    CUcontext primaries[2];
    _Atomic CUdeviceptr passing; /* a block on its way from one thread to another */
} program;

uint64_t worker_random(struct worker *worker, uint64_t bound);

/* Records a line, or stops the program if it is not the recorded one. Returns `value`. */
uint64_t worker_note(struct worker *worker, const char *what, uint64_t value);

/* Driver calls failed on purpose so far. */
uint64_t driver_faults(void);

/* A call that an injected fault made fail has had no effect, so the job may simply repeat it. Its
 * arguments are then evaluated again. */
#define REPEATED(call)                                                                      \
    ({                                                                                      \
        uint64_t faults_before = driver_faults();                                           \
        int repeated_status = (int)(call);                                                  \
        repeated_status &&driver_faults() != faults_before ? (int)(call) : repeated_status; \
    })

/* CALL notes the status, whatever it is. MUST also stops the program unless that is success. */
#define CALL(worker, name, ...) \
    ((worker)->calls++, worker_note(worker, #name, REPEATED(name(__VA_ARGS__))))
#define MUST(worker, name, ...) job_check_driver(#name, (CUresult)CALL(worker, name, __VA_ARGS__))

/* block.c */

size_t block_random_size(struct worker *worker);

/* Allocates and stamps. The slot must be empty. Only the first form may be refused. */
bool block_try(struct worker *worker, struct block *block, enum kind kind, size_t size);
void block_allocate(struct worker *worker, struct block *block, enum kind kind, size_t size);
void block_stamp(struct worker *worker, struct block *block);
void block_check(struct worker *worker, const struct block *block);

/* Empties the slot, in one of the ways that its kind allows. */
void block_free(struct worker *worker, struct block *block);

/* Checks and frees the block, if there is one. */
void block_empty(struct worker *worker, struct block *block);

/* Checks all, and frees what a reset would not. */
void block_leave_to_reset(struct worker *worker);

/* crowded.c */

void crowded_run(struct worker *worker);

/* daemon.c */

/* Makes a directory for the job's files, and returns in a child that has closed every descriptor.
 * Call it before CUDA starts. */
void daemon_start(const char *directory);
void daemon_step(struct worker *worker);
_Noreturn void daemon_end(void);

/* A stream on a copy of `fd` that the daemon will not close. */
FILE *daemon_keep_safe(int fd, const char *mode);
int daemon_count_descriptors(void);

/* steps.c */

/* Takes random steps until the round's calls are made, and at least one of every kind. */
void steps_run(struct worker *worker, bool last_round);

/* pressure.c */

void pressure_apply(struct worker *worker);

/* round.c */

/* Runs the whole program. `figures`, unless NULL, gets a line of JSON after each round. */
void rounds_run(const char *directory, FILE *figures);
