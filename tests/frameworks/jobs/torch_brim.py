"""Trains on a card that it has filled, and counts what goes back to the driver once it is warm.

It waits at the end for a line on stdin, or its end.
"""

import sys
import time

import torch
import torch_cnn

STEPS = 100
# Seconds that a step waits for its data, so that the run outlasts any periodic work beside it.
LOADING = 0.05


def main():
    training = torch_cnn.Training()
    training.step()
    room = torch_cnn.room_for_a_step()
    idle = torch_cnn.tensor(256 * torch_cnn.MIB)  # Emptying the cache at any time would free it.
    kept = torch_cnn.take_all()
    del room, idle
    training.step()

    warm = torch.cuda.memory_stats()
    for _ in range(STEPS):
        time.sleep(LOADING)
        training.step()
    now = torch.cuda.memory_stats()
    for name in ("num_device_free", "num_alloc_retries"):
        print(name, now[name] - warm[name])
    print("cached", (torch.cuda.memory_reserved() - torch.cuda.memory_allocated()) // torch_cnn.MIB)
    print("trained", flush=True)
    sys.stdin.readline()
    del kept


if __name__ == "__main__":
    main()
