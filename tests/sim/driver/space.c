#include "tests/sim/driver/space.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SMALLEST_ORDER = 9, /* callers of the real driver see 512-byte alignment */
    SEGMENT_ORDER = 26, /* segments are multiples of 64 MiB, and aligned so */
    LARGEST_ORDER = 41, /* 2 TiB */
    ADDRESS_BITS = 48,
};
#define SEGMENT_UNIT ((size_t)1 << SEGMENT_ORDER)

/* Below this, writing zeros is cheaper than a system call and the page faults after it. */
#define WORTH_RETURNING MIB

/* Slots of one size. Segments are never unmapped. */
struct segment {
    CUdeviceptr base;
    size_t size, used;
    int order;
    int file; /* -1 until a block in it is shared */
    struct segment *next;
    struct block blocks[];
};

/*
 * Sharing a block remaps its whole segment. So what can be shared has classes of its own, apart
 * from memory that has another file behind it or that the host writes without the lock.
 */
enum { CLASSES = 2 * (LARGEST_ORDER + 1) };
static struct size_class {
    struct segment *segments; /* only the first has slots that were never used */
    struct block *unused;
} classes[CLASSES];

static struct size_class *class_of(enum block_kind kind, int order)
{
    return &classes[2 * order + (kind == BLOCK_DEVICE)];
}

static struct segment **directory; /* by address / SEGMENT_UNIT */

size_t space_page(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* glibc 2.17 has no wrapper, and the kernel headers of its time have no number. */
#ifndef SYS_memfd_create
#ifdef __x86_64__
#define SYS_memfd_create 319
#else
#define SYS_memfd_create 279
#endif
#endif

int space_new_file(void)
{
    enum { CLOSE_ON_EXEC = 1 };
    return (int)syscall(SYS_memfd_create, "cusim", CLOSE_ON_EXEC);
}

static void *map_zeros(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Otherwise a word written to each block could cost the host 2 MiB. */
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    return memory;
}

static struct segment *add_segment(struct size_class *class, int order)
{
    size_t size = larger((size_t)1 << order, SEGMENT_UNIT);
    void *memory = map_zeros(size + SEGMENT_UNIT);
    if (!memory)
        return NULL;
    if (!directory)
        directory = map_zeros(sizeof(void *) << (ADDRESS_BITS - SEGMENT_ORDER));
    size_t header = sizeof(struct segment) + (size >> order) * sizeof(struct block);
    struct segment *segment = sim_alloc(header);
    if (!directory)
        sim_die("the host is out of memory");
    segment->base = round_up((uintptr_t)memory, SEGMENT_UNIT);
    segment->size = size;
    segment->order = order;
    segment->file = -1;
    segment->next = class->segments;
    for (size_t offset = 0; offset < size; offset += SEGMENT_UNIT)
        directory[(segment->base + offset) >> SEGMENT_ORDER] = segment;
    return class->segments = segment;
}

static CUdeviceptr slot_of(const struct block *block)
{
    const struct segment *segment = block->segment;
    return segment->base + ((size_t)(block - segment->blocks) << segment->order);
}

struct block *space_take(enum block_kind kind, size_t size)
{
    static uint64_t last_serial;
    if (size > (size_t)1 << LARGEST_ORDER)
        return NULL;
    int order = size <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER : 64 - __builtin_clzll(size - 1);
    struct size_class *class = class_of(kind, order);
    struct block *block = class->unused;
    if (block) {
        class->unused = block->next;
    } else {
        struct segment *segment = class->segments;
        if (!segment || segment->used == segment->size >> order)
            segment = add_segment(class, order);
        if (!segment)
            return NULL;
        block = &segment->blocks[segment->used++];
        block->segment = segment;
    }
    *block = (struct block){.base = slot_of(block),
                            .size = size,
                            .serial = ++last_serial,
                            .segment = block->segment,
                            .kind = kind,
                            .written = block->written};
    totals.blocks++;
    return block;
}

void space_give(struct block *block)
{
    int order = block->segment->order;
    if (block->written && (size_t)1 << order >= WORTH_RETURNING) {
        space_zero(slot_of(block), (size_t)1 << order);
        block->written = false;
    }
    struct size_class *class = class_of(block->kind, order);
    block->kind = BLOCK_NONE;
    block->next = class->unused;
    class->unused = block;
    totals.blocks--;
}

struct block *space_find(CUdeviceptr address)
{
    struct segment *segment =
        directory && !(address >> ADDRESS_BITS) ? directory[address >> SEGMENT_ORDER] : NULL;
    if (!segment)
        return NULL;
    struct block *block = &segment->blocks[(address - segment->base) >> segment->order];
    return block->kind != BLOCK_NONE && address - block->base < block->size ? block : NULL;
}

void space_each(void (*visit)(struct block *block, CUcontext context), CUcontext context)
{
    for (const struct size_class *class = classes; class < classes + CLASSES; class ++)
        for (struct segment *segment = class->segments; segment; segment = segment->next)
            for (size_t i = 0; i < segment->used; i++)
                if (segment->blocks[i].kind != BLOCK_NONE)
                    visit(&segment->blocks[i], context);
}

void space_zero(CUdeviceptr address, size_t bytes)
{
    if (bytes < WORTH_RETURNING) {
        memset(host_pointer(address), 0, bytes);
        return;
    }
    size_t page = space_page();
    CUdeviceptr first = round_up(address, page), last = (address + bytes) / page * page;
    memset(host_pointer(address), 0, first - address);
    memset(host_pointer(last), 0, address + bytes - last);
    /* The first works on memory behind a file, and the second on the rest. */
    if (madvise(host_pointer(first), last - first, MADV_REMOVE) != 0)
        madvise(host_pointer(first), last - first, MADV_DONTNEED);
}

void space_back(CUdeviceptr address, size_t bytes, int file, size_t offset)
{
    int sharing = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    if (mmap(host_pointer(address), bytes, PROT_READ | PROT_WRITE, sharing | MAP_FIXED, file,
             (off_t)offset) == MAP_FAILED)
        sim_die("cannot map device memory: %m");
}

/* Pages of zeros are left out, so that a large block with little in it stays cheap. */
static void copy_to_file(const struct segment *segment, const struct block *block)
{
    size_t page = space_page();
    for (size_t done = 0; done < block->size; done += page) {
        const char *bytes = host_pointer(block->base + done);
        size_t count = smaller(page, block->size - done);
        off_t offset = (off_t)(block->base + done - segment->base);
        if ((bytes[0] || memcmp(bytes, bytes + 1, count - 1) != 0) &&
            pwrite(segment->file, bytes, count, offset) != (ssize_t)count)
            sim_die("cannot share device memory: %m");
    }
}

int space_share(struct block *block, size_t *offset)
{
    struct segment *segment = block->segment;
    if (segment->file < 0) {
        segment->file = space_new_file();
        if (segment->file < 0 || ftruncate(segment->file, (off_t)segment->size) != 0)
            sim_die("cannot share device memory: %m");
        for (size_t i = 0; i < segment->used; i++)
            if (segment->blocks[i].kind != BLOCK_NONE && segment->blocks[i].written)
                copy_to_file(segment, &segment->blocks[i]);
        space_back(segment->base, segment->size, segment->file, 0);
    }
    block->written = true;
    *offset = block->base - segment->base;
    return segment->file;
}
