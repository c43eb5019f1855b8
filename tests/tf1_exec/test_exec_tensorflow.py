"""birnn exec on modules that import TensorFlow. One process runs them all: the import is slow."""

import gzip
import json
import random
import struct
from textwrap import dedent
from types import SimpleNamespace

from common.datasets.download import fetch_dataset
from common.datasets.registry import MNIST
from common.runtime import TF1, get_installed_runtime
from helpers import run_birnn

import numpy as np
import pytest

SEED = 3
# Each module stores its output in `result`. An annotation keeps a module from being translated.
MODULES = {
    "seeding": """
        import random, numpy as np, tensorflow as tf
        result: list = [random.random(), np.random.rand(), tf.get_default_graph().seed]
        result.append(tf.Graph().seed)
    """,
    "shared_cells": """
        import tensorflow as tf
        rnn = tf.nn.rnn_cell
        cell = rnn.BasicLSTMCell(4)
        rnn.MultiRNNCell([cell, rnn.BasicLSTMCell(4)])
        for _ in range(2):
            stack = rnn.MultiRNNCell([cell] * 2)
        rnn.MultiRNNCell(cells=[rnn.DropoutWrapper(cell) for _ in range(2)])
        tf.nn.dynamic_rnn(stack, tf.zeros([1, 2, 4]), dtype=tf.float32)
        result: int = len(tf.trainable_variables())
        tf.nn.bidirectional_dynamic_rnn(cell, cell, tf.zeros([1, 2, 4]), dtype=tf.float32)
        with tf.Session():
            tf.train.start_queue_runners()
    """,
    "classic_division": """
        import numpy as np, tensorflow as tf
        counts = np.array([7, -7])
        counts /= 2
        x = tf.zeros([6, 1])
        halves = tf.Session().run([tf.constant(7) / 2, 7 / tf.constant(2.0)])
        result = "%s %s %s %s" % (
            counts.tolist(), (np.array([7.0]) / 2).tolist(), halves, x.shape[0] / 4)
        print "a print statement makes this Python 2"
    """,
    "mnist_sources": """
        import gzip, socket
        socket.socket.connect = socket.getaddrinfo = None
        from six.moves import urllib
        from tensorflow.examples.tutorials.mnist import input_data

        def count_examples(directory, **options):
            splits = input_data.read_data_sets(directory, validation_size=1, **options)
            return splits.test.num_examples

        result: dict = {name: count_examples(name) for name in ("absent", "gzip", "plain")}
        result["source_url"] = count_examples("fashion", source_url="file:publisher/")
        # A program's own copy of input_data.py downloads like this.
        name = "t10k-labels-idx1-ubyte.gz"
        urllib.request.urlretrieve("http://yann.lecun.com/exdb/mnist/" + name, name)
        result["urllib"] = len(gzip.open(name).read()) - 8
    """,
    "mnist_batches": """
        import numpy as np, tensorflow as tf
        from tensorflow.examples.tutorials.mnist import input_data
        from _birnn.tf1_exec import compat_mnist

        def load_arrays(loader, **options):
            splits = loader.read_data_sets("random", validation_size=20, **options)
            arrays = [splits.validation.labels, splits.test.images, splits.test.labels]
            for size, shuffle in [(100, True)] * 4 + [(128, True)] * 5 + [(128, False)] * 3:
                arrays += splits.train.next_batch(size, shuffle=shuffle)
                arrays.append(np.array(splits.train.epochs_completed))
            return [(array.dtype, array.shape, array.tobytes()) for array in arrays]

        result: list = [
            load_arrays(input_data, **options) == load_arrays(compat_mnist, **options)
            for options in (dict(one_hot=True), dict(reshape=False, dtype=tf.uint8, seed=9))
        ]
    """,
}


def write_idx_files(directory, example_count, is_compressed=True):
    """Write the four files of an MNIST-like dataset with random pixels and labels."""
    directory.mkdir()
    rng = np.random.RandomState(0)
    for split in ("train", "t10k"):
        images = rng.randint(256, size=[example_count, 28, 28], dtype=np.uint8)
        labels = rng.randint(10, size=example_count, dtype=np.uint8)
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            content, path = header + array.tobytes(), directory / f"{split}-{name}-ubyte"
            if is_compressed:
                content, path = gzip.compress(content), path.with_suffix(".gz")
            path.write_bytes(content)


@pytest.fixture(scope="module")
def program_run(tmp_path_factory):
    """The run's `directory`, its `stderr`, and `results`: each module's `result`, by name."""
    fetch_dataset(MNIST)  # or a first run would log the download
    directory = tmp_path_factory.mktemp("exec")
    write_idx_files(directory / "gzip", 3)
    write_idx_files(directory / "plain", 4, is_compressed=False)
    write_idx_files(directory / "publisher", 5)
    write_idx_files(directory / "random", 320)
    for name, source in MODULES.items():
        (directory / f"{name}.py").write_text(dedent(source).lstrip("\n"))
    (directory / "main.py").write_text(
        f"import json, {', '.join(MODULES)}\n"
        f"print(json.dumps({{name: globals()[name].result for name in {list(MODULES)}}}))"
    )
    result = run_birnn("exec", "--seed", SEED, "main.py", cwd=directory)
    results = json.loads(result.stdout.splitlines()[-1])
    return SimpleNamespace(directory=directory, stderr=result.stderr, results=results)


def test_seed_option_seeds_python_numpy_and_graphs(program_run):
    expected = [random.Random(SEED).random(), np.random.RandomState(SEED).rand(), SEED, SEED]
    assert program_run.results["seeding"] == expected


def test_shared_cell_warnings_are_the_only_stderr(program_run):
    assert program_run.results["shared_cells"] == 2  # one kernel and one bias for both layers
    lines = program_run.stderr.splitlines()
    stack_warning, stack_edit, wrapper_warning, _, bidirectional_warning, _ = lines
    assert "shared_cells.py, line 6:" in stack_warning
    assert "[make_cell() for _ in range(n)]" in stack_edit
    assert "shared_cells.py, line 7:" in wrapper_warning
    assert "shared_cells.py, line 10:" in bidirectional_warning


def test_classic_division_of_arrays_and_tensors(program_run):
    assert program_run.results["classic_division"] == "[3, -4] [3.5] [3, 3.5] 1"


def test_mnist_cache_yields_to_local_files_and_other_urls(program_run):
    expected = {"absent": 10000, "gzip": 3, "plain": 4, "source_url": 5, "urllib": 10000}
    assert program_run.results["mnist_sources"] == expected
    assert not (program_run.directory / "absent").exists()


@pytest.mark.skipif(get_installed_runtime() != TF1, reason="needs TensorFlow 1.15's loader")
def test_compat_mnist_batches_match_tensorflow_1(program_run):
    assert program_run.results["mnist_batches"] == [True, True]
