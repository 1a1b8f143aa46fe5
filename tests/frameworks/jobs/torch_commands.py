"""Obeys lines on stdin, so that a test can look at the card in between.

take MIB   makes a tensor
drop       drops every tensor, and calls torch.cuda.empty_cache()
"""

import sys

import torch

tensors = []
for line in sys.stdin:
    if line.startswith("take"):
        size = int(line.split()[1]) << 20
        tensors.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
    else:
        tensors.clear()
        torch.cuda.empty_cache()
    print("done", flush=True)
