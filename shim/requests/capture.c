#include "shim/requests/capture.h"

#include "shim/card/balance.h"
#include "shim/card/drain.h"
#include "shim/room/python.h"

#include <stdlib.h>

struct capture {
    struct capture *next;
    CUstream stream;
    pthread_t thread; /* tells the per-thread default streams apart */
    CUcontext context;
    uint64_t serial;
};

/* Guards the list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct capture *captures;
static _Atomic uint64_t last_serial;

/* The legacy default stream cannot capture, so NULL can only mean the thread's. */
static CUstream named(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

static void count_ended(int count)
{
    if (gate_end_captures(count))
        cards_rebalance();
}

void capture_prepare(void)
{
    gate_close(ONE_CAPTURE);
    python_before_capture();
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
    capture->serial = ++last_serial;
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

uint64_t capture_mark(void)
{
    return last_serial;
}

static void forget(uint64_t mark, CUstream stream, CUcontext context)
{
    if (!gate_is_closed_for(CLOSED_CAPTURE))
        return;
    int count = 0;
    pthread_mutex_lock(&lock);
    for (struct capture **link = &captures, *capture; (capture = *link);) {
        if (capture->serial <= mark && is_of(capture, stream, context)) {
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
    return gate_is_closed_for(CLOSED_CAPTURE) &&
           (!driver_ready() || driver.capture_status(named(stream), &status) != CUDA_SUCCESS ||
            status != CU_STREAM_CAPTURE_STATUS_NONE);
}

void capture_check(uint64_t mark, CUstream stream, CUresult status)
{
    if (status == CUDA_SUCCESS || !capture_includes(stream))
        forget(mark, named(stream), NULL);
}

void capture_stream_gone(uint64_t mark, CUstream stream)
{
    forget(mark, stream, NULL);
}

void capture_context_gone(uint64_t mark, CUcontext context)
{
    forget(mark, NULL, context);
}
