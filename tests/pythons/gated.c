/* Lets one Python thread allocate at a moment when another is sure to have the GIL. */
#include <cuda_runtime_api.h>
#include <semaphore.h>

#define EXPORTED __attribute__((visibility("default")))

static sem_t ready, go, done;

__attribute__((constructor)) static void start(void)
{
    sem_init(&ready, 0, 0);
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
}

EXPORTED int allocate_when_told(void)
{
    void *pointer;
    sem_post(&ready);
    sem_wait(&go);
    int status = cudaMalloc(&pointer, 100 << 20);
    sem_post(&done);
    return status;
}

EXPORTED void wait_until_ready(void)
{
    sem_wait(&ready);
}

EXPORTED void tell_and_wait(void)
{
    sem_post(&go);
    sem_wait(&done);
}
