"""Takes memory on known lines of a small training step, and waits with most of it cached."""

import sys

import torch
from torch import nn


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Linear(8192, 8192, device="cuda")  # weights
        self.head = nn.Linear(8192, 1024, device="cuda")

    def forward(self, batch):
        hidden = self.table(batch)
        wide = hidden.repeat(2, 1)
        return self.head(wide[: len(batch)])


def train(network, optimiser):
    batch = torch.empty(256, 8192, device="cuda")
    network(batch).sum().backward()
    optimiser.step()  # optimiser


network = Network()
optimiser = torch.optim.Adam(network.parameters())
train(network, optimiser)
cuda = torch.cuda
print("figures", cuda.memory_allocated(), cuda.memory_reserved(), cuda.max_memory_allocated())
print("waiting", flush=True)
sys.stdin.readline()
