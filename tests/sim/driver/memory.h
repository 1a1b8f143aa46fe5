/* What the files for each kind of memory offer to the rest. All of it needs the lock. */
#pragma once

#include "tests/sim/driver/space.h"

/* Of large allocations, and of everything that cuMemCreate and cuMemMap do. */
#define GRANULE (2 * MIB)

/* memory.c */

size_t memory_rounded(size_t bytes);

/* A block that belongs to the context. `cost` is taken from its device. */
CUresult memory_new(CUcontext context, enum block_kind kind, size_t bytes, size_t cost,
                    struct block **block);

/* Ends a block of any kind, without waiting. */
void memory_end(struct block *block);
void memory_end_context(CUcontext context);

/* What any real free does first. It drops the lock while it waits. */
CUresult memory_before_free(CUcontext owner, const char *name);

/* Like space_find, but also knows registered host memory. */
struct block *memory_find(CUdeviceptr address);

/* The block that holds all of a range, if that may be copied to and from. Otherwise NULL. */
struct block *memory_range(CUdeviceptr address, size_t bytes);

/* Whether a kernel in the context may use the block. */
bool memory_is_reachable(const struct block *block, CUcontext context);

/* host.c */

struct block *host_find_registered(CUdeviceptr address);
void host_end_context(CUcontext context);

/* managed.c */

/* Moves pages to the device, as far as it has room, or with CU_DEVICE_CPU all to the host. */
void managed_move(struct block *block, size_t bytes, CUdevice device);
void managed_evict(CUdevice device);

/* ordered.c */

/* Some pool keeps more than its threshold. Can be read without the lock. */
extern atomic_bool ordered_over_threshold;
void ordered_synchronized(void);
void ordered_trim_all(CUdevice device);
void ordered_end(struct block *block);

/* vmm.c */

struct mapping {
    CUdeviceptr base;
    size_t size;
    struct physical *physical;
    CUmemLocation location;
    uint32_t access; /* a bit for each device, and one more for the host */
};
struct mapping *vmm_mapping_at(const struct block *reservation, CUdeviceptr address);
bool vmm_is_accessible(const struct block *reservation, CUdeviceptr address, size_t bytes);

/* ipc.c */

void ipc_end(struct block *block);
