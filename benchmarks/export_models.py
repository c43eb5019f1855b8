"""Write the checkpoints that exports.py converts. Their weights are random: only speed matters."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.tf1 import tf


def build_large_embedding() -> tf.Tensor:
    """A tagger with 250,000 word vectors of size 300: 300 MB."""
    ids = tf.placeholder(tf.int32, [None, None], "x")
    embedded = tf.nn.embedding_lookup(tf.get_variable("embedding", [250_000, 300]), ids)
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(128), embedded, dtype=tf.float32)[0]


def build_unrolled_lstm() -> tf.Tensor:
    """An LSTM of 256 units, unrolled for 300 steps."""
    steps = tf.unstack(tf.placeholder(tf.float32, [None, 300, 3], "x"), axis=1)
    outputs, _ = tf.nn.static_rnn(tf.nn.rnn_cell.LSTMCell(256), steps, dtype=tf.float32)
    return tf.stack(outputs, axis=1)


def main(directory: Path) -> None:
    for name, build_outputs in (
        ("embedding", build_large_embedding),
        ("unrolled", build_unrolled_lstm),
    ):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.identity(tf.layers.dense(build_outputs(), 10), "y")
            session.run(tf.global_variables_initializer())
            (directory / name).mkdir(parents=True)
            tf.train.Saver().save(session, str(directory / name / "model"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
