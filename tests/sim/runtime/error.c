/* Statuses and the last error.
 *
 * The last error belongs to the thread and stays, through later successes, until it is read. An
 * error that ruins the context comes back with every call, because the driver repeats it. */
#include "tests/sim/runtime/runtime.h"

static _Thread_local cudaError_t last_error;

cudaError_t runtime_status(CUresult result)
{
    /* The two interfaces have numbered their statuses alike since 10.1. */
    cudaError_t status = (cudaError_t)result;
    if (status != cudaSuccess && status != cudaErrorNotReady)
        last_error = status;
    return status;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}

struct description {
    cudaError_t status;
    const char *name;
    const char *text;
};

static const struct description *describe(cudaError_t status)
{
#define STATUS(name, text) \
    {                      \
        name, #name, text  \
    }
    static const struct description known[] = {
        STATUS(cudaSuccess, "no error"),
        STATUS(cudaErrorInvalidValue, "invalid argument"),
        STATUS(cudaErrorMemoryAllocation, "out of memory"),
        STATUS(cudaErrorInitializationError, "initialization error"),
        STATUS(cudaErrorCudartUnloading, "driver shutting down"),
        STATUS(cudaErrorInsufficientDriver, "no driver, or one too old for this runtime"),
        STATUS(cudaErrorNoDevice, "no CUDA-capable device is detected"),
        STATUS(cudaErrorInvalidDevice, "invalid device ordinal"),
        STATUS(cudaErrorDeviceUninitialized, "invalid device context"),
        STATUS(cudaErrorInvalidResourceHandle, "invalid resource handle"),
        STATUS(cudaErrorIllegalState, "not possible in the present state"),
        STATUS(cudaErrorSymbolNotFound, "named symbol not found"),
        STATUS(cudaErrorNotReady, "device not ready"),
        STATUS(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
        STATUS(cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
        STATUS(cudaErrorContextIsDestroyed, "context is destroyed"),
        STATUS(cudaErrorLaunchFailure, "unspecified launch failure"),
        STATUS(cudaErrorNotSupported, "operation not supported"),
        STATUS(cudaErrorStreamCaptureUnsupported, "not permitted during a capture"),
        STATUS(cudaErrorStreamCaptureInvalidated, "an earlier error invalidated the capture"),
        STATUS(cudaErrorStreamCaptureImplicit, "the legacy stream would join a capture"),
        STATUS(cudaErrorUnknown, "unknown error"),
    };
#undef STATUS
    static const struct description other = {cudaErrorUnknown, "unrecognized error code",
                                             "unrecognized error code"};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].status == status)
            return &known[i];
    return &other;
}

const char *cudaGetErrorName(cudaError_t status)
{
    return describe(status)->name;
}

const char *cudaGetErrorString(cudaError_t status)
{
    return describe(status)->text;
}
