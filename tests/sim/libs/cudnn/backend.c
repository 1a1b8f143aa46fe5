/* The backend interface, as far as cuDNN's front end needs it to build and run a plan. Attributes
 * are not kept: the heuristics offer one engine for any graph, and it has no knobs or notes. */
#include "tests/sim/libs/cudnn/cudnn.h"

#include <stdlib.h>

struct descriptor {
    cudnnBackendDescriptorType_t type;
};

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor)
{
    REQUIRE(descriptor);
    struct descriptor *made = *descriptor = malloc(sizeof *made);
    if (!made)
        return cudnn_fail(CUDNN_STATUS_INTERNAL_ERROR, "malloc");
    made->type = type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values)
{
    (void)name, (void)type;
    REQUIRE(descriptor && (values || count == 0));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *values)
{
    REQUIRE(descriptor);
    bool number = type == CUDNN_TYPE_INT64;
    bool workspace = name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE ||
                     name == CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE;
    if (number && values && room > 0)
        *(int64_t *)values = workspace ? (int64_t)cudnn_workspace() : 0;
    if (count)
        *count = number || name == CUDNN_ATTR_ENGINEHEUR_RESULTS ||
                 name == CUDNN_ATTR_ENGINECFG_ENGINE ||
                 name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    REQUIRE(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t variant_pack)
{
    (void)plan, (void)variant_pack;
    return cudnn_convolve(__func__, handle);
}
