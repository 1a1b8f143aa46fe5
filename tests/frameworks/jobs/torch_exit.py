"""Ends while another thread is in empty_cache: torch_exit.py starved|direct

That thread is starved of memory for a handle, or it calls empty_cache by itself. Simulator only.
"""

import atexit
import ctypes
import sys
import threading
import time

import torch

driver = ctypes.CDLL("libcuda.so.1")
BEFORE = 0


class Pause:
    """Holds another thread's free until finalisation, if nothing resumes it sooner."""

    def __init__(self):
        self.numbers = [driver.cusim_pause(b"cuMemFree", 1, BEFORE, -threading.get_native_id())]

    def resume(self, resume=driver.cusim_resume):
        if self.numbers:
            resume(self.numbers.pop())

    def __del__(self, sleep=time.sleep):
        self.resume()
        sleep(1)


def starve():
    torch.cuda.set_device(0)
    # Not through an operator, which would itself abort a daemon thread at exit.
    ctypes.CDLL("libcublas.so.12").cublasCreate_v2(ctypes.byref(ctypes.c_void_p()))


def resume_later(exiting):
    exiting.wait()
    time.sleep(1)
    sys.pause.resume()


torch.empty(3000 << 20, dtype=torch.uint8, device="cuda")
sys.pause = Pause()
starved = sys.argv[1] == "starved"
threading.Thread(target=starve if starved else torch.cuda.empty_cache, daemon=True).start()
assert driver.cusim_await(sys.pause.numbers[0], 60000)
if starved:
    exiting = threading.Event()
    threading.Thread(target=resume_later, args=[exiting], daemon=True).start()
    atexit.register(exiting.set)
