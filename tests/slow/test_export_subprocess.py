"""The subprocess that exports an external model: its arguments, its imports and its limits."""

import sys

from common.export import worker
from common.system import ROOT
from common.tf1 import tf
from helpers import assert_error, run_birnn, run_in_process, run_process

import numpy as np
import pytest


def save_model(directory, build_output):
    """Save a checkpoint whose output `y` is `build_output` of an input [batch, 5, 4]."""
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 5, 4], "x")
        tf.identity(build_output(tf.Variable(1.0) * x), "y")
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(directory / "model"))


def test_subprocess_takes_sample_and_ignores_modules_in_working_directory(tmp_path):
    save_model(tmp_path, tf.log)  # NaN for negative inputs, so it needs the sample
    np.savez(tmp_path / "sample.npz", x=np.ones([2, 5, 4]))
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported')")
    options = ("--format", "onnx", "--to", "a.onnx", "--outputs", "y", "--sample", "sample.npz")
    assert "output: y" in run_birnn("export", ".", *options, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("limit", "value", "build_output"),
    [
        ("TIMEOUT_SECONDS", 4, lambda x: tf.while_loop(lambda x: True, tf.tanh, [x])),
        ("MEMORY_LIMIT_GIGABYTES", 0.6, lambda x: tf.reduce_sum(tf.tile(x, [2_000_000, 1, 1]))),
    ],
    ids=["infinite_loop", "huge_tensor"],
)
def test_subprocess_is_stopped_at_resource_limit(tmp_path, monkeypatch, limit, value, build_output):
    save_model(tmp_path, build_output)
    monkeypatch.setattr(worker, limit, value)
    options = ("--format", "onnx", "--to", tmp_path / "a.onnx", "--outputs", "y")
    error = run_in_process("export", tmp_path, *options, status=2).error
    assert_error(error, "resource_limit_exceeded", path=tmp_path)
    assert f" {value} " in str(error)
    assert not [path for path in tmp_path.iterdir() if path.is_dir() or path.suffix == ".onnx"]


def test_export_and_inspect_commands_import_no_tensorflow():
    program = "import sys, common.commands.export, common.commands.inspect; print(*sys.modules)"
    assert "tensorflow" not in run_process(sys.executable, "-c", program, cwd=ROOT).stdout.split()
