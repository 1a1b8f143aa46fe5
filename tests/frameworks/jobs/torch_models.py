"""Trains the models that people try first, in full and in mixed precision, with usual optimisers.

With `cached` as its first argument, PyTorch's cache holds the whole card before each step. The
other arguments name models.
"""

import functools
import itertools
import sys

import torch
import torch_cnn
from torch import nn

WORDS, WIDTH, CLASSES = 100, 32, 10
PRECISIONS = (torch.float16, torch.bfloat16, torch.float32)
OPTIMISERS = (torch.optim.AdamW, functools.partial(torch.optim.SGD, momentum=0.9))


class Classifier(nn.Module):
    """Reads a sentence with `encoder`, and judges it by the last position."""

    def __init__(self, encoder, width):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.encoder = encoder
        self.head = nn.Linear(width, CLASSES)

    def forward(self, words):
        encoded = self.encoder(self.embedding(words))
        return self.head((encoded[0] if isinstance(encoded, tuple) else encoded)[-1])


def of_sentences(encoder, width):
    words, labels = torch.randint(WORDS, (20, 8)), torch.randint(CLASSES, (8,))
    return Classifier(encoder, width).cuda(), words.cuda(), labels.cuda()


def cnn():
    training = torch_cnn.Training()
    return training.model, training.images, training.labels


def lstm():
    encoder = nn.LSTM(WIDTH, 64, num_layers=2, dropout=0.1, bidirectional=True, proj_size=16)
    return of_sentences(encoder, 2 * 16)


def gru():
    return of_sentences(nn.GRU(WIDTH, 64), 64)


def transformer():
    return of_sentences(nn.TransformerEncoderLayer(WIDTH, nhead=4, dim_feedforward=64), WIDTH)


def train(make_model, precision, make_optimiser, cached):
    model, inputs, labels = make_model()
    optimiser = make_optimiser(model.parameters(), lr=0.01)
    scaler = torch.amp.GradScaler(enabled=precision == torch.float16)
    for _ in range(torch_cnn.STEPS):
        if cached:
            torch_cnn.fill_cache()
        optimiser.zero_grad()
        with torch.autocast("cuda", precision, enabled=precision != torch.float32):
            outputs = model(inputs)
            loss = nn.functional.cross_entropy(outputs, labels)
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimiser)
        scaler.update()
    assert all(parameter.grad is not None for parameter in model.parameters())
    print(f"{make_model.__name__} trained in {outputs.dtype} by {type(optimiser).__name__}")


def main():
    models = {model.__name__: model for model in (cnn, lstm, gru, transformer)}
    cached = sys.argv[1] == "cached"
    for name, precision, optimiser in itertools.product(
        sys.argv[1 + cached :], PRECISIONS, OPTIMISERS
    ):
        train(models[name], precision, optimiser, cached)
    print("finished")


if __name__ == "__main__":
    main()
