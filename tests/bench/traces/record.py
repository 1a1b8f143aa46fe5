"""Records what PyTorch asks its allocator for while it trains ResNet-18, as the traces here.

    record.py DIRECTORY

It needs a CUDA build of PyTorch. These were recorded on the simulator, after `make pytorch`:

    tests/frameworks/simulated python tests/bench/traces/record.py tests/bench/traces
"""

import gc
import gzip
import itertools
import random
import sys
from pathlib import Path

import torch
from torch import nn

BATCH = 32
CLASSES = 1000
FIXED_SIDE = 224
# As in multi-scale training, but with any height and width, so that hardly a shape comes twice.
VARYING_SIDES = (160, 320)
STEPS = 40


def convolution(inputs, outputs, kernel, stride):
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3, 1)
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return (self.second(self.first(x).relu_()) + self.shortcut(x)).relu_()


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(
        convolution(3, widths[0], 7, 2),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        *map(Residual, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(widths[-1], CLASSES),
    )


def train(model, optimiser, height, width):
    images = torch.empty(BATCH, 3, height, width, device="cuda")
    labels = torch.zeros(BATCH, dtype=torch.long, device="cuda")
    nn.functional.cross_entropy(model(images), labels).backward()
    optimiser.step()
    optimiser.zero_grad()


def record(path, shapes):
    """Writes a whole run, from making the model to dropping it, with a step for each shape."""
    torch.cuda.memory._record_memory_history(context=None, clear_history=True)
    model = resnet18().cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for shape in shapes:
        train(model, optimiser, *shape)
    del model, optimiser
    gc.collect()
    events = torch.cuda.memory._snapshot()["device_traces"][0]
    torch.cuda.memory._record_memory_history(None)

    rows, live, clock = [], {}, itertools.count()
    for event in events:
        if event["action"] == "alloc":
            live[event["addr"]] = next(clock)
        elif event["action"] == "free_completed" and event["addr"] in live:
            rows.append((live.pop(event["addr"]), next(clock), event["size"]))
    lines = [f"{i},{lower},{upper},{size}\n" for i, (lower, upper, size) in enumerate(sorted(rows))]
    path.write_bytes(gzip.compress("".join(["id,lower,upper,size\n", *lines]).encode(), mtime=0))


def main(directory):
    side = random.Random(0).randint
    varying = [(side(*VARYING_SIDES), side(*VARYING_SIDES)) for _ in range(STEPS)]
    record(Path(directory) / "cnn-fixed.csv.gz", [(FIXED_SIDE, FIXED_SIDE)] * STEPS)
    record(Path(directory) / "cnn-varying.csv.gz", varying)


if __name__ == "__main__":
    main(*sys.argv[1:])
