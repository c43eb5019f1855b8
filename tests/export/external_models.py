"""Small TF1 models that are not birnn runs.

As a script, this saves each of ARCHITECTURES under the given directory and exports it to PyTorch.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))
sys.path.append(str(Path(__file__).resolve().parents[1]))  # for tests/helpers.py

from common.tf1 import tf

import numpy as np
from export_helpers import run_export

rnn_cell = tf.nn.rnn_cell
X = np.random.RandomState(0).randn(2, 3, 4).astype(np.float32)  # [batch, time, features]


def build_dynamic_rnn(cell, x):
    return tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)[0]


def build_static_rnn(cell, x):
    return tf.stack(tf.nn.static_rnn(cell, tf.unstack(x, axis=1), dtype=tf.float32)[0], axis=1)


def build_bidirectional_rnn(forward, backward, x, scope=None):
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(
        forward, backward, x, dtype=tf.float32, scope=scope
    )
    return tf.concat(outputs, 2)


def create_stacked_cell(layer_count, **cell_options):
    return rnn_cell.MultiRNNCell([rnn_cell.LSTMCell(4, **cell_options) for _ in range(layer_count)])


def build_with_dropout(x):
    keep_prob = tf.placeholder_with_default(1.0, [])
    layers = [
        rnn_cell.DropoutWrapper(rnn_cell.BasicLSTMCell(3, 0.0), keep_prob, keep_prob)
        for _ in range(2)
    ]
    return build_dynamic_rnn(rnn_cell.MultiRNNCell(layers), x)


def build_stacked_bidirectional(x):
    for depth in range(2):  # as tf.contrib.rnn.stack_bidirectional_dynamic_rnn does
        with tf.variable_scope(f"stack_bidirectional_rnn/cell_{depth}"):
            forward, backward = rnn_cell.LSTMCell(3), rnn_cell.LSTMCell(3, forget_bias=2.0)
            x = build_bidirectional_rnn(forward, backward, x)
    return x


def build_shared_bidirectional(x):
    cell = rnn_cell.BasicLSTMCell(3)
    return build_bidirectional_rnn(cell, cell, x)


def build_static_bidirectional(x):
    outputs, _, _ = tf.nn.static_bidirectional_rnn(
        create_stacked_cell(2), create_stacked_cell(2), tf.unstack(x, axis=1), dtype=tf.float32
    )
    return tf.stack(outputs, axis=1)


def build_shared_layers_with_dropout(x):
    cell = rnn_cell.DropoutWrapper(
        rnn_cell.LSTMCell(4),
        output_keep_prob=tf.placeholder_with_default(1.0, []),
        variational_recurrent=True,
        dtype=tf.float32,
    )
    return build_dynamic_rnn(rnn_cell.MultiRNNCell([cell] * 3), x)


def build_with_resource_variables(x):
    with tf.variable_scope("model", use_resource=True):
        return build_dynamic_rnn(create_stacked_cell(2), x)


class ZoneoutCell(rnn_cell.LSTMCell):
    def call(self, x, state):
        output, (c, h) = super().call(x, state)
        return output, rnn_cell.LSTMStateTuple(0.9 * c + 0.1 * state.c, 0.9 * h + 0.1 * state.h)


# Each maps inputs to hidden states, and is equivalent to one nn.LSTM.
ARCHITECTURES = {
    "basic": lambda x: build_static_rnn(rnn_cell.BasicLSTMCell(3, forget_bias=0.5), x),
    "custom_name": lambda x: build_dynamic_rnn(rnn_cell.LSTMCell(3, name="memory"), x),
    "flat_state": lambda x: build_dynamic_rnn(rnn_cell.BasicLSTMCell(3, state_is_tuple=False), x),
    "eleven_layers": lambda x: build_dynamic_rnn(create_stacked_cell(11), x),
    "dropout": build_with_dropout,
    "projection": lambda x: build_dynamic_rnn(create_stacked_cell(2, num_proj=2), x),
    "shared_layers": lambda x: build_static_rnn(
        rnn_cell.MultiRNNCell([rnn_cell.LSTMCell(4)] * 3), x
    ),
    "shared_layers_with_dropout": build_shared_layers_with_dropout,
    "stack_per_direction": lambda x: build_bidirectional_rnn(
        create_stacked_cell(2), create_stacked_cell(2, forget_bias=0.0), x
    ),
    "stacked_bidirectional": build_stacked_bidirectional,
    "shared_bidirectional": build_shared_bidirectional,
    "named_bidirectional": lambda x: build_bidirectional_rnn(
        rnn_cell.LSTMCell(3, name="a"), rnn_cell.LSTMCell(3, name="b"), x
    ),
    "static_bidirectional": build_static_bidirectional,
    "resource_variables": build_with_resource_variables,
}


def save_checkpoint(build_rnn, directory, optimizer=None, map_name=str, **saver_options):
    """Save `build_rnn` and a dense head, with random weights, as `directory`/model.ckpt-7.

    `map_name` gives a variable's key in the checkpoint. Returns the outputs of `build_rnn` for X.
    """
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, *X.shape[1:]])
        outputs = build_rnn(x)
        logits = tf.layers.dense(outputs[:, -1], 8, name="head")
        if optimizer:
            with tf.variable_scope("training"):
                optimizer.minimize(tf.reduce_sum(logits), tf.train.create_global_step())
        rng = np.random.RandomState(1)
        initial_values = {
            variable.initializer.inputs[1]: rng.uniform(-1, 1, variable.shape.as_list())
            for variable in tf.trainable_variables()
        }
        session.run(tf.global_variables_initializer(), initial_values)
        variables = {map_name(variable.op.name): variable for variable in tf.global_variables()}
        tf.train.Saver(variables, **saver_options).save(session, str(directory / "model.ckpt"), 7)
        return session.run(outputs, {x: X})


if __name__ == "__main__":
    for name, build_rnn in ARCHITECTURES.items():
        directory = Path(sys.argv[1], name)
        outputs = save_checkpoint(build_rnn, directory, tf.train.AdamOptimizer())
        np.savez(directory / "expected.npz", x=X, outputs=outputs)
        run_export(directory, directory / "torch.npz")
