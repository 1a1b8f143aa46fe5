#include "tests/sim/libs/cudnn/cudnn.h"

#include <stdio.h>

const size_t cudnn_default_version = 91900;

static _Thread_local const char *last_reason;

cudnnStatus_t cudnn_fail(cudnnStatus_t status, const char *reason)
{
    last_reason = reason;
    return status;
}

void cudnnGetLastErrorString(char *message, size_t size)
{
    snprintf(message, size, "%s", last_reason ?: "");
    last_reason = NULL;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    switch (status) {
        NAME_CASE(CUDNN_STATUS_SUCCESS);
        NAME_CASE(CUDNN_STATUS_NOT_INITIALIZED);
        NAME_CASE(CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED);
        NAME_CASE(CUDNN_STATUS_BAD_PARAM);
        NAME_CASE(CUDNN_STATUS_NOT_SUPPORTED);
        NAME_CASE(CUDNN_STATUS_INTERNAL_ERROR);
        NAME_CASE(CUDNN_STATUS_EXECUTION_FAILED);
    default:
        return "CUDNN_UNKNOWN_STATUS";
    }
}
