"""A torchrun worker. All take what they can of card 0 at once, and train while they keep it.

They wait in between for a line on stdin, or its end.
"""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed
import torch_cnn


def main():
    rank, workers = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = torch.distributed.FileStore("barrier", workers)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=workers)

    training = torch_cnn.Training()
    room = torch_cnn.room_for_a_step()
    torch.distributed.barrier()
    kept = torch_cnn.take_all()
    torch.distributed.barrier()
    if rank == 0:
        print("filled", flush=True)
        sys.stdin.readline()
    torch.distributed.barrier()
    del room
    training.run()
    torch.distributed.barrier()

    seen = {
        "pid": os.getpid(),
        "total": torch.cuda.get_device_properties(0).total_memory,
        "kept": sum(tensor.numel() for tensor in kept),
    }
    Path(f"worker-{rank}.json").write_text(json.dumps(seen))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
