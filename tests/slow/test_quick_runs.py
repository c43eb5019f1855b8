"""Each tutorial as a subprocess, mostly with --quick on its built-in dataset."""

import os
import re
import shutil
import subprocess
from contextlib import suppress

from common.catalogue import TUTORIALS
from common.system import ROOT
from common.verification import post_1
from common.verification.transcripts import EXPECTED_DIRECTORY, get_comparable_lines
from common.verification.tutorial_runs import TutorialRun
from fixture_data import DATA
from helpers import (
    build_tutorial_command,
    copy_project,
    load_variables,
    parse_metrics,
    parse_tsv,
    read_run_json,
    run_birnn,
    run_in_process,
    run_process,
    run_tutorial,
    write_edited_copy,
)
from plot_checks import has_colored_data, has_dark_images

import numpy as np
import pytest
from platformdirs import user_cache_dir


def read_expected_transcript(number):
    return (EXPECTED_DIRECTORY / f"{number}.txt").read_text()


def test_01_prints_post_log_format(quick_run):
    *iteration_lines, finished_line, accuracy_line = quick_run("01").stdout.splitlines()
    pattern = r"Iter(\d+), Minibatch Loss= \d+\.\d{6}, Train Accurancy= [01]\.\d{5}"
    sample_counts = [int(re.fullmatch(pattern, line)[1]) for line in iteration_lines]
    assert sample_counts == list(range(1280, 8000, 1280))
    assert finished_line == "Optimizer Finished!"
    assert float(re.fullmatch(r"Testing Accurancy:(0\.\d{5})", accuracy_line)[1]) > 0.6


def test_01_first_ten_losses_match_post_graph(quick_run):
    expected = [2.296126, 2.522839, 2.232608, 2.535830, 2.488653]
    expected += [2.396072, 2.365830, 2.162402, 1.991776, 1.987987]
    losses = post_1.compute_first_ten_losses(TutorialRun(quick_run("01").directory, ""))
    np.testing.assert_allclose(losses, expected, rtol=0, atol=1e-4)


def test_01_writes_standard_checkpoint_and_event_file(quick_run):
    directory = quick_run("01").directory
    kernel = load_variables(directory)["bidirectional_rnn/bw/basic_lstm_cell/kernel"]
    assert kernel.shape == (284, 1024)
    assert list(directory.glob("events.out.tfevents.*"))


@pytest.mark.parametrize(
    ("number", "file_name", "has_data"),
    [
        ("00", "gradients.png", has_colored_data),
        ("01", "learning_curve.png", has_colored_data),
        ("01", "confusion.png", has_colored_data),
        ("01", "misread.png", has_dark_images),
        ("02", "gates.png", has_colored_data),
        ("13", "transitions.png", has_colored_data),
        ("14", "attention.png", has_colored_data),
    ],
)
def test_saved_plot_contains_data(quick_run, number, file_name, has_data):
    assert has_data(quick_run(number).directory / file_name)


@pytest.mark.parametrize(("number", "line_count"), [("02", 17), ("03", 16)])
def test_language_model_prints_demonstrations_and_learns(quick_run, number, line_count):
    def select_demonstration_lines(transcript):
        return [line for line in transcript.splitlines() if not re.search("erplexity|Epoch", line)]

    actual, expected = quick_run(number).stdout, read_expected_transcript(number)
    assert select_demonstration_lines(actual) == select_demonstration_lines(expected)
    assert len(actual.splitlines()) == line_count
    assert 100 < float(actual.split()[-1]) < 2000  # a uniform distribution has perplexity 10,000


@pytest.mark.parametrize(
    "number", ["00", "01", "02", "03", "08", "09", "10", "11", "12", "13", "14"]
)
def test_quick_run_prints_line_templates_of_full_run(quick_run, number):
    def extract_templates(transcript):
        return list(
            dict.fromkeys(
                re.sub(r"-?[\d.]+", "#", line) for line in get_comparable_lines(transcript)
            )
        )

    actual, expected = quick_run(number).stdout, read_expected_transcript(number)
    assert extract_templates(actual) == extract_templates(expected)


@pytest.mark.parametrize("number", ["02", "03", "09", "11", "13"])
def test_examples_go_to_stderr(quick_run, number):
    assert len(re.findall(r"(?m)^example: \S", quick_run(number).stderr)) >= 3


def test_14_examples_match_predict(quick_run):
    run = quick_run("14")
    examples = re.findall(r"(?m)^example: (\S+) -> ([A-Z ]+?)(?: \(right: .*)?$", run.stdout)
    stdout = run_in_process("predict", run.directory, *(word for word, _ in examples)).stdout
    assert len(examples) == 5
    assert examples == [(word, prediction) for word, prediction, _ in parse_tsv(stdout)]


@pytest.mark.parametrize("number", ["04", "05", "06", "07"])
def test_demonstration_prints_expected_transcript(quick_run, number):
    assert "lines match" in run_in_process("diff", number, quick_run(number).directory).stdout


def test_08_prints_published_first_cost(quick_run):
    cost = re.search(r"(?m)^Epoch: 0001 cost= (\d\.\d{9})$", quick_run("08").stdout)[1]
    assert float(cost) == pytest.approx(1.182138961, abs=1e-5)


def test_tutorials_09_to_11_reach_metric_bounds(quick_run):
    assert float(parse_metrics(quick_run("09").stdout)["test phoneme error"].rstrip("%")) < 60
    assert float(parse_metrics(quick_run("10").stdout)["test accuracy"]) > 0.96
    assert float(parse_metrics(quick_run("11").stdout)["Test Perplexity"]) < 750


@pytest.mark.parametrize("number", TUTORIALS)
def test_stdout_is_transcript_and_stderr_has_only_known_messages(quick_run, number):
    run = quick_run(number)
    metadata = read_run_json(run.directory)
    assert (run.directory / "transcript.txt").read_text() == run.stdout
    assert metadata["finished"]

    *other_lines, last_line = run.stderr.splitlines()
    assert str(run.directory) in last_line
    assert metadata["runtime"] in last_line.replace(str(run.directory), "")
    allowed_patterns = [
        "^example: ",
        re.escape(os.environ.get("BIRNN_DATA_DIR") or user_cache_dir("birnn")),  # a download
        rf"update {metadata['best_step']}\b",  # the restored checkpoint
        r"Origin \(3\)",  # 07's categorical column
        "cells .* are the same object",  # TensorFlow's warning about 03's [lstm] * 2
    ]
    assert [line for line in other_lines if not re.search("|".join(allowed_patterns), line)] == []


def test_seed_determines_transcript_and_runs_get_separate_directories(tmp_path, monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    monkeypatch.chdir(tmp_path)
    options = ["--data", DATA / "series.npz", "--n-hidden", 16, "--max-samples", 2600]
    first = run_tutorial("01", *options, "--seed", 1)
    same_seed, other_seed = (run_in_process("01", *options, "--seed", seed) for seed in (1, 2))
    assert first.stdout == same_seed.stdout != other_seed.stdout
    assert len(list((tmp_path / "runs").iterdir())) == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux only")
def test_thread_count_follows_cpu_affinity(tmp_path, monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    one_cpu = {min(os.sched_getaffinity(0))}
    run_tutorial("05", "--out", tmp_path, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert read_run_json(tmp_path)["options"]["threads"] == 1


def test_progress_bar_shows_remaining_time_on_terminal(tmp_path):
    master_fd, terminal_fd = pytest.importorskip("pty").openpty()
    run_process("stty", "rows", 24, "cols", 100, stdin=terminal_fd)
    command = build_tutorial_command("08", "--quick", "--out", tmp_path)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal_fd) as process:
        os.close(terminal_fd)
        terminal_output = b""
        with suppress(OSError):
            for chunk in iter(lambda: os.read(master_fd, 4096), b""):
                terminal_output += chunk
        assert b"/1100 [" not in process.stdout.read()
    assert re.search(rb"/1100 \[\d\d:\d\d<\d\d:\d\d", terminal_output)


def test_birnn_run_checks_exercise():
    result = run_birnn("run", ROOT / "tutorials" / "exercises" / "viterbi.py", status=1)
    [message] = result.stderr.splitlines()
    assert message.startswith("birnn: viterbi ")


def test_birnn_run_distinguishes_copy_from_tutorial(tmp_path):
    root = copy_project(tmp_path / "project")
    script = write_edited_copy(tmp_path, "05", "five runs", "my five runs")
    shutil.copy(script, root / "tutorials" / "05_a_copy.py")
    assert "my five runs" in run_birnn("run", script.name, cwd=tmp_path, root=root).stdout
    assert "my five runs" not in run_birnn("run", "05", cwd=tmp_path, root=root).stdout
