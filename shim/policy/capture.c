#include "shim/policy/capture.h"

#include "shim/policy/process.h"
#include "shim/policy/settle.h"

#include <stdlib.h>

struct capture {
    struct capture *next;
    CUstream stream;
    pthread_t thread; /* tells the per-thread default streams apart */
    CUcontext context;
};

/* Guards the list, and keeps a second capture from beginning while the first empties the pools. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct capture *captures;

/* The legacy default stream cannot capture, so NULL can only mean the thread's. */
static CUstream named(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static void count_ended(unsigned count)
{
    if (count && atomic_fetch_sub(&process.captures, count) == count)
        settle_all();
}

void capture_prepare(void)
{
    pthread_mutex_lock(&lock);
    settle_quiet(process.captures++ == 0);
    pthread_mutex_unlock(&lock);
}

void capture_begun(CUstream stream, bool begun)
{
    if (!begun) {
        count_ended(1);
        return;
    }
    /* Without memory the capture is never seen to end, which only makes the shim more careful. */
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return;
    *capture = (struct capture){.stream = named(stream), .thread = pthread_self()};
    if (driver_ready())
        driver.context_current(&capture->context);
    pthread_mutex_lock(&lock);
    capture->next = captures;
    captures = capture;
    pthread_mutex_unlock(&lock);
}

static bool is_of(const struct capture *capture, CUstream stream, CUcontext context)
{
    if (context)
        return capture->context == context;
    return capture->stream == stream &&
           (stream != CU_STREAM_PER_THREAD || pthread_equal(capture->thread, pthread_self()));
}

static void forget(CUstream stream, CUcontext context)
{
    if (!process.captures)
        return;
    unsigned count = 0;
    pthread_mutex_lock(&lock);
    for (struct capture **link = &captures, *capture; (capture = *link);) {
        if (is_of(capture, stream, context)) {
            *link = capture->next;
            free(capture);
            count++;
        } else {
            link = &capture->next;
        }
    }
    pthread_mutex_unlock(&lock);
    count_ended(count);
}

bool capture_includes(CUstream stream)
{
    CUstreamCaptureStatus status;
    return process.captures &&
           (!driver_ready() || driver.capture_status(named(stream), &status) != CUDA_SUCCESS ||
            status != CU_STREAM_CAPTURE_STATUS_NONE);
}

void capture_check(CUstream stream, CUresult status)
{
    if (status == CUDA_SUCCESS || !capture_includes(stream))
        forget(named(stream), NULL);
}

void capture_stream_gone(CUstream stream)
{
    forget(stream, NULL);
}

void capture_context_gone(CUcontext context)
{
    forget(NULL, context);
}

bool capture_relax(struct relaxed *relaxed)
{
    *relaxed = (struct relaxed){process.captures > 0, CU_STREAM_CAPTURE_MODE_RELAXED};
    return !relaxed->needed || driver.capture_mode(&relaxed->mode) == CUDA_SUCCESS;
}

void capture_restore(struct relaxed *relaxed)
{
    if (relaxed->needed)
        (void)DRIVER_INSISTS(driver.capture_mode(&relaxed->mode));
}
