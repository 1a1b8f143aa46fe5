/* Pausing a call of the stand-in driver, on which every test of a race stands. */
#include "tests/unit/simulated.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

/* This only ends a hang. */
enum { PATIENCE_MS = 20000 };

/* A thread that allocates 2 MiB `count` times. */
struct worker {
    CUcontext context;
    int count;
    pthread_t thread;
    atomic_int id, returned;
    CUresult status;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->id = cusim_thread();
    cuCtxSetCurrent(worker->context);
    for (CUdeviceptr address; worker->returned < worker->count; worker->returned++)
        worker->status = cuMemAlloc(&address, 2 * MIB);
    return NULL;
}

static void set_off(struct worker *worker)
{
    ck_assert_int_eq(pthread_create(&worker->thread, NULL, work, worker), 0);
}

static int caught_by(int pause)
{
    int thread = cusim_await(pause, PATIENCE_MS);
    ck_assert_int_ne(thread, 0);
    return thread;
}

static void finish(int pause, struct worker *worker)
{
    cusim_resume(pause);
    pthread_join(worker->thread, NULL);
    ck_assert_int_eq(worker->returned, worker->count);
}

TEST_LOOP(the_nth_call_stops_before_or_after_its_effect_and_blocks_no_other, 2)
{
    struct worker worker = {.context = start(), .count = 4};
    int pause = cusim_pause("cuMemAlloc", 3, _i, CUSIM_ANY_THREAD);
    set_off(&worker);
    int thread = caught_by(pause);
    ck_assert_int_eq(thread, worker.id);
    ck_assert_int_eq(worker.returned, 2);
    ck_assert_uint_eq(free_mib(), _i == CUSIM_BEFORE ? 996 : 994);
    OK(cuMemFree(allocate(2 * MIB)));
    finish(pause, &worker);
    ck_assert_uint_eq(free_mib(), 992);
}

TEST(two_pauses_hold_two_threads_and_end_in_any_order)
{
    CUcontext context = start();
    struct worker first = {.context = context, .count = 1}, second = first;
    int older = cusim_pause("cuMemAlloc", 1, CUSIM_BEFORE, CUSIM_ANY_THREAD);
    int newer = cusim_pause("cuMemAlloc", 1, CUSIM_BEFORE, CUSIM_ANY_THREAD);
    set_off(&first);
    caught_by(older);
    ck_assert_int_eq(cusim_await(newer, 0), 0);
    set_off(&second);
    caught_by(newer);
    finish(newer, &second);
    ck_assert_int_eq(first.returned, 0);
    finish(older, &first);
}

TEST(a_pause_counts_only_the_threads_that_it_names)
{
    CUcontext context = start();
    struct worker named = {.context = context, .count = 1}, other = named;
    int arrival = cusim_pause("cuCtxSetCurrent", 1, CUSIM_AFTER, -cusim_thread());
    OK(cuCtxSetCurrent(context));
    set_off(&named);
    int pause = cusim_pause("cuMemAlloc", 1, CUSIM_BEFORE, caught_by(arrival));
    set_off(&other);
    pthread_join(other.thread, NULL);
    cusim_resume(arrival);
    ck_assert_int_eq(caught_by(pause), named.id);
    finish(pause, &named);
}

TEST(a_paused_call_can_be_failed_and_paused_again_on_its_way_out)
{
    struct worker worker = {.context = start(), .count = 1};
    int before = cusim_pause("cuMemAlloc_v2", 1, CUSIM_BEFORE, CUSIM_ANY_THREAD);
    set_off(&worker);
    caught_by(before);
    cusim_fail("cuMemAlloc", 1, 1, CUDA_ERROR_UNKNOWN);
    int after = cusim_pause(NULL, 1, CUSIM_AFTER, worker.id);
    cusim_resume(before);
    caught_by(after);
    finish(after, &worker);
    IS(UNKNOWN, worker.status);
}

TEST(a_pause_that_was_withdrawn_catches_nothing)
{
    start();
    int pause = cusim_pause("cuMemAlloc", 1, CUSIM_BEFORE, CUSIM_ANY_THREAD);
    ck_assert_int_eq(cusim_await(pause, 1), 0);
    cusim_resume(pause);
    allocate(4);
}

TEST(a_forked_child_has_no_pauses)
{
    start();
    cusim_pause("cuDriverGetVersion", 1, CUSIM_BEFORE, CUSIM_ANY_THREAD);
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(cuDriverGetVersion(&status));
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
