"""A stopped run resumes to the result of an uninterrupted one. tests/slow kills real processes."""

from common.tf1 import tf
from fixture_data import get_small_options
from helpers import assert_error, assert_same_run, kill_in_process, read_run_json, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    run_in_process("08", *get_small_options("08"), "--out", directory)
    return directory


@pytest.mark.parametrize("step", [33, 200, 233], ids=["first_epoch", "epoch_end", "second_epoch"])
def test_resume_matches_uninterrupted_run(tmp_path, finished_run, step):
    kill_in_process("08", *get_small_options("08"), "--out", tmp_path, after_step=step)
    assert read_run_json(tmp_path)["step"] == step
    resumed = run_in_process("08", "--out", tmp_path, "--resume")
    assert resumed.stdout == (finished_run / "transcript.txt").read_text("utf-8")
    assert_same_run(tmp_path, finished_run)


@pytest.mark.parametrize(
    ("number", "options", "code", "option"),
    [
        ("08", ["--resume", "--epochs", 1], "option_conflict", "--epochs"),
        ("08", ["--resume", "--seed", 1], "option_conflict", "--seed"),
        ("01", ["--resume"], "tutorial_mismatch", None),
        ("08", [], "directory_not_empty", "--out"),
    ],
    ids=["fewer_epochs", "other_seed", "other_tutorial", "without_resume"],
)
def test_conflicting_command_leaves_run_unchanged(finished_run, number, options, code, option):
    before = read_run_json(finished_run)
    error = run_in_process(number, "--out", finished_run, *options, status=2).error
    assert_error(error, code, option=option)
    assert read_run_json(finished_run) == before


def test_event_file_has_each_point_once_after_resume(tmp_path):
    run_in_process("08", *get_small_options("08"), "--epochs", 1, "--out", tmp_path)
    run_in_process("08", "--epochs", 2, "--out", tmp_path, "--resume")
    [path] = tmp_path.glob("events.out.tfevents.*")
    events = list(tf.train.summary_iterator(str(path)))
    assert [event.step for event in events if event.summary.value] == [200, 400]
    assert sum(bool(event.graph_def) for event in events) == 1
