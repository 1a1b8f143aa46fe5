/* Finding the driver. */
#include "tests/sim/runtime/runtime.h"

#include <dlfcn.h>
#include <pthread.h>

void *runtime_entries[2][ENTRY_COUNT];

static void *driver;
static CUresult start_result;

/* The runtime has this status where the driver has none. */
static const CUresult no_driver = (CUresult)cudaErrorInsufficientDriver;

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* A driver older than 12.0 has only the first version, which lacks the last argument. */
static CUresult (*get_address_v1)(const char *, void **, int, cuuint64_t);

static CUresult get_address_by_v1(const char *name, void **address, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult *found)
{
    (void)found;
    return get_address_v1(name, address, version, flags);
}

static __typeof__(&cuGetProcAddress) find_get_address(void)
{
    __typeof__(&cuGetProcAddress) exported = dlsym(driver, "cuGetProcAddress_v2");
    if (!exported) {
        get_address_v1 = dlsym(driver, "cuGetProcAddress");
        return get_address_v1 ? get_address_by_v1 : NULL;
    }
    /* The real runtime asks the function for itself and goes on with the answer, so a shim that
     * hooks only the first loses every other name. */
    void *answer = NULL;
    exported("cuGetProcAddress", &answer, 12000, CU_GET_PROC_ADDRESS_DEFAULT, NULL);
    return answer;
}

static void bind_driver(void)
{
    static const struct {
        const char *name;
        int version;
    } wanted[ENTRY_COUNT] = {
#define X(name, version) {#name, version},
        RUNTIME_ENTRIES(X)
#undef X
    };
    static const cuuint64_t forms[2] = {CU_GET_PROC_ADDRESS_DEFAULT,
                                        CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM};

    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    __typeof__(&cuGetProcAddress) get_address = driver ? find_get_address() : NULL;
    for (int form = 0; form < 2; form++) {
        for (int i = 0; i < ENTRY_COUNT; i++) {
            void *address = NULL;
            if (get_address)
                get_address(wanted[i].name, &address, wanted[i].version, forms[form], NULL);
            runtime_entries[form][i] = address ? address : (void *)not_supported;
        }
    }
    start_result = get_address ? DRIVER(cuInit)(0) : no_driver;
}

CUresult runtime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind_driver);
    return start_result;
}

void *runtime_driver_symbol(const char *name)
{
    runtime_start();
    return driver ? dlsym(driver, name) : NULL;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    if (!version)
        return runtime_status(CUDA_ERROR_INVALID_VALUE);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    if (!version)
        return runtime_status(CUDA_ERROR_INVALID_VALUE);
    *version = 0;
    if (runtime_start() == no_driver)
        return cudaSuccess;
    return runtime_status(DRIVER(cuDriverGetVersion)(version));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **address, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *found)
{
    return STARTED(DRIVER(cuGetProcAddress)(name, address, (int)version, flags,
                                            (CUdriverProcAddressQueryResult *)found));
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDriverEntryPoint(const char *name, void **address, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *found)
{
    return cudaGetDriverEntryPointByVersion(name, address, CUDART_VERSION, flags, found);
}
#endif
