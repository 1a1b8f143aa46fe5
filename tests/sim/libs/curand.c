#include "tests/sim/libs/library.h"

curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t type)
{
    (void)type;
    cudaError_t error = handle_create(__func__, "CUSIM_CURAND", 32, generator);
    if (error == cudaErrorMemoryAllocation)
        return CURAND_STATUS_ALLOCATION_FAILED;
    return error ? CURAND_STATUS_INITIALIZATION_FAILED : CURAND_STATUS_SUCCESS;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t generator)
{
    handle_destroy(generator);
    return CURAND_STATUS_SUCCESS;
}
