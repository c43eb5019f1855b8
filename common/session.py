"""Session configurations whose thread pools match the CPUs available to the process."""

from .runtime.machine import get_cpu_count
from .tf1 import tf

_RUN_ON_CALLING_THREAD = -1


def session_config(threads: int = 0, split_ops: bool = True) -> tf.ConfigProto:
    """Return the thread counts for a tf.Session. TensorFlow's default ignores container limits.

    Args:
        threads: The size of each thread pool. 0 selects the number of available CPUs.
        split_ops: Whether one op may use several threads. False is faster if all ops are small.
    """
    threads = threads or get_cpu_count()
    return tf.ConfigProto(
        intra_op_parallelism_threads=threads if split_ops else 1,
        inter_op_parallelism_threads=threads,
        use_per_session_threads=True,
    )


def tiny_graph_config(threads: int = 0) -> tf.ConfigProto:
    """Return a configuration that schedules ops on the calling thread, with `threads` per op.

    It suits a graph that runs in less time than a thread takes to wake up.
    """
    return tf.ConfigProto(
        intra_op_parallelism_threads=threads or get_cpu_count(),
        inter_op_parallelism_threads=_RUN_ON_CALLING_THREAD,
    )
