/* Jobs that fork or exit at an awkward moment. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/scenario.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, FORKS = 16, WARM_ROUNDS = 200 };

static atomic_uint rounds;
static atomic_bool enough;

/* Mostly one size, which a pool keeps, and now and then a new one. Errors are ignored, as by any
 * thread that outlives main(). */
static void *keep_allocating(void *context)
{
    cuCtxSetCurrent(context);
    while (!enough) {
        unsigned round = rounds++;
        CUdeviceptr block = 0;
        size_t free = 0;
        if (cuMemAlloc(&block, round % 4 ? 2 * MIB : (1 + round % 23) * MIB) == CUDA_SUCCESS)
            cuMemFree(block);
        if (round % 16 == 0)
            cuMemGetInfo(&free, NULL);
    }
    return NULL;
}

static void start_allocating(pthread_t threads[THREADS])
{
    CUcontext context = NULL;
    card_use(0);
    DRIVER(cuCtxGetCurrent, &context);
    for (size_t i = 0; i < THREADS; i++)
        threads[i] = job_thread(keep_allocating, context);
    while (rounds < WARM_ROUNDS)
        job_sleep_ms(1);
}

static void fork_while_allocating(void (*in_child)(void))
{
    pthread_t threads[THREADS];
    start_allocating(threads);
    void *block = memory_get(2 * MIB);
    memory_stamp(block, 2 * MIB, 11);

    for (int i = 0; i < FORKS; i++) {
        int status = 0;
        pid_t child = fork();
        EXPECT(child >= 0);
        if (child == 0)
            in_child();
        EXPECT(waitpid(child, &status, 0) == child);
        EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == 0);
    }

    enough = true;
    for (size_t i = 0; i < THREADS; i++)
        job_join(threads[i]);
    EXPECT(memory_has_stamp(block, 2 * MIB, 11));
    memory_churn(2 * MIB);
}

static void leave_normally(void)
{
    exit(0);
}

SCENARIO(fork_while_threads_allocate, "a child forked while threads allocate exits cleanly")
{
    fork_while_allocating(leave_normally);
}

/* The child must be refused: not given one of its parent's blocks, and not left waiting for a lock
 * that a vanished thread holds. */
static void misuse_cuda(void)
{
    CUdeviceptr block = 0;
    size_t free = 0;
    printf("%d", (int)cuMemAlloc(&block, 2 * MIB));
    printf(" %d\n", (int)cuMemGetInfo(&free, NULL));
    _exit(0);
}

SCENARIO(forked_child_is_refused, "a forked child that calls CUDA gets the driver's answer")
{
    fork_while_allocating(misuse_cuda);
}

SCENARIO(exit_while_threads_allocate, "a job exits while its threads allocate")
{
    pthread_t threads[THREADS];
    start_allocating(threads);
    for (size_t i = 0; i < THREADS; i++)
        pthread_detach(threads[i]);
}

static void *kept_for_handler, *kept_for_destructor;

/* What a late call answers depends on how far CUDA's own exit has come, and must not change. */
static void free_late(const char *when, void *block)
{
    CUdeviceptr another = 0;
    printf("%s: free %d", when, (int)cudaFree(block));
    printf(", allocation %d", (int)cuMemAlloc(&another, 2 * MIB));
    printf(", its free %d\n", (int)cuMemFree(another));
}

static void exit_handler(void)
{
    free_late("exit handler", kept_for_handler);
}

__attribute__((destructor)) static void destructor(void)
{
    if (kept_for_destructor)
        free_late("destructor", kept_for_destructor);
}

SCENARIO(frees_after_exit_has_begun, "frees from exit handlers and destructors are safe")
{
    /* Registered before CUDA is used, so it runs after every handler that CUDA's use registers. */
    EXPECT(atexit(exit_handler) == 0);
    card_use(0);
    memory_churn(2 * MIB);
    kept_for_handler = memory_get(2 * MIB);
    kept_for_destructor = memory_get(2 * MIB);
    memory_churn(2 * MIB);
}
