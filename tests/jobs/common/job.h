/* What every job is written with: calls that must succeed, expectations, and time.
 *
 * A job is an ordinary CUDA program. It knows nothing of the shim or the simulator, so the same
 * source runs on a real card. It stops at the first failure, with one line on stderr. */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum job_exit { JOB_FAILED = 1, JOB_MISUSED = 2, JOB_SKIPPED = 77 };

/* Prints one line on stderr and exits. */
_Noreturn void job_stop(enum job_exit status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define EXPECT(condition)  \
    ((condition) ? (void)0 \
                 : job_stop(JOB_FAILED, "%s:%d: expected %s", __FILE__, __LINE__, #condition))

/* LATE finds a function as frameworks do, by dlopen and dlsym; a job whose library is not
 * installed is skipped. API does the same in a -DJOB_DLOPEN build, and is the linked function in
 * any other. Both see the name after cuda.h has added its version. */
void *job_look_up(const char *name);
#define JOB_STRING(name) #name
#define LATE(name) ((__typeof__(&name))job_look_up(JOB_STRING(name)))
#ifdef JOB_DLOPEN
#define API(name) LATE(name)
#else
#define API(name) name
#endif

/* Finds a driver function as the runtime does, by cuGetProcAddress. It must exist. */
void *job_proc_address(const char *name, int version, bool per_thread);

/* DRIVER(cuMemAlloc, &pointer, size) stops the job with "cuMemAlloc failed: STATUS_NAME". */
#define DRIVER(name, ...) job_check_driver(#name, API(name)(__VA_ARGS__))
#define RUNTIME(name, ...) job_check_runtime(#name, API(name)(__VA_ARGS__))
void job_check_driver(const char *call, CUresult status);
void job_check_runtime(const char *call, cudaError_t status);

/* For requests that may be refused: false when out of memory. Any other error stops the job. */
#define DRIVER_GRANTS(name, ...) job_driver_grants(#name, API(name)(__VA_ARGS__))
#define RUNTIME_GRANTS(name, ...) job_runtime_grants(#name, API(name)(__VA_ARGS__))
bool job_driver_grants(const char *call, CUresult status);
bool job_runtime_grants(const char *call, cudaError_t status);

/* The runtime and the driver spell the same address differently. */
static inline void *job_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

static inline CUdeviceptr job_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

pthread_t job_thread(void *(*run)(void *), void *argument);
void job_join(pthread_t thread);

double job_seconds(void);
void job_sleep_ms(unsigned ms);
