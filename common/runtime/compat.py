"""The TensorFlow 1 API on 2.15: compat.v1, and the subset of tf.contrib that it can provide."""

from types import ModuleType
from typing import Any

# In 1.15, tf.contrib.rnn re-exports these same classes and functions.
_CELL_NAMES = """RNNCell BasicRNNCell BasicLSTMCell GRUCell LSTMCell LSTMStateTuple MultiRNNCell
    DropoutWrapper ResidualWrapper DeviceWrapper""".split()
_STATIC_RNN_NAMES = ["static_rnn", "static_bidirectional_rnn", "static_state_saving_rnn"]


def create_module(name: str, **members: Any) -> ModuleType:
    """Return a stub package tensorflow.`name` with the attributes `members`.

    Unlike a namespace object, a module includes its name in an AttributeError.
    """
    module = ModuleType(f"tensorflow.{name}")
    vars(module).update(members, __path__=[])
    return module


def enable_v1_api(tensorflow: Any) -> Any:
    """Disable TF2 behaviour, and return `tensorflow.compat.v1` with a `contrib` stub."""
    tf = tensorflow.compat.v1
    tf.disable_v2_behavior()

    def embed_sequence(ids: Any, vocab_size: int, embed_dim: int) -> Any:
        with tf.variable_scope(None, "EmbedSequence"):
            embeddings = tf.get_variable("embeddings", [vocab_size, embed_dim])
            return tf.nn.embedding_lookup(embeddings, ids)

    cells = {name: getattr(tf.nn.rnn_cell, name) for name in _CELL_NAMES}
    static_rnns = {name: getattr(tf.nn, name) for name in _STATIC_RNN_NAMES}
    rnn = create_module("contrib.rnn", **cells, **static_rnns)
    layers = create_module("contrib.layers", embed_sequence=embed_sequence)
    tf.contrib = create_module("contrib", rnn=rnn, layers=layers)
    return tf
