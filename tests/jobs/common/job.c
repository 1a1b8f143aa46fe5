#include "tests/jobs/common/job.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void job_stop(enum job_exit status, const char *format, ...)
{
    /* Never unlocked: when several threads fail together, one of them speaks and exits. */
    static pthread_mutex_t stopping = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&stopping);

    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "%s\n", line);
    exit(status);
}

void job_check_driver(const char *call, CUresult status)
{
    if (status == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    LATE(cuGetErrorName)(status, &name);
    job_stop(JOB_FAILED, "%s failed: %s", call, name ? name : "an unknown status");
}

void job_check_runtime(const char *call, cudaError_t status)
{
    if (status != cudaSuccess)
        job_stop(JOB_FAILED, "%s failed: %s", call, API(cudaGetErrorName)(status));
}

bool job_driver_grants(const char *call, CUresult status)
{
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        job_check_driver(call, status);
    return status == CUDA_SUCCESS;
}

bool job_runtime_grants(const char *call, cudaError_t status)
{
    if (status == cudaErrorMemoryAllocation)
        API(cudaGetLastError)(); /* an allocator that copes with a refusal clears it */
    else
        job_check_runtime(call, status);
    return status == cudaSuccess;
}

pthread_t job_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void job_join(pthread_t thread)
{
    EXPECT(pthread_join(thread, NULL) == 0);
}

double job_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void job_sleep_ms(unsigned ms)
{
    struct timespec left = {.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}
