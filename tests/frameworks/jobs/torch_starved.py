"""A call needs memory while PyTorch's cache holds the card. The job then checks its results.

It makes a cuBLAS handle first, and keeps tensors of known content among the blocks of its cache.
If the call succeeds and the cache has not shrunk, the run shows nothing, and exits with 77.
"""

import argparse
import ctypes
import sys

import torch
import torch_cnn
from torch import nn
from torch_cnn import MIB

# Twice the largest default reserve.
HUNGER = 2048 * MIB
SKIPPED = 77


class Convolution:
    """The first cudnnCreate, which PyTorch calls inside a convolution."""

    def __init__(self):
        self._operands = torch.rand(8, 3, 32, 32).cuda(), torch.rand(16, 3, 3, 3).cuda()
        self._result = None

    def call(self):
        self._result = nn.functional.conv2d(*self._operands)

    def is_right(self):
        torch.cuda.empty_cache()
        with_room = nn.functional.conv2d(*self._operands)
        # With room, cuDNN may choose an algorithm that rounds otherwise.
        return torch.allclose(self._result.cpu(), with_room.cpu(), rtol=0.01)


class Launch:
    """A kernel's first launch, which needs 2 GiB or a quarter of a small card. It must run once."""

    def __init__(self, library):
        self._work = ctypes.CDLL(library)
        self._work.work_load_hungry.restype = ctypes.c_void_p
        size = min(HUNGER, torch.cuda.get_device_properties(0).total_memory // 4)
        self._kernel = ctypes.c_void_p(self._work.work_load_hungry(ctypes.c_size_t(size)))
        self._runs = torch.zeros(1, dtype=torch.int32).cuda()

    def call(self):
        torch.cuda.synchronize()  # which gives this thread a context
        counter = ctypes.c_void_p(self._runs.data_ptr())
        arguments = (ctypes.c_void_p * 1)(ctypes.addressof(counter))
        if status := self._work.work_try_launch(self._kernel, None, arguments):
            raise RuntimeError(f"cuLaunchKernel failed with status {status}")

    def is_right(self):
        return self._runs.item() == 1


def keep_among_the_cache():
    """Returns pairs of a tensor on the card and its content, with unused blocks between them."""
    pairs, gaps = [], []
    for _ in range(4):
        content = torch.rand(3 * MIB)
        gaps.append(torch_cnn.tensor(64 * MIB))
        pairs.append((content.cuda(), content))
    return pairs


def during_backward(work):
    leaf = torch.ones(1).cuda().requires_grad_()
    result = leaf.view(1)
    result.register_hook(lambda _: work())
    result.backward(leaf.detach())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--launch",
        metavar="LIBRARY",
        help="launch a kernel by this build of tests/fixtures/jobs/common/work.c; else convolve",
    )
    parser.add_argument("--backward", action="store_true", help="on the backward thread")
    options = parser.parse_args()

    torch_cnn.multiply()
    work = Launch(options.launch) if options.launch else Convolution()
    pairs = keep_among_the_cache()
    cached = []

    def starve():
        torch_cnn.fill_cache()
        cached.append(torch.cuda.memory_reserved())
        work.call()
        cached.append(torch.cuda.memory_reserved())

    if options.backward:
        during_backward(starve)
    else:
        starve()
    if not all(torch.equal(tensor.cpu(), content) for tensor, content in pairs):
        sys.exit("expected every live tensor to keep its content")
    if not work.is_right():
        sys.exit("expected the call to give what it gives on a card with room")
    before, after = cached
    if after >= before:
        print("the call did without the cache", file=sys.stderr)
        sys.exit(SKIPPED)
    print("finished")


if __name__ == "__main__":
    main()
