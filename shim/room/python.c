#include "shim/room/python.h"

#include "shim/base/clock.h"
#include "shim/base/size.h"
#include "shim/room/python_interpreter.h"
#include "shim/room/python_thread.h"

/* A pending kernel may be waiting for the very thread that waits here. */
enum { PATIENCE_MS = 60000 };
/* Python hands the GIL over every 5 ms, and figures are not worth a long wait. */
enum { MEASURE_MS = 500 };

bool python_is_live(void)
{
    return interpreter_is_live();
}

static uint64_t device_bit(CUdevice device)
{
    return (uint64_t)1 << device;
}

/* PyTorch may have no context on the starved card, and none must be made for it. */
static CUdevice pytorch_device(const struct python_request *request)
{
    uint64_t devices = request->pytorch_devices;
    return !devices || devices & device_bit(request->device) ? request->device
                                                             : __builtin_ctzll(devices);
}

/* A free waits for its card, and a framework frees with its lock held. So the card is waited for
 * beforehand, where giving up leaves nothing locked. */
static bool empty(const char *function, CUdevice device, const struct python_request *request,
                  uint64_t other_devices, uint64_t deadline_ms)
{
    struct python_call call = {.function = function,
                               .device = device,
                               .wait_for = device_bit(device) | other_devices,
                               .may_run = request->may_run};
    long long asked;
    return python_call(&call, deadline_ms, &asked) && asked;
}

/* Each framework has a call of its own. PyTorch's allocator, starved with its lock held, can then
 * share another thread's call to CuPy without waiting behind one that needs that lock. */
bool python_empty_caches(const struct python_request *request)
{
    uint64_t deadline = clock_ms() + PATIENCE_MS;
    bool asked = false;
    if (request->frameworks & PYTHON_CUPY)
        asked |= empty("empty_cupy", request->device, request, 0, deadline);
    if (request->frameworks & PYTHON_PYTORCH)
        asked |= empty("empty_pytorch", pytorch_device(request), request, request->pytorch_devices,
                       deadline);
    return asked;
}

/* A function of reclaim.py returns one integer. This one has three figures in MiB. */
static uint64_t unpack(long long packed, int index)
{
    enum { BITS = 21 };
    return ((uint64_t)packed >> BITS * index) % (1 << BITS) * MiB;
}

bool python_measure_cache(enum caller framework, CUdevice device, bool (*may_run)(void),
                          struct cache_reading *reading)
{
    struct python_call call = {
        .function = framework == CALLER_PYTORCH ? "measure_pytorch" : "measure_cupy",
        .device = device,
        .may_run = may_run,
    };
    long long packed;
    if (!python_call(&call, clock_ms() + MEASURE_MS, &packed))
        return false;
    *reading = (struct cache_reading){.ms = clock_ms(),
                                      .in_use = unpack(packed, 0),
                                      .cached = unpack(packed, 1),
                                      .most_in_use = unpack(packed, 2)};
    return true;
}

void python_before_unmap(void)
{
    python_thread_wait_again();
}

void python_before_capture(void)
{
    python_thread_drain();
}
