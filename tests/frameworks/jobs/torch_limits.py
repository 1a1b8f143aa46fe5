"""Finds how far PyTorch can go on this card. It knows nothing of the shim.

Each argument is a step, and they run in order. A step that measures prints a line: its name, then
its figures. Sizes are in MiB.
"""

import argparse
import contextlib
import sys

import search
import torch
import torch_cnn
from torch import nn
from torch_cnn import MIB

SIDE = 224


def network():
    """The start of a VGG, whose activations take about 80 MiB for each image."""

    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()

    return nn.Sequential(
        *block(3, 64),
        *block(64, 64),
        nn.MaxPool2d(2),
        *block(64, 128),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(128, 10),
    ).cuda()


def train_on(size):
    model = network()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, foreach=True)
    images = torch.empty(size, 3, SIDE, SIDE, device="cuda").normal_()
    labels = torch.randint(10, (size,), device="cuda")
    for _ in range(2):
        nn.functional.cross_entropy(model(images), labels).backward()
        optimiser.step()
        optimiser.zero_grad()


class Steps:
    def __init__(self):
        self._pooled = False
        self._kept = []

    @contextlib.contextmanager
    def _afresh(self):
        """Leaves nothing in the cache, so that one try does not fragment it for the next."""
        if self._pooled:
            with torch.cuda.use_mem_pool(torch.cuda.MemPool()):
                yield
        else:
            yield
        torch.cuda.empty_cache()

    def _fits(self, work, size):
        # Not only OutOfMemoryError: a real cuDNN that is short of memory has errors of its own.
        with self._afresh(), contextlib.suppress(RuntimeError):
            work(size)
            return True
        return False

    def handle(self):
        """Multiplies two matrices, which makes a cuBLAS handle."""
        torch_cnn.multiply()

    def train(self, size=1):
        """Trains the CNN on a batch of one, or of N with train=N."""
        train_on(int(size))
        torch.cuda.empty_cache()

    def plug(self, library):
        """Swaps PyTorch's allocator for the plain_malloc and plain_free of plug=LIBRARY."""
        torch_cnn.plug(library)

    def keep(self, size):
        """Makes a tensor of keep=MIB, and keeps it."""
        self._kept.append(torch_cnn.tensor(int(size) * MIB))

    def shrink(self, size):
        """Keeps all of the card but shrink=MIB, so that a search is quick on a card of any size."""
        total = torch.cuda.get_device_properties(0).total_memory // MIB
        self.keep(max(0, total - int(size)))

    def wait(self):
        """Prints "waiting", and goes on at a line on stdin, or its end."""
        print("waiting", flush=True)
        sys.stdin.readline()

    def pool(self):
        """Makes each later try inside torch.cuda.use_mem_pool."""
        self._pooled = True

    def shown(self):
        """What torch.cuda.mem_get_info() says: free and total."""
        return [size // MIB for size in torch.cuda.mem_get_info()]

    def tensor(self):
        """The largest tensor."""
        granule = 2 * MIB
        return [2 * search.largest(lambda n: self._fits(torch_cnn.tensor, n * granule), 512)]

    def most(self):
        """The sum of tensors made until even a small one is refused."""
        with self._afresh():
            return [sum(tensor.numel() for tensor in torch_cnn.take_all()) // MIB]

    def batch(self):
        """The CNN's largest batch."""
        return [search.largest(lambda size: self._fits(train_on, size), 16)]

    def retries(self):
        """How often PyTorch has emptied its cache to ask again."""
        return [torch.cuda.memory_stats()["num_alloc_retries"]]


def main():
    known = {name: step for name, step in vars(Steps).items() if not name.startswith("_")}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:10}{step.__doc__}" for name, step in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("steps", nargs="+")
    steps = Steps()
    for word in parser.parse_args().steps:
        name, *arguments = word.split("=")
        if name not in known:
            parser.error(f"no such step: {name}")
        if figures := known[name](steps, *arguments):
            print(name, *figures, flush=True)


if __name__ == "__main__":
    main()
