"""What training scripts commonly do besides training. The argument is a capture mode."""

import sys

import torch
import torch_cnn
from torch.utils.data import DataLoader, TensorDataset


def load_in_forked_workers():
    """The copies are real even on the simulator, so the bytes can be checked."""
    data = torch.arange(64 * 1024, dtype=torch.float32).reshape(64, 1024)
    loader = DataLoader(TensorDataset(data), batch_size=16, num_workers=2, pin_memory=True)
    on_card = [batch.cuda(non_blocking=True) for (batch,) in loader]
    assert torch.equal(torch.cat([batch.cpu() for batch in on_card]), data)


def replay_a_graph(training):
    """The capture has a pool of its own, so PyTorch allocates during it."""
    stream = torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        with torch.cuda.stream(stream):
            training.model(training.images)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode=sys.argv[1]):
            training.model(training.images)
    for _ in range(3):
        graph.replay()
    torch.cuda.synchronize()


def main():
    torch.backends.cudnn.benchmark = True
    training = torch_cnn.Training()
    free, total = torch.cuda.mem_get_info()
    assert free >= 0.9 * total  # vLLM will not start otherwise
    training.run()
    load_in_forked_workers()
    replay_a_graph(training)
    print("finished")


if __name__ == "__main__":
    main()
