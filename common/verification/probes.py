"""Helpers and probes that the posts share.

A probe measures what no transcript shows, usually on a run's saved graph. It takes the run, then
the extra arguments that its claim lists, and returns the value to compare with `expected`.
"""

from __future__ import annotations

from operator import attrgetter
from typing import Any, Sequence

import numpy as np

from ..demonstrations import outcome
from ..runs.trained_model import TrainedModel
from ..tf1 import tf
from .tutorial_runs import TutorialRun


def get_variables(session: tf.Session, substring: str = "") -> list[Any]:
    """Return the trainable variables whose names contain `substring`, in creation order."""
    variables = session.graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)
    return [variable for variable in variables if substring in variable.name]


def open_trained_session(run: TutorialRun, op_names: Sequence[str] = ()) -> tf.Session:
    """Open the graph of `run`, or only the subgraph of `op_names`, with its trained weights."""
    return TrainedModel(run.directory).open_session(op_names)


def open_initial_session(run: TutorialRun) -> tf.Session:
    """Open the graph of `run` with the run's initial weights, which the graph's seeds reproduce."""
    session = open_trained_session(run)
    with session.graph.as_default():
        session.run(tf.global_variables_initializer())
    return session


def open_fixed_weight_session(run: TutorialRun) -> tf.Session:
    """Open the untrained graph of `run` with weights from NumPy, the same on every runtime."""
    session = open_initial_session(run)
    random = np.random.RandomState(0)
    for variable in get_variables(session):
        variable.load(random.uniform(-0.1, 0.1, variable.shape.as_list()), session)
    return session


def get_ancestor_ops(session: tf.Session, op_name: str) -> list[tf.Operation]:
    """Return the op `op_name` and all ops that it depends on, in creation order."""
    nodes = tf.graph_util.extract_sub_graph(session.graph_def, [op_name]).node
    names = {node.name for node in nodes}
    return [op for op in session.graph.get_operations() if op.name in names]


def compute_weight_update(session: tf.Session, train_op: str, feed: dict[str, Any]) -> np.ndarray:
    """Run `train_op` once, and return the change in all trainable variables as a flat vector."""
    before = session.run(get_variables(session))
    session.run(train_op, feed)
    after = session.run(get_variables(session))
    return np.concatenate([(new - old).ravel() for old, new in zip(before, after)])


def format_variable_shapes(run: TutorialRun) -> str:
    """Return the shapes of the trainable variables of `run`, such as "512x10 10"."""
    with open_trained_session(run) as session:
        shapes = [variable.shape.as_list() for variable in get_variables(session)]
    return " ".join("x".join(str(size) for size in shape) for shape in shapes)


def count_existing_tf_names(_run: TutorialRun, *names: str) -> int:
    """Count the dotted `names`, such as "contrib.rnn.LSTMCell", that exist under `tf`."""
    return sum(outcome(attrgetter(name), tf) == "runs" for name in names)


def execute_snippet(_run: TutorialRun, source: str) -> str:
    """Execute `source`, a snippet of a post, and return its exception's name or "runs"."""
    try:
        exec(source, {})
    except (SyntaxError, NameError) as error:
        return type(error).__name__
    return "runs"
