"""Jobs in which PyTorch's cache holds the memory that a library needs: asking_job.py SITUATION

Each checks its own premise and its own outcome, and the last thing that it prints is "passed". They
run on the stand-in PyTorch, on cards of 4 GiB where a first handle costs 1,000 MiB.
"""

import atexit
import contextlib
import ctypes
import gc
import os
import re
import signal
import sys
import threading
import time
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import torch

MIB = 1 << 20
CACHED = 3000 * MIB
BEFORE, AFTER = 0, 1
GLOBAL, RELAXED = 0, 2
PATIENCE = 100  # seconds; it only ends a hang
HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
# The first call of the shim's asking thread, which nothing else makes outside a capture.
FIRST_CALL = b"cuThreadExchangeStreamCaptureMode"

driver = ctypes.CDLL("libcuda.so.1")
driver_with_gil = ctypes.PyDLL("libcuda.so.1")
runtime = ctypes.CDLL("libcudart.so")
empty_cache = torch.cuda.empty_cache
asked = []  # the thread of each call of empty_cache


def watch(before=lambda: None, after=lambda: None):
    """Records the calls of empty_cache, and runs these around each."""

    def watched():
        asked.append(threading.get_native_id())
        before()
        empty_cache()
        after()

    torch.cuda.empty_cache = watched


def fill_cache():
    torch.empty(CACHED)
    assert torch.cuda.memory_reserved() == CACHED and torch.cuda.memory_allocated() == 0


def gets_handle(make=torch.cudnn_handle, **options):
    try:
        make(**options)
    except RuntimeError:
        return False
    return True


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "timed out"
        time.sleep(0.002)


def status_of(thread):
    """A thread's fields in /proc, or none if it has ended."""
    with contextlib.suppress(OSError):
        text = Path(f"/proc/self/task/{thread}/status").read_text()
        return dict(re.findall(r"(\w+):\s+(\S+)", text))
    return {}


def asking_threads():
    threads = map(int, os.listdir("/proc/self/task"))
    return [thread for thread in threads if status_of(thread).get("Name") == "cuheadroom-ask"]


def askings_begun():
    return driver.cusim_calls(FIRST_CALL)


def is_blocked(thread):
    """Whether a thread sleeps, and is not about to be woken."""
    fields = ("State", "voluntary_ctxt_switches")
    before = [status_of(thread).get(field) for field in fields]
    time.sleep(0.1)
    return before[0] == "S" and before == [status_of(thread).get(field) for field in fields]


class Background(threading.Thread):
    """Runs a function at once."""

    def __init__(self, function=gets_handle):
        super().__init__(daemon=True)
        self._function = function
        self.start()

    def run(self):
        self._result = self._function()

    def result(self):
        self.join(PATIENCE)
        return self._result


class Pause:
    """Stops the next such call of the driver's that is not this thread's."""

    def __init__(self, call, moment):
        self._number = driver.cusim_pause(call, 1, moment, -threading.get_native_id())

    def catch_asking(self):
        assert driver.cusim_await(self._number, PATIENCE * 1000) in asking_threads()

    def resume(self, through=driver):
        through.cusim_resume(self._number)

    def resume_once_this_thread_blocks(self):
        thread = threading.get_native_id()
        Background(lambda: (wait_until(lambda: is_blocked(thread)), self.resume()))


class PendingKernel:
    """Runs on the current card until it is let go, and then writes to a tensor."""

    def __init__(self):
        kernels = Path(__file__).parents[1] / "fixtures/jobs/common/kernels.h"
        text = kernels.read_text().split("#define KERNELS_PTX")[0]
        ptx = "".join(re.findall(r'"(.*)"', text)).replace("\\n", "\n")
        self._module, self._flag = c_void_p(), ctypes.POINTER(c_uint32)()
        assert driver.cuModuleLoadData(byref(self._module), ptx.encode()) == 0
        assert driver.cuMemHostAlloc(byref(self._flag), c_size_t(4), 3) == 0
        self._flag[0] = 0

    def _launch(self, name, *arguments):
        kernel = c_void_p()
        assert driver.cuModuleGetFunction(byref(kernel), self._module, name) == 0
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        assert driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, pointers, None) == 0

    def launch(self, tensor):
        self._launch(b"wait_for", self._flag)
        self._launch(b"fill", c_void_p(tensor.data_ptr()), c_uint64(1), c_uint32(7), c_uint32(0))
        assert driver.cuStreamQuery(None) != 0

    def let_go(self):
        self._flag[0] = 1


class Capture:
    """In global mode, which a wait or a free on any thread invalidates."""

    def __init__(self):
        self._stream = c_void_p()
        assert runtime.cudaStreamCreateWithFlags(byref(self._stream), 1) == 0

    def begin(self):
        assert runtime.cudaStreamBeginCapture(self._stream, GLOBAL) == 0

    def end(self):
        assert runtime.cudaStreamEndCapture(self._stream, byref(c_void_p())) == 0


def gets_handle_beside_capture():
    """As any thread must that allocates while another captures."""
    assert runtime.cudaThreadExchangeStreamCaptureMode(byref(c_uint32(RELAXED))) == 0
    return gets_handle()


def assert_left_alone():
    wait_until(lambda: not asking_threads())
    assert not asked and torch.cuda.memory_reserved() >= CACHED


def passed():
    os.write(1, b"passed\n")


# ---- The asking itself ----


def cure():
    assert gets_handle()
    assert len(asked) == 1 and torch.cuda.memory_reserved() == 0
    passed()


def cure_on_second_card():
    torch.cuda.set_device(1)
    fill_cache()
    cure()


def own_thread():
    seen = {}
    watch(lambda: seen.update(status_of(threading.get_native_id())))
    assert gets_handle()
    assert seen["Name"] == "cuheadroom-ask"
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        assert int(seen["SigBlk"], 16) >> (number - 1) & 1, number
    wait_until(lambda: not asking_threads())
    passed()


def no_trace():
    def state():
        return set(sys.modules), set(globals()), gc.isenabled(), threading.enumerate()

    for collector, make in ((gc.enable, torch.cudnn_handle), (gc.disable, torch.cublas_handle)):
        collector()
        before = state()
        assert gets_handle(make) and asked.pop()
        assert state() == before
        torch.empty(2000 * MIB if make is torch.cudnn_handle else MIB)
    passed()


def no_finalisers():
    threads = []

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            threads.append(threading.get_native_id())

    def litter():
        Garbage()
        return [[] for _ in range(100000)]  # enough to start a collection

    litter()
    assert threads, "this should start a collection"
    watch(litter)
    assert gets_handle()
    gc.collect()
    assert threads == [threading.get_native_id()] * 2
    passed()


def not_initialised():
    torch.cuda.is_initialized = lambda: False
    assert not gets_handle() and askings_begun()
    assert_left_alone()
    passed()


def raises():
    for error in (RuntimeError, KeyboardInterrupt, SystemExit):

        def fail(error=error):
            raise error

        watch(fail)
        assert not gets_handle() and asked and gc.isenabled()
        asked.clear()
    watch()
    cure()


def starved_while_emptying():
    outcomes = []
    watch(lambda: outcomes.append(gets_handle(torch.cublas_handle)))
    assert gets_handle() and outcomes == [False] and askings_begun() == 1
    passed()


# ---- The GIL, and other locks ----


def gil_held():
    assert not gets_handle(gil=True)
    assert not askings_begun()
    assert_left_alone()
    cure()
    assert askings_begun()


def gil_owner_waits():
    events = []
    sys.addaudithook(lambda event, _: events.append(event) if event == "compile" else None)
    pause = Pause(FIRST_CALL, AFTER)
    starved = Background()
    pause.catch_asking()
    sys.setswitchinterval(PATIENCE)  # so that this thread has the GIL from here until it blocks
    pause.resume(driver_with_gil)
    torch.reuse_handle(gil=True)
    sys.setswitchinterval(0.005)
    if not HAS_GIL:
        assert starved.result()
        return passed()
    assert not starved.result()
    assert_left_alone()
    assert not events
    cure()
    assert events


def sixteen_threads():
    release = threading.Event()
    watch(release.wait)
    threads = [Background(lambda: gets_handle(torch.cublas_handle)) for _ in range(16)]
    wait_until(lambda: asked and all(is_blocked(thread.native_id) for thread in threads))
    assert len(asked) == 1 and asking_threads() == asked
    release.set()
    assert all(thread.result() for thread in threads)
    passed()


def allocator_starved_too():
    """It holds the lock that emptying PyTorch's cache needs, and wants CuPy's cache."""
    import cupy

    entered, release = threading.Event(), threading.Event()
    watch(lambda: (entered.set(), release.wait()))
    empty_cache()
    tensor = torch.empty(2400 * MIB)
    cupy.empty(700 * MIB)
    library = Background()
    assert entered.wait(PATIENCE)
    cupy.empty(700 * MIB)
    torch.empty(800 * MIB)
    assert cupy.get_default_memory_pool().total_bytes() == 0 and len(asked) == 1
    assert library.is_alive()
    del tensor
    release.set()
    assert library.result()
    passed()


def sub_interpreter():
    """Afterwards CPython cannot say who holds the GIL."""
    api = ctypes.pythonapi
    for name in ("_interpreters", "_xxsubinterpreters"):
        with contextlib.suppress(ImportError):
            module = __import__(name)
    module.destroy(module.create())
    assert ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", api))(), "it can say after all"
    assert not gets_handle() and not askings_begun()
    assert_left_alone()
    passed()


# ---- Capture ----


def during_capture():
    capture = Capture()
    capture.begin()
    assert not Background(gets_handle_beside_capture).result()
    assert_left_alone()
    capture.end()
    cure()


def capture_begins_at(call, moment):
    capture, pause = Capture(), Pause(call, moment)
    starved = Background(gets_handle_beside_capture)
    pause.catch_asking()
    pause.resume_once_this_thread_blocks()
    capture.begin()
    assert not starved.result()
    assert_left_alone()
    capture.end()
    cure()


def capture_begins_before_the_wait():
    capture_begins_at(b"cuDevicePrimaryCtxRelease", BEFORE)


def capture_begins_with_the_wait():
    capture_begins_at(b"cuCtxSynchronize", BEFORE)


def capture_begins_while_loading():
    capture, loading, begun = Capture(), threading.Event(), threading.Event()
    sys.addaudithook(lambda event, _: event == "compile" and (loading.set(), begun.wait()))
    starved = Background(gets_handle_beside_capture)
    assert loading.wait(PATIENCE)
    capture.begin()
    begun.set()
    assert not starved.result()
    assert_left_alone()
    capture.end()
    cure()


def capture_begins_while_emptying():
    capture, pause = Capture(), Pause(b"cuMemFree", BEFORE)
    starved = Background(gets_handle_beside_capture)
    pause.catch_asking()
    pause.resume_once_this_thread_blocks()
    capture.begin()
    starved.result()
    capture.end()
    assert asked and torch.cuda.memory_reserved() == 0
    passed()


# ---- Pending kernels ----


def kernel_on_second_card():
    """Returns what launches it on a tensor, which is then dropped."""
    torch.cuda.set_device(1)
    kernel = PendingKernel()
    torch.empty(64 * MIB)
    torch.cuda.set_device(0)

    def launch():
        torch.cuda.set_device(1)
        kernel.launch(torch.empty(64 * MIB))
        torch.cuda.set_device(0)

    return kernel, launch


class Stats(ctypes.Structure):
    _fields_ = (("_before", c_uint64 * 4), ("waits", c_uint64), ("_after", c_uint64))


def await_waiting_for_kernel(starved):
    driver.cusim_stats.restype = Stats
    wait_until(lambda: driver.cusim_stats().waits or not starved.is_alive())
    assert asking_threads()


def second_card_unguarded():
    kernel, launch = kernel_on_second_card()
    launch()
    empty_cache()
    kernel.let_go()
    torch.cuda.set_device(1)
    runtime.cudaDeviceSynchronize()
    passed()


def second_card():
    kernel, launch = kernel_on_second_card()
    launch()
    starved = Background()
    await_waiting_for_kernel(starved)
    assert not asked and torch.cuda.memory_allocated() == 0  # which needs the allocator's lock
    kernel.let_go()
    assert starved.result() and torch.cuda.memory_reserved() == 0
    passed()


def second_card_used_meanwhile():
    kernel, launch = kernel_on_second_card()
    launched = threading.Event()
    watch(lambda: (Background(launch).result(), launched.set()))
    starved = Background()
    assert launched.wait(PATIENCE)
    await_waiting_for_kernel(starved)
    kernel.let_go()
    assert starved.result() and torch.cuda.memory_reserved() == 0
    passed()


def kernel_waits_for_the_starved_thread():
    kernel = PendingKernel()
    kernel.launch(torch.empty(MIB))
    assert not gets_handle()
    (stuck,) = asking_threads()
    assert not gets_handle() and asking_threads() == [stuck]
    kernel.let_go()
    assert_left_alone()
    cure()


# ---- Forks, exits and Ctrl-C ----


def in_child(action):
    """Runs it, exits in the ordinary way, and returns the child's use of resources."""
    if not (child := os.fork()):
        action()
        sys.exit()
    _, status, usage = os.wait4(child, 0)
    assert status == 0
    return usage


def forked_child():
    def starve():
        fill_cache()
        assert not gets_handle() and not askings_begun()
        assert_left_alone()

    in_child(starve)
    fill_cache()
    cure()


def fork_while_emptying():
    entered, release = threading.Event(), threading.Event()
    watch(lambda: (entered.set(), release.wait()))
    starved = Background()
    assert entered.wait(PATIENCE) and not gc.isenabled()
    usage = in_child(lambda: sys.exit(not gc.isenabled()))
    assert usage.ru_nvcsw < 500, "its exit waited, a millisecond at a time, for a missing thread"
    release.set()
    assert starved.result()
    passed()


def exit_while_emptying(start=lambda begin: begin()):
    entered, exiting = threading.Event(), threading.Event()

    def linger():
        entered.set()
        exiting.wait()
        time.sleep(0.5)  # far longer than finalisation takes to begin

    def begin():
        Background()
        assert entered.wait(PATIENCE)

    watch(linger, passed)
    atexit.register(exiting.set)
    start(begin)


def exit_while_emptying_from_atexit():
    """The first asking of all begins too late for an atexit callback of its own to be called."""
    exit_while_emptying(start=atexit.register)


def exit_while_stuck():
    entered = threading.Event()
    watch(lambda: (entered.set(), threading.Event().wait()))
    Background()
    assert entered.wait(PATIENCE)
    passed()


def starved_while_finalising():
    class Last:
        def __del__(self, make=torch.cuda._operators.operator_cudnn_handle, write=os.write):
            calls = self.calls
            if self.is_finalizing() and make(self.handle) != 0 and calls(self.first_call) == 0:
                write(1, b"passed\n")

    Last.is_finalizing, Last.calls = staticmethod(sys.is_finalizing), driver.cusim_calls
    Last.handle, Last.first_call = byref(c_void_p()), FIRST_CALL
    sys.last = Last()


def ctrl_c_while_asking():
    watch(lambda: os.kill(os.getpid(), signal.SIGINT))
    try:
        gets_handle()
        time.sleep(PATIENCE)
    finally:
        assert asked and torch.cuda.memory_reserved() == 0
        passed()


def starved_after_ctrl_c():
    atexit.register(cure)
    signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # even if the tests' own is ignored
    watch()
    if sys.argv[1] not in ("forked_child", "cure_on_second_card"):
        fill_cache()
    globals()[sys.argv[1]]()
