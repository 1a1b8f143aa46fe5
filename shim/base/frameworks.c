#include "shim/base/frameworks.h"

#include "shim/base/loader.h"

#include <locale.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define PYTORCH_LIBRARY "libc10_cuda"
/* c10::cuda::CUDACachingAllocator::allocator, which points to the one in use. */
#define PYTORCH_ALLOCATOR "_ZN3c104cuda20CUDACachingAllocator9allocatorE"

#define XLA_DEFAULT_FRACTION 0.75

static bool selects_async_backend(const char *variable)
{
    const char *options = getenv(variable);
    return options && strstr(options, "cudaMallocAsync");
}

enum pytorch_allocator pytorch_configured(void)
{
    if (selects_async_backend("PYTORCH_CUDA_ALLOC_CONF") ||
        selects_async_backend("PYTORCH_ALLOC_CONF"))
        return PYTORCH_ASYNC;
    const char *uncached = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return !uncached || strcmp(uncached, "0") == 0 ? PYTORCH_CACHING : PYTORCH_OTHER;
}

enum pytorch_allocator pytorch_in_use(void)
{
    /* PyTorch's own allocators are static objects, and one that is plugged in is on the heap. */
    void *_Atomic *allocator = loader_anywhere(PYTORCH_ALLOCATOR);
    bool its_own = allocator ? strstr(loader_path(*allocator), PYTORCH_LIBRARY) != NULL
                             : loader_has(PYTORCH_LIBRARY);
    return its_own ? pytorch_configured() : PYTORCH_OTHER;
}

double xla_fraction(void)
{
    const char *text = getenv("XLA_CLIENT_MEM_FRACTION");
    if (!text || !*text)
        text = getenv("XLA_PYTHON_CLIENT_MEM_FRACTION");
    if (!text || !*text)
        return XLA_DEFAULT_FRACTION;
    /* glibc's "C" locale is a constant, which needs no freeing. */
    double fraction = strtod_l(text, NULL, newlocale(LC_ALL_MASK, "C", NULL));
    return fraction > 0 && fraction < 1 ? fraction : 0;
}

bool retrying_allocator_is_loaded(void)
{
    return (pytorch_configured() == PYTORCH_CACHING && loader_has(PYTORCH_LIBRARY)) ||
           loader_has("/cupy/cuda/memory.");
}
