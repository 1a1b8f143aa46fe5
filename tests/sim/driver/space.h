/*
 * The addresses of device memory, which are host memory that costs nothing until it is written.
 *
 * A block sits at the start of a slot whose size is a power of two. Finding the block of any
 * address takes constant time, and the slot freed last is used first, as a real driver tends to.
 * All of this needs the lock.
 */
#pragma once

#include "tests/sim/driver/entry.h"

enum block_kind {
    BLOCK_NONE,
    BLOCK_DEVICE, /* cuMemAlloc and cuMemAllocPitch */
    BLOCK_MANAGED,
    BLOCK_HOST,     /* pinned or registered */
    BLOCK_ORDERED,  /* from a stream-ordered pool */
    BLOCK_RESERVED, /* cuMemAddressReserve */
    BLOCK_IMPORTED, /* cuIpcOpenMemHandle */
    BLOCK_GLOBAL,   /* a module's variable */
};

struct block {
    CUdeviceptr base;
    size_t size;       /* as asked for */
    size_t cost;       /* taken from the device; for managed memory, what is resident there */
    uint64_t serial;   /* never repeats */
    CUcontext context; /* it ends with this one; NULL if it belongs to none */
    union {
        CUmemoryPool pool;
        struct mapping **mappings; /* one for each granule */
        struct import *import;
    };
    struct segment *segment;
    struct block *next;
    CUdevice device;
    enum block_kind kind;
    bool written; /* it may hold something but zeros */
    bool freeing; /* a stream-ordered free is pending */
    bool sync_memops;
};

/* NULL if no address space is left. */
struct block *space_take(enum block_kind kind, size_t size);
void space_give(struct block *block);

/* The block that holds an address, or NULL. */
struct block *space_find(CUdeviceptr address);

/* `visit` may give the block back. */
void space_each(void (*visit)(struct block *block, CUcontext context), CUcontext context);

/* Zeros a range, returning whole pages to the system. */
void space_zero(CUdeviceptr address, size_t bytes);

/* Moves the block's bytes into a file that other processes can map. Returns its descriptor. */
int space_share(struct block *block, size_t *offset);

/* Puts part of a file, or with -1 private zeros, behind whole pages of a block. */
void space_back(CUdeviceptr address, size_t bytes, int file, size_t offset);

size_t space_page(void);

/* A file in memory, with no name and no bytes yet. */
int space_new_file(void);

static inline char *host_pointer(CUdeviceptr address)
{
    return (char *)(uintptr_t)address;
}
