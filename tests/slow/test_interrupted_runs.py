"""Every tutorial resumes exactly, and a run survives signals, kills and failed writes."""

import shlex
import signal
import subprocess
import time
from contextlib import contextmanager

from common.system import WINDOWS
from fixture_data import DATA, get_small_options
from helpers import (
    assert_error,
    assert_same_run,
    build_tutorial_command,
    kill_in_process,
    parse_tsv,
    read_run_json,
    run_in_process,
    run_process,
    run_tutorial,
)

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_plots")
OPTIONS = {number: get_small_options(number) for number in "01 02 03 07 08 09 12 13 14".split()}
# These settings enable everything that is random or carried: augmentation and each dropout.
OPTIONS["10"] = "--n-hidden 8 --max-samples 8000 --batch-size 32 --rows-per-step 7".split()
OPTIONS["11"] = [*get_small_options("11"), "--preset", "long"]
MNIST_OPTIONS = ["--epochs", 2]  # for 08; its checkpoints take long enough to be interrupted


@contextmanager
def start_tutorial(number, directory, *options, past_step):
    """Start a run that saves after every step, and wait until it has saved beyond `past_step`."""
    options = [*options, "--out", directory, "--checkpoint-seconds", 0]
    with subprocess.Popen(
        build_tutorial_command(number, *options),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            while get_saved_step(directory) <= past_step:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.002)
            yield process
        finally:
            process.kill()


def get_saved_step(directory):
    return (directory / "run.json").exists() and (read_run_json(directory)["step"] or 0)


@pytest.fixture(scope="module")
def finished_08(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    run_in_process("08", *MNIST_OPTIONS, "--out", directory)
    return directory


@pytest.mark.parametrize(
    ("number", "step"),
    [*((number, 33) for number in sorted(OPTIONS.keys() - {"12"})), ("12", 13), ("12", 23)],
)
def test_resume_matches_uninterrupted_run(tmp_path, number, step):
    """Tutorial 12's second stage starts after step 20."""
    expected, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    stdout = run_in_process(number, *OPTIONS[number], "--out", expected).stdout
    kill_in_process(number, *OPTIONS[number], "--out", resumed, after_step=step)
    assert read_run_json(resumed)["step"] == step
    assert run_in_process(number, "--out", resumed, "--resume").stdout == stdout
    assert_same_run(resumed, expected)
    assert read_run_json(resumed)["results"] == read_run_json(expected)["results"] != {}


@pytest.mark.parametrize(
    ("number", "length_option", "short", "long"),
    [("01", "--max-samples", 1500, 3000), ("02", "--epochs", 1, 2), ("03", "--epochs", 3, 5),
     ("08", "--epochs", 1, 2)],
)  # fmt: skip
def test_resume_extends_finished_run(tmp_path, number, length_option, short, long):
    expected, extended = tmp_path / "uninterrupted", tmp_path / "extended"
    stdout = run_in_process(number, *OPTIONS[number], length_option, long, "--out", expected).stdout
    run_in_process(number, *OPTIONS[number], length_option, short, "--out", extended)
    result = run_in_process(number, "--out", extended, "--resume", length_option, long)
    assert result.stdout == stdout
    assert_same_run(extended, expected)


def test_resume_after_sigkill_at_random_times(tmp_path, finished_08):
    random, options, step = np.random.RandomState(0), MNIST_OPTIONS, 0
    for _ in range(6):
        with start_tutorial("08", tmp_path, *options, past_step=step):
            time.sleep(random.uniform(0, 0.05))  # the run spends nearly all of it saving
        options, step = ["--resume"], read_run_json(tmp_path)["step"]
    run_in_process("08", "--out", tmp_path, "--resume", "--checkpoint-seconds", 30)
    assert_same_run(tmp_path, finished_08)


@pytest.mark.skipif(WINDOWS, reason="test_windows.py covers Ctrl-C")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_signal_prints_resume_command(tmp_path, finished_08, signal_number):
    directory = tmp_path / "my run [1]"
    with start_tutorial("08", directory, *MNIST_OPTIONS, past_step=5) as process:
        error = run_in_process("08", "--out", directory, "--resume", status=2).error
        assert_error(error, "directory_locked", path=directory)
        process.send_signal(signal_number)
        resume_command = process.stderr.read().splitlines()[-1]
        assert process.wait() == 128 + signal_number
    run_process(*shlex.split(resume_command), "--checkpoint-seconds", 30)
    directory.rename(tmp_path / "moved")
    assert_same_run(tmp_path / "moved", finished_08)


def test_failed_write_keeps_last_checkpoint(tmp_path, finished_08):
    resource = pytest.importorskip("resource")
    kill_in_process("08", *MNIST_OPTIONS, "--out", tmp_path, after_step=5)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = run_tutorial("08", "--out", tmp_path, "--resume", status=1, preexec_fn=limit_file_size)
    assert result.stderr.rstrip().endswith("--resume")
    assert read_run_json(tmp_path)["step"] == 5
    run_in_process("08", "--out", tmp_path, "--resume", "--checkpoint-seconds", 30)
    assert_same_run(tmp_path, finished_08)


def test_broken_pipe_keeps_finished_transcript(finished_08):
    before = (finished_08 / "transcript.txt").read_text()
    command = build_tutorial_command("08", "--out", finished_08, "--resume")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert process.returncode == 141
    assert (finished_08 / "transcript.txt").read_text() == before


def test_predict_works_while_run_replaces_checkpoints(tmp_path):
    with start_tutorial("08", tmp_path, "--epochs", 1000, past_step=100):
        for _ in range(20):
            [row] = parse_tsv(run_in_process("predict", tmp_path, DATA / "seven.png").stdout)
            assert row[1] == "7"
