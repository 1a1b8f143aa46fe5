/*
 * The shared state's format, version 1. tests/unit/state-v1 pins it.
 *
 *     STATE/cuheadroom-UID/v1-UUID        one file for each user and card; UUID is 32 hex digits
 *
 * The file is an array of slots and has no header, so there is nothing to set up or to repair. A
 * process owns a slot while it has an open file description lock on the slot's first byte, and the
 * slot counts while that lock also covers the second. Whatever other slots contain means nothing,
 * and nor does the slot of a process that the reader can see has ended.
 *
 * A slot holds its record twice. Reads and writes of a file are not atomic, but a write that is
 * paused half-way has torn only one copy, so a reader never waits for it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_DEFAULT_STATE "/dev/shm"
#define RECORD_DIRECTORY_PREFIX "cuheadroom-"
#define RECORD_FILE_PREFIX "v1-"
#define RECORD_UUID_BYTES 16

/* Bounds a file at 512 KiB. A card runs out of memory for contexts long before this many. */
#define RECORD_SLOTS 1024

/* Numbers are little-endian, sizes are bytes, and text is padded with NULs. */
struct record {
    uint64_t checksum; /* record_hash() of all that follows it */
    uint64_t job_hash; /* of the job's whole name; `job` may be cut short */
    uint64_t pid;      /* as the process sees it */
    uint64_t limit;
    uint64_t charge;
    uint64_t asked; /* the charge it asks for, while a rise is being decided; else 0 */
    uint64_t held;
    uint64_t wanted; /* the reserve it would hold if it were alone */
    uint64_t let_go;
    uint64_t live;
    uint64_t pool;
    uint64_t rescued;
    uint64_t pid_space; /* the inode of the namespace in which `pid` holds; 0 if not known */
    uint64_t unused[3]; /* zero when written, ignored when read */
    char command[32];
    char job[96];
};

struct record_slot {
    struct record copies[2];
};

_Static_assert(sizeof(struct record_slot) == 512, "a slot never straddles a page");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are written as they lie");

/* FNV-1a, 64 bits. */
uint64_t record_hash(const void *data, size_t size);

void record_pack(const struct record *record, struct record_slot *slot);

/* False if neither copy is whole. The text of an unpacked record is terminated, and no more. */
bool record_unpack(const struct record_slot *slot, struct record *record);
