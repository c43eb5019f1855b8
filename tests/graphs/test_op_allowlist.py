"""The op allowlist, against what TensorFlow's own op definitions declare."""

from contextlib import suppress

from common.graphs.op_allowlist import ALLOWED_OPS, RANDOM_OPS, is_pure
from common.tf1 import tf

import pytest


@pytest.fixture(scope="module")
def op_defs():
    """The definitions of the allowed ops that this version of TensorFlow has."""
    graph, definitions = tf.Graph(), []
    for op in sorted(ALLOWED_OPS):
        with suppress(tf.errors.NotFoundError):
            definitions.append(graph._get_op_def(op))
    assert len(definitions) > 0.9 * len(ALLOWED_OPS)
    return definitions


def test_allowed_ops_keep_no_state_beyond_tensor_arrays_and_random_seeds(op_defs):
    stateful_ops = {op.name for op in op_defs if op.is_stateful and "TensorArray" not in op.name}
    assert stateful_ops - RANDOM_OPS <= {"Assert", "CheckNumerics", "DeepCopy"}


def test_allowed_ops_take_no_path_and_call_no_function(op_defs):
    for op in op_defs:
        if "TensorArray" not in op.name:  # an old handle is a string
            assert tf.string not in [argument.type for argument in op.input_arg if argument.type]
        assert not [attribute for attribute in op.attr if "func" in attribute.type]
    # These are stateless, and name a Python function or a file in a string attribute.
    assert not ALLOWED_OPS & {"PyFuncStateless", "ImmutableConst"}


def test_is_pure_accepts_assertion_but_not_string_input(graph):
    tf.assert_positive(tf.placeholder(tf.float32), message="x")
    assert all(map(is_pure, graph.as_graph_def().node))
    assert not is_pure(tf.placeholder(tf.string).op.node_def)
