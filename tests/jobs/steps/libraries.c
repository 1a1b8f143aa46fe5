/* Steps that call NVIDIA's libraries. */
#include "tests/jobs/common/libraries.h"

#include "tests/jobs/common/memory.h"
#include "tests/jobs/steps/steps.h"

#include <stdatomic.h>
#include <string.h>

enum { CROWD = 16 };

/* The newest of each. */
static cudnnHandle_t cudnn;
static cublasHandle_t cublas;

static void make_cudnn(const char *unused)
{
    (void)unused;
    cudnn = libraries_cudnn();
}

static void make_cublas(const char *unused)
{
    (void)unused;
    cublas = libraries_cublas();
}

static void make_handle(const char *library)
{
    libraries_handle(library);
}

static void convolve(const char *unused)
{
    (void)unused;
    EXPECT(cudnn && steps.scratch);
    libraries_convolve(cudnn, steps.scratch);
}

static void find_algorithm(const char *unused)
{
    (void)unused;
    EXPECT(cudnn);
    libraries_find_algorithm(cudnn);
}

static void multiply(const char *unused)
{
    (void)unused;
    EXPECT(cublas && steps.scratch);
    libraries_multiply(cublas, steps.scratch);
}

static void plan_fft(const char *size)
{
    libraries_plan_fft(steps_size(size));
}

static void make_communicator(const char *unused)
{
    (void)unused;
    libraries_nccl();
}

struct crowd {
    bool in_turn;
    pthread_mutex_t turn;
    pthread_barrier_t start;
    atomic_int done;
};

static void *join_crowd(void *argument)
{
    struct crowd *crowd = argument;
    pthread_barrier_wait(&crowd->start);
    if (crowd->in_turn)
        pthread_mutex_lock(&crowd->turn);
    libraries_cudnn();
    libraries_cublas();
    if (crowd->in_turn) {
        job_sleep_ms(1); /* leaves the job time to ask between any two turns */
        pthread_mutex_unlock(&crowd->turn);
    }
    crowd->done++;
    return NULL;
}

static void make_handles_in_a_crowd(const char *manner)
{
    struct crowd crowd = {.in_turn = strcmp(manner, "in-turn") == 0,
                          .turn = PTHREAD_MUTEX_INITIALIZER};
    if (!crowd.in_turn && strcmp(manner, "at-once") != 0)
        job_stop(JOB_MISUSED, "a crowd acts in-turn or at-once");
    pthread_t threads[CROWD];
    pthread_barrier_init(&crowd.start, NULL, CROWD + 1);
    for (size_t i = 0; i < CROWD; i++)
        threads[i] = job_thread(join_crowd, &crowd);
    pthread_barrier_wait(&crowd.start);

    /* No size comes twice running, nor is one that `fill` asks for: that would be a retry, from a
     * job that cannot go on without the memory. */
    for (size_t asked = 0; crowd.done < CROWD; asked++)
        if (!memory_try((3 + asked % 8 * 2) * MIB) && asked % 8 == 0)
            job_sleep_ms(0);

    for (size_t i = 0; i < CROWD; i++)
        job_join(threads[i]);
    pthread_barrier_destroy(&crowd.start);
}

const struct step steps_libraries[] = {
    {"cudnn", make_cudnn, STEP_ON_CARD, "cudnnCreate"},
    {"cublas", make_cublas, STEP_ON_CARD, "cublasCreate"},
    {"handle=LIBRARY", make_handle, STEP_ON_CARD, "cublaslt, cusolver, cusparse or curand"},
    {"convolve", convolve, STEP_ON_CARD, "a convolution, with the newest cuDNN handle"},
    {"find-algorithm", find_algorithm, STEP_ON_CARD, "a search that takes its own workspace"},
    {"multiply", multiply, STEP_ON_CARD, "a matrix product, with the newest cuBLAS handle"},
    {"fft=SIZE", plan_fft, STEP_ON_CARD, "a cuFFT plan for that much data"},
    {"nccl", make_communicator, STEP_ON_CARD, "an NCCL communicator"},
    {"crowd=MANNER", make_handles_in_a_crowd, STEP_ON_CARD,
     "16 threads make handles, in-turn or at-once, while this one asks for more"},
    {0},
};
