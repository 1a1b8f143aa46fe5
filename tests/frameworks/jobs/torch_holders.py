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
        wide = hidden.repeat(6, 1)  # activations
        return self.head(wide[: len(batch)])


def train(network, optimiser):
    batch = torch.empty(4096, 8192, device="cuda")
    network(batch).sum().backward()
    torch.cuda.empty_cache()
    optimiser.step()  # optimiser


network = Network()
optimiser = torch.optim.Adam(network.parameters())
train(network, optimiser)
cuda = torch.cuda
print("figures", cuda.memory_allocated(), cuda.memory_reserved(), cuda.max_memory_allocated())
print("waiting", flush=True)
sys.stdin.readline()
