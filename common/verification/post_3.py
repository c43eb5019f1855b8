"""The probes that post_3.toml refers to. probes.py describes their signature."""

from __future__ import annotations

import numpy as np

from ..demonstrations import agree
from ..tasks import seq2seq
from ..tf1 import tf
from .probes import open_trained_session
from .tutorial_runs import TutorialRun


def describe_multi_rnn_cell_type(_run: TutorialRun) -> str:
    stack = tf.contrib.rnn.MultiRNNCell([tf.contrib.rnn.LSTMCell(2), tf.contrib.rnn.LSTMCell(2)])
    return "a cell" if isinstance(stack, tf.contrib.rnn.RNNCell) else type(stack).__name__


def count_distinct_embeddings(_run: TutorialRun) -> int:
    """Embed 40 tokens from a vocabulary of 3, and count the distinct vectors."""
    with tf.Graph().as_default(), tf.Session() as session:
        ids = tf.constant(np.arange(40).reshape(2, 20) % 3)
        embedded = tf.contrib.layers.embed_sequence(ids, 3, 8)
        session.run(tf.global_variables_initializer())
        return len(np.unique(session.run(embedded).reshape(40, 8), axis=0))


def count_leaked_words(_run: TutorialRun) -> int:
    """Count the validation and test words that also occur in the training split."""
    dataset = seq2seq.load(seq2seq.PairOptions())
    return len({source for source, _ in dataset.train} & {*dataset.valid, *dataset.test})


def sum_attention_weights(run: TutorialRun) -> list[float]:
    """Return the total weight on the padding and on the tokens, averaged over 3 decoder steps."""
    feed = {"source:0": [[9, 10, 11, 0, 0]], "source_lengths:0": [3], "target:0": [[5, 6, 2]]}
    with open_trained_session(run, ["attention"]) as session:
        weights = session.run("attention:0", feed)[0].mean(axis=0)
    return [float(weights[3:].sum()), float(weights[:3].sum())]


def is_loss_affected_by_padding(run: TutorialRun) -> bool:
    def compute_loss(padding: list[int]) -> float:
        feed = {
            "source:0": [[9, 10, 11, *padding]],
            "source_lengths:0": [3],
            "target:0": [[5, 6, 2, *padding]],
            "target_lengths:0": [3],
        }
        return float(session.run("cost:0", feed))

    with open_trained_session(run, ["cost"]) as session:
        unpadded_loss = compute_loss([])
        return not all(agree(compute_loss(padding), unpadded_loss) for padding in ([0, 0], [12, 7]))
