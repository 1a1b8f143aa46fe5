"""A DataLoader whose workers start in the way that the argument names, once the card is in use."""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset


def main():
    data = torch.arange(64 * 1024, dtype=torch.float32).reshape(64, 1024)
    on_card = [torch.empty(0, 1024, device="cuda")]
    torch.cuda.synchronize()
    loader = DataLoader(
        TensorDataset(data),
        batch_size=16,
        num_workers=2,
        pin_memory=True,
        multiprocessing_context=sys.argv[1],
    )
    on_card += [batch.cuda(non_blocking=True) for (batch,) in loader]
    print(torch.equal(torch.cat([batch.cpu() for batch in on_card]), data))


if __name__ == "__main__":
    main()
