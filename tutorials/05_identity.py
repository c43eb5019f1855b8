"""Why y = x does nothing in a graph, and what tf.identity adds (post 3, function 5).

    python tutorials/05_identity.py

A control dependency applies to the ops that are created inside its block. `y = x` creates none:
it only binds a second name to a Python object. `y = tf.identity(x)` creates an op that outputs x,
and the control dependency is attached to that op.

The post's example is missing from the page. This is the one that its words describe.
"""

import sys
from pathlib import Path
from typing import List, Optional

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common.options import CommonOptions
from common.runs.run import Run
from common.tf1 import tf


class Options(CommonOptions):
    pass


def show_counter(with_identity: bool) -> None:
    tf.reset_default_graph()
    graph = tf.get_default_graph()
    x = tf.Variable(0.0, name="x")
    x_plus_1 = tf.assign_add(x, 1, name="x_plus_1")

    op_count = len(graph.get_operations())
    with tf.control_dependencies([x_plus_1]):
        y = tf.identity(x) if with_identity else x
    new_ops = graph.get_operations()[op_count:]

    label = "y = tf.identity(x)" if with_identity else "y = x"
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        print(f"{label}, five runs:", *(int(sess.run(y)) for _ in range(5)))
    print(f"{label}, nodes added: {[op.type for op in new_ops]}")
    print(f"{label}, waits for: {[op.name for op in y.op.control_inputs]}")


def show_naming() -> None:
    """tf.identity also names a tensor, so that a saved graph can be run without its source code."""
    tf.reset_default_graph()
    x = tf.placeholder(tf.float32, [], name="x")
    result = 2 * x + 1
    print(f"TensorFlow's name for 2 * x + 1: {result.name}")
    print(f"after tf.identity: {tf.identity(result, name='answer').name}")

    graph_def = tf.get_default_graph().as_graph_def()
    tf.reset_default_graph()
    tf.import_graph_def(graph_def, name="")
    with tf.Session() as sess:
        print(f"fetched by name from a copy of the graph: {sess.run('answer:0', {'x:0': 20})}")


def main(argv: Optional[List[str]] = None) -> None:
    with Run(Options.parse(argv)):
        show_counter(with_identity=False)
        show_counter(with_identity=True)
        show_naming()


if __name__ == "__main__":
    main()
