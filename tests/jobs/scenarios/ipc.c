/* A job that shares blocks with a second process. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/process.h"
#include "tests/jobs/common/scenario.h"

struct parcel {
    CUipcMemHandle handle;
    size_t offset, size;
    unsigned char stamp;
};

/* Checks each parcel's stamp, and answers with its complement. */
ROLE(importing_job)
{
    card_use(0);
    for (struct parcel parcel; fread(&parcel, sizeof parcel, 1, stdin) == 1;) {
        CUdeviceptr base = 0;
        DRIVER(cuIpcOpenMemHandle, &base, parcel.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        void *bytes = job_pointer(base + parcel.offset);
        EXPECT(memory_has_stamp(bytes, parcel.size, parcel.stamp));
        memory_stamp(bytes, parcel.size, (unsigned char)~parcel.stamp);
        DRIVER(cuIpcCloseMemHandle, base);
        puts("waiting");
    }
}

/* As PyTorch shares a tensor: the handle of its allocation, and its offset within that. */
static void share(struct process *importer, char *bytes, size_t size)
{
    static unsigned char stamp;
    struct parcel parcel = {.size = size, .stamp = ++stamp};
    CUdeviceptr base = 0;
    DRIVER(cuMemGetAddressRange, &base, NULL, job_address(bytes));
    parcel.offset = job_address(bytes) - base;
    memory_stamp(bytes, size, parcel.stamp);
    DRIVER(cuIpcGetMemHandle, &parcel.handle, job_address(bytes));

    EXPECT(fwrite(&parcel, sizeof parcel, 1, importer->to) == 1 && fflush(importer->to) == 0);
    process_await(importer);
    EXPECT(memory_has_stamp(bytes, size, (unsigned char)~parcel.stamp));
}

SCENARIO(ipc_reads_the_right_bytes, "IPC reads the right bytes at every size, also after reuse")
{
    static const size_t sizes[] = {1,       256,     513,     4 * KIB,  MIB - 1, MIB,
                                   MIB + 1, 2 * MIB, 3 * MIB, 20 * MIB, 96 * MIB};
    card_use(0);
    struct process importer =
        process_start(PROCESS_WORKER, (const char *[]){"importing_job", NULL});

    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i];
        /* Fresh blocks, then reused ones. Two at a time: the second may lie beside the first. */
        for (int round = 0; round < 2; round++) {
            char *first = memory_get(size);
            char *second = memory_get(size);
            share(&importer, second, size);
            share(&importer, first + size / 2, size - size / 2);
            RUNTIME(cudaFree, first);
            RUNTIME(cudaFree, second);
            memory_churn(size);
            memory_churn(size + size / 2);
        }
    }
    process_finish(&importer);
}
