"""Time one update of the models of tutorials 01 and 03 in PyTorch. Prints seconds as JSON."""

import json

import torch
from timing import time_function
from torch import nn


def time_mnist() -> float:
    forward, backward, head = nn.LSTM(28, 256), nn.LSTM(28, 256), nn.Linear(512, 10)
    optimizer = torch.optim.Adam(nn.ModuleList([forward, backward, head]).parameters(), lr=0.01)
    x, y = torch.rand(28, 128, 28), torch.randint(10, [128])

    def run_update() -> None:
        optimizer.zero_grad()
        # One step of the backward LSTM: TensorFlow prunes the 27 that outputs[-1] does not need.
        last_output = torch.cat([forward(x)[0][-1], backward(x[-1:])[0][0]], dim=1)
        nn.functional.cross_entropy(head(last_output), y).backward()
        optimizer.step()

    return time_function(run_update)


def time_ptb() -> float:
    embedding, lstm, head = nn.Embedding(10_000, 200), nn.LSTM(200, 200, 2), nn.Linear(200, 10_000)
    weights = list(nn.ModuleList([embedding, lstm, head]).parameters())
    optimizer = torch.optim.SGD(weights, lr=1.0)
    words, targets = torch.randint(10_000, [2, 20, 20])

    def run_update() -> None:
        optimizer.zero_grad()
        logits = head(lstm(embedding(words))[0]).flatten(0, 1)
        (20 * nn.functional.cross_entropy(logits, targets.flatten())).backward()
        nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()

    return time_function(run_update)


if __name__ == "__main__":
    print(json.dumps({"01 update: PyTorch": time_mnist(), "03 update: PyTorch": time_ptb()}))
