#include "tests/sim/libs/cudnn/cudnn.h"

const size_t cudnn_default_version = 8907;

#define STATUS(name, number) \
    {                        \
#name, name, number  \
    }
static const struct {
    const char *name;
    cudnnStatus_t in_version_9, number;
} statuses[] = {
    STATUS(CUDNN_STATUS_SUCCESS, 0),          STATUS(CUDNN_STATUS_NOT_INITIALIZED, 1),
    STATUS(CUDNN_STATUS_BAD_PARAM, 3),        STATUS(CUDNN_STATUS_INTERNAL_ERROR, 4),
    STATUS(CUDNN_STATUS_EXECUTION_FAILED, 8), STATUS(CUDNN_STATUS_NOT_SUPPORTED, 9),
};

cudnnStatus_t cudnn_fail(cudnnStatus_t status, const char *reason)
{
    (void)reason;
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].in_version_9 == status)
            return statuses[i].number;
    return status;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].number == status)
            return statuses[i].name;
    return "CUDNN_UNKNOWN_STATUS";
}
