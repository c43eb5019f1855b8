"""The seeds and thread counts of birnn exec, compared across TensorFlow processes."""

import json
import os
import sys

from helpers import run_birnn

import pytest

PROGRAM = """
import json, os, random, numpy as np, tensorflow as tf

def count_threads():
    return len(os.listdir("/proc/self/task")) if os.path.isdir("/proc/self/task") else 0

def sample_normal():
    return float(tf.Session().run(tf.random_normal([])))

initial_thread_count = count_threads()
session = tf.Session()
result = {"thread_count": count_threads() - initial_thread_count}
result["set_order"] = "".join(set("abcdefghijkl"))
samples = result["samples"] = [random.random(), np.random.rand(), sample_normal()]
tf.reset_default_graph()
samples.append(sample_normal())
with tf.Graph().as_default():
    samples.append(sample_normal())
tf.reset_default_graph()
tf.set_random_seed(5)
result["self_seeded_sample"] = sample_normal()
print(json.dumps(result))
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The output of PROGRAM, by (seed, CPU count)."""
    path = tmp_path_factory.mktemp("exec") / "sample.py"
    path.write_text(PROGRAM)

    def run_program(seed, cpu_count):
        # loky applies this limit like a container's, and TensorFlow reads neither.
        environment = {**os.environ, "LOKY_MAX_CPU_COUNT": str(cpu_count)}
        return json.loads(run_birnn("exec", "--seed", seed, path, env=environment).stdout)

    return {key: run_program(*key) for key in [(0, 1), (0, 2), (1, 1)]}


def test_same_seed_repeats_every_sample(results):
    for name in ("samples", "set_order", "self_seeded_sample"):
        assert results[0, 1][name] == results[0, 2][name]


def test_other_seed_changes_every_sample_but_not_set_order(results):
    first, second = results[0, 1], results[1, 1]
    assert all(left != right for left, right in zip(first["samples"], second["samples"]))
    assert first["set_order"] == second["set_order"]


def test_program_seed_overrides_seed_option(results):
    assert results[0, 1]["self_seeded_sample"] == results[1, 1]["self_seeded_sample"]


@pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs /proc and two CPUs"
)
def test_thread_pools_follow_usable_cpu_count(results):
    # One more thread in each of the intra-op and inter-op pools.
    assert results[0, 2]["thread_count"] >= results[0, 1]["thread_count"] + 2
