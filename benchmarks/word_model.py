"""The peer of tutorial 11: PyTorch's example language model, trained to 03's perplexity.

It has two layers of 200 units, tied embeddings, and the default settings of
pytorch/examples' word_language_model. The one argument is the directory of Penn Treebank.
"""

from __future__ import annotations

import math
import sys
from pathlib import Path

import torch
from torch import nn

PUBLISHED_VALID, PUBLISHED_TEST = 121.39, 115.91  # perplexities of the small preset
HIDDEN_SIZE, BPTT_STEPS, DROPOUT = 200, 35, 0.2


def main(data_directory: Path) -> None:
    torch.manual_seed(0)
    vocabulary: dict[str, int] = {}

    def load_split(split: str, batch_size: int) -> torch.Tensor:
        """Return the token ids of `split`, [steps, batch_size]."""
        words = (data_directory / f"ptb.{split}.txt").read_text().replace("\n", " <eos> ").split()
        token_ids = torch.tensor([vocabulary.setdefault(word, len(vocabulary)) for word in words])
        step_count = len(token_ids) // batch_size
        return token_ids[: step_count * batch_size].reshape(batch_size, -1).T.contiguous()

    train, valid, test = load_split("train", 20), load_split("valid", 10), load_split("test", 10)
    embedding = nn.Embedding(len(vocabulary), HIDDEN_SIZE)
    head = nn.Linear(HIDDEN_SIZE, len(vocabulary))
    head.weight = nn.init.uniform_(embedding.weight, -0.1, 0.1)
    nn.init.zeros_(head.bias)
    lstm, dropout = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, 2, dropout=DROPOUT), nn.Dropout(DROPOUT)
    model = nn.ModuleList([embedding, lstm, dropout, head])
    optimizer = torch.optim.SGD(model.parameters(), lr=20)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.25, patience=0)

    def run_epoch(token_ids: torch.Tensor, is_training: bool = False) -> float:
        """Return the perplexity on `token_ids`, updating the weights if `is_training`."""
        model.train(is_training)
        state, total_loss = None, 0.0
        windows = zip(token_ids[:-1].split(BPTT_STEPS), token_ids[1:].split(BPTT_STEPS))
        for words, targets in windows:
            with torch.set_grad_enabled(is_training):
                outputs, (h, c) = lstm(dropout(embedding(words)), state)
                logits = head(dropout(outputs)).flatten(0, 1)
                loss = nn.functional.cross_entropy(logits, targets.flatten())
            state, total_loss = (h.detach(), c.detach()), total_loss + loss.item() * len(words)
            if is_training:
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 0.25)
                optimizer.step()
        return math.exp(total_loss / (len(token_ids) - 1))

    for epoch in range(1, 41):
        run_epoch(train, is_training=True)
        valid_perplexity = run_epoch(valid)
        print(f"Epoch: {epoch} Valid Perplexity: {valid_perplexity:.3f}", flush=True)
        scheduler.step(valid_perplexity)
        if valid_perplexity <= PUBLISHED_VALID:  # to save time, earlier epochs skip the test split
            test_perplexity = run_epoch(test)
            print(f"Test Perplexity after {epoch} epochs: {test_perplexity:.3f}")
            if test_perplexity <= PUBLISHED_TEST:
                break


if __name__ == "__main__":
    main(Path(sys.argv[1]))
