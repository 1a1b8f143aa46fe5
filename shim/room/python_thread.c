#include "shim/room/python_thread.h"

#include "shim/base/clock.h"
#include "shim/base/driver.h"
#include "shim/base/signals.h"
#include "shim/base/size.h"
#include "shim/base/threads.h"
#include "shim/room/python_interpreter.h"

#include <stdlib.h>
#include <string.h>

/* utlist asserts, and the shim never aborts its host. */
#ifndef NDEBUG
#define NDEBUG
#endif
#include <utlist.h>

enum {
    /* Python hands the GIL over every 5 ms. An owner that keeps it this long is probably waiting
     * for a lock of the caller's. */
    GIL_MS = 5000,
    /* For the thread of an abandoned call to end. If it does not, a new one would stick as well. */
    LINGER_MS = 250,
};

/* A call in progress. The lock guards all that changes. */
struct task {
    struct python_call call;
    uint64_t deadline;      /* of the whole call */
    uint64_t step_deadline; /* once this has passed, the call is abandoned for good */
    unsigned references;    /* its thread, and those who wait for it */
    bool waits_for_card;
    bool ended, returned;
    long long result;
    struct routine routine;
    struct task *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static struct task *tasks; /* those that have not ended */

static _Thread_local struct task *own_task __attribute__((tls_model("initial-exec")));

static bool is_abandoned(const struct task *task)
{
    return clock_ms() >= task->step_deadline;
}

static void unreference(struct task *task)
{
    if (--task->references == 0)
        free(task);
}

/* Whether the task may take its next step, which must end by the given time. */
static bool begin_step(struct task *task, uint64_t deadline)
{
    pthread_mutex_lock(&lock);
    bool wanted = !is_abandoned(task);
    if (wanted) {
        task->step_deadline = min(deadline, task->deadline);
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return wanted && task->call.may_run();
}

static bool begin_function(void *task)
{
    return begin_step(task, UINT64_MAX);
}

/* Retaining a primary context that is not active would make one, at a cost of hundreds of MiB. */
static bool push_primary(CUdevice device)
{
    unsigned flags;
    int active;
    CUcontext context;
    if (driver.primary_state(device, &flags, &active) != CUDA_SUCCESS || !active ||
        driver.primary_retain(&context, device) != CUDA_SUCCESS)
        return false;
    /* At once, so that the job's own release stays the last. */
    return DRIVER_INSISTS(driver.primary_release(device)) &&
           driver.context_push(context) == CUDA_SUCCESS;
}

static void pop_context(void)
{
    CUcontext popped;
    driver.context_pop(&popped);
}

static void note_wait(struct task *task, bool waits)
{
    pthread_mutex_lock(&lock);
    task->waits_for_card = waits;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static bool wait_for_card(struct task *task, CUdevice device)
{
    if (!push_primary(device))
        return false;
    note_wait(task, true); /* first: either a capture sees this, or this thread sees the capture */
    bool idle = task->call.may_run() && driver.context_wait() == CUDA_SUCCESS;
    note_wait(task, false);
    pop_context();
    return idle;
}

static bool wait_for_cards(struct task *task)
{
    for (uint64_t left = task->call.wait_for; left; left &= left - 1)
        if (!begin_step(task, UINT64_MAX) || !wait_for_card(task, __builtin_ctzll(left)))
            return false;
    return true;
}

void python_thread_wait_again(void)
{
    if (own_task)
        for (uint64_t left = own_task->call.wait_for; left; left &= left - 1)
            wait_for_card(own_task, __builtin_ctzll(left));
}

/* Another thread may begin a capture while the function runs. Only in this mode does a free leave
 * that capture valid. */
static bool relax_capture_mode(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    return !driver.capture_mode || driver.capture_mode(&mode) == CUDA_SUCCESS;
}

static bool perform(struct task *task, long long *result)
{
    if (!relax_capture_mode() || !wait_for_cards(task) || !push_primary(task->call.device))
        return false;
    bool returned = begin_step(task, clock_ms() + GIL_MS) &&
                    interpreter_call(task->call.function, begin_function, task, result);
    pop_context();
    return returned;
}

static void run(void *argument)
{
    struct task *task = argument;
    own_task = task;
    long long result = 0;
    bool returned = perform(task, &result);

    pthread_mutex_lock(&lock);
    task->ended = true;
    task->returned = returned;
    task->result = result;
    LL_DELETE(tasks, task);
    unreference(task);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static struct task *start(const struct python_call *call, uint64_t deadline)
{
    struct task *task = malloc(sizeof *task);
    if (!task)
        return NULL;
    *task = (struct task){*call, .deadline = deadline, .step_deadline = deadline, .references = 1};
    task->routine = (struct routine){"cuheadroom-ask", run, task};
    if (!thread_start(&task->routine)) {
        free(task);
        return NULL;
    }
    LL_PREPEND(tasks, task);
    return task;
}

static struct task *find(const struct python_call *call)
{
    struct task *task;
    LL_FOREACH(tasks, task)
        if (task->call.device == call->device && task->call.may_run == call->may_run &&
            strcmp(task->call.function, call->function) == 0)
            break;
    return task;
}

static struct task *find_or_start(const struct python_call *call, uint64_t deadline)
{
    uint64_t patience = min(clock_ms() + LINGER_MS, deadline);
    struct task *task;
    while ((task = find(call)) && is_abandoned(task))
        if (!clock_wait(&changed, &lock, patience))
            return NULL;
    return task ? task : start(call, deadline);
}

static bool await(struct task *task, uint64_t deadline, long long *result)
{
    task->references++;
    while (!task->ended && !is_abandoned(task) && clock_ms() < deadline)
        clock_wait(&changed, &lock, min(task->step_deadline, deadline));
    bool returned = task->returned;
    *result = task->result;
    unreference(task);
    return returned;
}

static void init_condition(void)
{
    clock_condition_init(&changed);
}

/* For a thread of the job's, which is in a CUDA call and so at no cancellation point. */
static int lock_uncancellably(void)
{
    static struct once once = ONCE_INIT;
    once_run(&once, init_condition);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    return cancel_state;
}

static void unlock_and_restore(int cancel_state)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

bool python_call(const struct python_call *call, uint64_t deadline_ms, long long *result)
{
    /* Giving the GIL up here is no way out: PyTorch makes handles under a mutex, which the next
     * owner of the GIL might wait for. */
    if (own_task || !interpreter_is_live() || interpreter_may_be_held_here() || !driver_ready() ||
        !call->may_run())
        return false;

    int cancel_state = lock_uncancellably();
    struct task *task = find_or_start(call, deadline_ms);
    bool returned = task && await(task, deadline_ms, result);
    unlock_and_restore(cancel_state);
    return returned;
}

static struct task *find_waiting_for_card(void)
{
    struct task *task;
    LL_FOREACH(tasks, task)
        if (task->waits_for_card && !is_abandoned(task))
            break;
    return task;
}

void python_thread_drain(void)
{
    if (!interpreter_is_live())
        return;
    int cancel_state = lock_uncancellably();
    for (struct task *task; (task = find_waiting_for_card());)
        clock_wait(&changed, &lock, task->step_deadline);
    unlock_and_restore(cancel_state);
}
