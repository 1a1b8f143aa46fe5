/* A plan allocates its work area, which no constructor hook surrounds. */
#include "tests/sim/libs/library.h"

#include <stdatomic.h>

enum { MAX_PLANS = 1024, COMPLEX_BYTES = 8 };

/* A plan is an index; 0 is none. */
static void *_Atomic work_areas[MAX_PLANS];

cufftResult cufftPlan1d(cufftHandle *plan, int points, cufftType type, int batch)
{
    (void)type;
    if (points <= 0 || batch <= 0)
        return CUFFT_INVALID_SIZE;
    void *area;
    cudaError_t error = cudaMalloc(&area, (size_t)points * (size_t)batch * COMPLEX_BYTES);
    if (error != cudaSuccess)
        return error == cudaErrorMemoryAllocation ? CUFFT_ALLOC_FAILED : CUFFT_INTERNAL_ERROR;
    for (int i = 1; i < MAX_PLANS; i++) {
        void *unused = NULL;
        if (atomic_compare_exchange_strong(&work_areas[i], &unused, area)) {
            *plan = i;
            return CUFFT_SUCCESS;
        }
    }
    cudaFree(area);
    return CUFFT_INTERNAL_ERROR;
}

cufftResult cufftDestroy(cufftHandle plan)
{
    void *area = plan > 0 && plan < MAX_PLANS ? atomic_exchange(&work_areas[plan], NULL) : NULL;
    if (!area)
        return CUFFT_INVALID_PLAN;
    return cudaFree(area) ? CUFFT_INTERNAL_ERROR : CUFFT_SUCCESS;
}
