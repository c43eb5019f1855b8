"""Configuring TensorFlow for a program: log filters, seeds, and the import paths of 1.15."""

from __future__ import annotations

import logging
import sys
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any, Callable

from ..runtime import COMPAT, get_installed_runtime
from ..runtime.compat import create_module
from ..tf1 import tf
from .migration_warnings import patch_multi_rnn_cell, wrap_bidirectional_rnn
from .mnist import CONTRIB_MODULE_SUFFIX

_SUPPRESSED_WARNINGS = (
    "when no queue runners were defined",  # harmless, and post 1 triggers it
    "are the same object and will share weights",  # replaced by migration_warnings.py
)


def _seed_every_graph(seed: int) -> None:
    original_init = tf.Graph.__init__

    def init_and_seed(self: Any) -> None:
        original_init(self)
        self.seed = seed

    tf.Graph.__init__ = init_and_seed
    tf.set_random_seed(seed)


def _register_modules(*modules: ModuleType) -> None:
    sys.modules.update({module.__name__: module for module in modules})


def _register_input_data(loader_name: str) -> None:
    """Provide tensorflow.examples.tutorials.mnist.input_data, which delegates to `loader_name`.

    TensorFlow 2 lacks this module, and so does 1.15 on Windows.
    """

    def read_data_sets(*arguments: Any, **keywords: Any) -> Any:
        return import_module(loader_name, __package__).read_data_sets(*arguments, **keywords)

    input_data = create_module("examples.tutorials.mnist.input_data", read_data_sets=read_data_sets)
    mnist = create_module("examples.tutorials.mnist", input_data=input_data)
    tutorials = create_module("examples.tutorials", mnist=mnist)
    tf.examples = create_module("examples", tutorials=tutorials)
    _register_modules(tf.examples, tutorials, mnist, input_data)


def _require_keyword_arguments(loss: Callable[..., Any]) -> Callable[..., Any]:
    """Reject positional arguments, as 1.15 does. 2.15 would swap 0.x's (logits, labels)."""

    @wraps(loss)
    def check_and_call(*arguments: Any, **keywords: Any) -> Any:
        if arguments:
            raise ValueError(f"Call `{loss.__name__}` with named arguments.")
        return loss(**keywords)

    return check_and_call


def _set_up_compat() -> None:
    _register_modules(tf.contrib, tf.contrib.rnn, tf.contrib.layers)
    tf.python = sys.modules["tensorflow.python"]  # `import tensorflow.python.x as y` looks here
    for prefix in ("softmax", "sparse_softmax", "sigmoid"):
        name = f"{prefix}_cross_entropy_with_logits"
        setattr(tf.nn, name, _require_keyword_arguments(getattr(tf.nn, name)))


def _should_log(record: logging.LogRecord) -> bool:
    return not any(text in str(record.msg) for text in _SUPPRESSED_WARNINGS)


def _patch_bidirectional_rnns(is_compat: bool) -> None:
    # On tf1, tf.contrib.rnn is loaded lazily, and then imports its functions from the first module.
    modules = [import_module("tensorflow.python.ops.rnn"), tf.nn]
    if is_compat:
        modules.append(tf.contrib.rnn)
    for name in ("bidirectional_dynamic_rnn", "static_bidirectional_rnn"):
        wrapped = wrap_bidirectional_rnn(getattr(tf.nn, name))
        for module in modules:
            if hasattr(module, name):
                setattr(module, name, wrapped)


def set_up_tensorflow(seed: int | None) -> None:
    """Patch the imported TensorFlow. Unless `seed` is None, it is the seed of every graph."""
    logging.getLogger("tensorflow").addFilter(_should_log)
    is_compat = get_installed_runtime() == COMPAT
    if is_compat:
        _set_up_compat()
    _register_input_data(".compat_mnist" if is_compat else f"tensorflow{CONTRIB_MODULE_SUFFIX}")
    if seed is not None:
        _seed_every_graph(seed)
    patch_multi_rnn_cell(tf.nn.rnn_cell.MultiRNNCell)
    _patch_bidirectional_rnns(is_compat)
