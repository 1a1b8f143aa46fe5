"""Trains a small CNN on a card that PyTorch itself has filled. It knows nothing of the shim."""

import argparse
import contextlib

import torch
from torch import nn

MIB = 1 << 20
STEPS = 3
# Enough for a step's tensors, and less than any cuDNN takes for its first handle and convolution.
ROOM = 48 * MIB


def tensor(size):
    made = torch.empty(size, dtype=torch.uint8, device="cuda")
    if size and not made.data_ptr():  # PyTorch does not check what a pluggable allocator returns
        raise RuntimeError("out of memory")
    return made


def plug(library):
    """Swaps PyTorch's allocator for the plain_malloc and plain_free of a library."""
    allocator = torch.cuda.CUDAPluggableAllocator(library, "plain_malloc", "plain_free")
    torch.cuda.change_current_allocator(allocator)


def take_all():
    """Makes tensors until even a small one is refused, and returns them."""
    tensors = []
    for size in (1024 * MIB, 128 * MIB, 20 * MIB, MIB):
        with contextlib.suppress(RuntimeError):
            while True:
                tensors.append(tensor(size))
    return tensors


def multiply():
    """The first product makes a cuBLAS handle."""
    square = torch.ones(64, 64, device="cuda")
    torch.mm(square, square)


def room_for_a_step():
    """Both of PyTorch's pools get some, or it would empty its cache to serve the other."""
    return [tensor(ROOM - 8 * MIB), *(tensor(MIB) for _ in range(8))]


def fill_cache():
    """Leaves PyTorch's cache holding the whole card, with none of it in use."""
    tensors = [*room_for_a_step(), *take_all()]
    del tensors


class Training:
    def __init__(self):
        self.model = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * 16 * 16, 10),
        ).cuda()
        self.images = torch.randn(8, 3, 32, 32).cuda()
        self.labels = torch.randint(10, (8,)).cuda()

    def step(self, before_forward=None, before_backward=None):
        if before_forward:
            before_forward()
        loss = nn.functional.cross_entropy(self.model(self.images), self.labels)
        if before_backward:
            before_backward()
        loss.backward()
        with torch.no_grad():
            for parameter in self.model.parameters():
                parameter.sub_(parameter.grad, alpha=0.01)
                parameter.grad = None
        return loss.item()

    def run(self, **hooks):
        for step in range(1, STEPS + 1):
            print(f"step {step} of {STEPS}: loss {self.step(**hooks):.3f}", flush=True)


def roomy():
    """The card is never full."""
    Training().run()


def cached():
    """The cache holds the whole card before forward, and again before backward."""
    Training().run(before_forward=fill_cache, before_backward=fill_cache)


def backward():
    """It does so only before backward, which makes handles of its own on another thread."""
    Training().run(before_backward=fill_cache)


def greedy():
    """Makes tensors until it is refused, and trains while it keeps them."""
    training = Training()
    room = room_for_a_step()
    kept = take_all()
    del room
    training.run()
    del kept


def refilled():
    """The cache fills, empties and fills again around the first cuBLAS and cuDNN handles."""
    training = Training()
    fill_cache()
    torch.cuda.empty_cache()
    multiply()
    fill_cache()
    training.run()


def late():
    """Makes a cuBLAS handle, and is then greedy before it first needs cuDNN."""
    multiply()
    greedy()


def pooled():
    """Makes a cuBLAS handle, then trains inside use_mem_pool, whose cache holds the card."""
    training = Training()
    multiply()
    room = room_for_a_step()  # for the backward thread, which is outside the pool
    with torch.cuda.use_mem_pool(torch.cuda.MemPool()):
        fill_cache()
        del room
        training.run()


def main():
    jobs = (roomy, cached, backward, greedy, refilled, late, pooled)
    scenarios = {job.__name__: job for job in jobs}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:10}{job.__doc__}" for name, job in scenarios.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenario", choices=scenarios)
    parser.add_argument("--plug", metavar="LIBRARY", help="use this build of plain_allocator.c")
    options = parser.parse_args()
    if options.plug:
        plug(options.plug)
    scenarios[options.scenario]()
    print("finished")


if __name__ == "__main__":
    main()
