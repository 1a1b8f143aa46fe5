"""Makes a tensor of MIB, or trains with cuDNN's benchmarking on or off, after a line on stdin."""

import sys

import torch

layer = torch.nn.Conv2d(3, 8, 3).cuda()
layer(torch.ones(1, 3, 8, 8, device="cuda"))
torch.cuda.empty_cache()
print("ready", flush=True)
sys.stdin.readline()
if sys.argv[1].isdigit():
    torch.empty(int(sys.argv[1]) << 20, dtype=torch.uint8, device="cuda")
else:
    torch.backends.cudnn.benchmark = sys.argv[1] == "benchmark"
    try:
        layer(torch.ones(1, 3, 32, 32, device="cuda"))
    except RuntimeError:  # the simulator's cuDNN has no algorithm with a smaller workspace
        print("refused")
print("finished")
