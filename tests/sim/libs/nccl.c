/* Communicators that allocate on a thread of their own, and a collective that copies its input. */
#include "tests/sim/libs/library.h"

#include "tests/sim/driver/cusim.h"

#include <pthread.h>
#include <stdlib.h>

/* The real one asks for its buffers in many pieces. */
enum { BUFFERS = 5, NCCL_VERSION = 22809 };

struct ncclComm {
    int device;
    cudaError_t error;
    size_t inside_driver;
    void *buffers[BUFFERS];
};

static void *release(void *argument)
{
    ncclComm_t communicator = argument;
    if (cudaSetDevice(communicator->device) == cudaSuccess) {
        for (int i = 0; i < BUFFERS; i++)
            cudaFree(communicator->buffers[i]);
        SIMULATOR(cusim_give)(communicator->inside_driver);
    }
    return NULL;
}

/* Only a tenth is inside the driver: NCCL's memory is mostly buffers. */
static void *allocate(void *argument)
{
    ncclComm_t communicator = argument;
    cudaError_t error = cudaSetDevice(communicator->device);
    size_t cost = error ? 0 : library_cost("CUSIM_NCCL", 540);
    size_t piece = cost / 10 * 9 / BUFFERS & ~(((size_t)2 << 20) - 1);
    size_t rest = cost - piece * BUFFERS;
    if (!error && !(error = (cudaError_t)SIMULATOR(cusim_take)(rest)))
        communicator->inside_driver = rest;
    for (int i = 0; i < BUFFERS && !error; i++)
        error = cudaMalloc(&communicator->buffers[i], piece);
    communicator->error = error;
    return NULL;
}

static bool on_own_thread(void *(*work)(void *), ncclComm_t communicator)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, work, communicator) == 0 &&
           pthread_join(thread, NULL) == 0;
}

static ncclResult_t create(ncclComm_t *made, int device)
{
    ncclComm_t communicator = *made = calloc(1, sizeof *communicator);
    if (!communicator)
        return ncclSystemError;
    communicator->device = device;
    if (!on_own_thread(allocate, communicator))
        return ncclSystemError;
    return communicator->error ? ncclUnhandledCudaError : ncclSuccess;
}

ncclResult_t ncclCommInitAll(ncclComm_t *communicators, int count, const int *devices)
{
    if (!communicators || count < 1)
        return ncclInvalidArgument;
    ncclResult_t result = ncclSuccess;
    int made = 0;
    for (; made < count && result == ncclSuccess; made++)
        result = create(&communicators[made], devices ? devices[made] : made);
    while (result != ncclSuccess && made--) {
        ncclCommDestroy(communicators[made]);
        communicators[made] = NULL;
    }
    return result;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator)
{
    bool released = !communicator || on_own_thread(release, communicator);
    free(communicator);
    return released ? ncclSuccess : ncclSystemError;
}

static void end_collective(void *unused)
{
    (void)unused;
    SIMULATOR(cusim_collective_end)();
}

/* It is in flight from now until its stream reaches it. */
ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream)
{
    if (!communicator || type != ncclFloat || operation != ncclSum)
        return ncclInvalidArgument;
    SIMULATOR(cusim_collective_begin)();
    cudaError_t error = cudaSuccess;
    if (send != receive)
        error = cudaMemcpyAsync(receive, send, count * sizeof(float), cudaMemcpyDefault, stream);
    if (error || cudaLaunchHostFunc(stream, end_collective, NULL)) {
        end_collective(NULL);
        return ncclUnhandledCudaError;
    }
    return ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    if (!version)
        return ncclInvalidArgument;
    *version = NCCL_VERSION;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    switch (result) {
    case ncclSuccess:
        return "no error";
    case ncclUnhandledCudaError:
        return "unhandled cuda error";
    case ncclSystemError:
        return "unhandled system error";
    case ncclInvalidArgument:
        return "invalid argument";
    default:
        return "unknown result code";
    }
}
