"""A run keeps what an edited script prints, carries and writes."""

import io
import re
import sys

from common.catalogue import TUTORIALS
from common.tf1 import tf
from fixture_data import DATA, get_small_options
from helpers import assert_error, kill_in_process, load_variables, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")
OPTIONS = get_small_options("08")
EPOCH_END = "loop.record("
SCRIPT_START = "data = classify.load("
SCRIPT_END = "plots.learning_curve(run)"


@pytest.fixture
def write_script(tmp_path):
    """A function that copies 08 under its own name, inserting a statement before each anchor."""

    def write(statements_by_anchor):
        source = TUTORIALS["08"].read_text(encoding="utf-8")
        for anchor, statement in statements_by_anchor.items():
            source, count = re.subn(
                rf"(?m)^( +)(?={re.escape(anchor)})", rf"\g<1>{statement}\n\g<1>", source
            )
            assert count == 1
        script = tmp_path / TUTORIALS["08"].name
        script.write_text(source, encoding="utf-8")
        return script

    return write


def test_transcript_keeps_line_without_newline(tmp_path, write_script):
    script = write_script({SCRIPT_END: "print('done', end='')"})
    result = run_in_process(script, *OPTIONS, "--out", tmp_path / "run")
    assert result.stdout.endswith("\ndone")
    assert (tmp_path / "run" / "transcript.txt").read_text() == result.stdout


def test_debugger_prompt_is_printed_before_input(tmp_path, write_script, monkeypatch):
    class RecordingStdin(io.StringIO):
        def readline(self):
            stdout_at_input.append(sys.stdout._stdout.getvalue())
            return "continue\n"

    stdout_at_input = []
    monkeypatch.setattr(sys, "stdin", RecordingStdin())
    script = write_script({EPOCH_END: "import pdb; pdb.Pdb(nosigint=True).set_trace()"})
    run_in_process(script, *OPTIONS, "--epochs", 1, "--out", tmp_path / "run")
    assert stdout_at_input[0].endswith("(Pdb) ")


def test_resume_restores_carried_values_by_name(tmp_path):
    expected = run_in_process("08", *OPTIONS, "--out", tmp_path / "uninterrupted").stdout
    kill_in_process("08", *OPTIONS, "--out", tmp_path / "run", after_step=100)
    source = TUTORIALS["08"].read_text(encoding="utf-8")
    script = tmp_path / TUTORIALS["08"].name
    script.write_text(source.replace("loop.carry(", "loop.carry(added_value=7.0, "), "utf-8")
    resumed = run_in_process(script, "--out", tmp_path / "run", "--resume")
    assert resumed.stdout == expected
    assert "added_value" in resumed.stderr


def test_run_keeps_event_file_of_script(tmp_path, write_script):
    statement = "tf.summary.FileWriter(str(run.folder), tf.Graph()).close()"
    directory = tmp_path / "run"
    run_in_process(write_script({SCRIPT_START: statement}), *OPTIONS, "--out", directory)
    [script_file] = directory.glob("events.out.tfevents.*.*")
    run_in_process("08", "--out", directory, "--resume", "--epochs", 3)
    assert script_file.exists()
    assert len(list(directory.glob("events.out.tfevents.*"))) == 2


@pytest.mark.parametrize("global_step", ["epoch", "loop.step"], ids=["own_steps", "same_steps"])
def test_run_keeps_checkpoints_of_script(tmp_path, write_script, global_step):
    """The script saves one variable under another name, so an overwrite would show."""
    saver = "tf.train.Saver({'mine': tf.trainable_variables()[0]})"
    statement = f"{saver}.save(sess, str(run.folder / 'model.ckpt'), {global_step})"
    script, directory = write_script({EPOCH_END: statement}), tmp_path / "run"
    run_in_process(script, *OPTIONS, "--checkpoint-seconds", 0.05, "--out", directory)
    run_in_process("08", "--out", directory, "--resume", "--epochs", 3)

    for step in (0, 1) if global_step == "epoch" else (200, 400):
        prefix = directory / f"model.ckpt-{step}"
        assert [name for name, _ in tf.train.list_variables(str(prefix))] == ["mine"]
        assert prefix.with_name(f"{prefix.name}.meta").exists()
    assert list(load_variables(directory)) == ["mine"]  # the script's pointer file
    assert len(list(directory.glob("*.loop.npz"))) == 1
    run_in_process("predict", directory, DATA / "houses.csv")


def test_failed_start_removes_only_files_of_run(tmp_path, write_script):
    names = ["events.out.tfevents.1.host", "model.json.bak", "run.json.txt"]
    statement = f"[(run.folder / name).touch() for name in {names}]"
    script, directory = write_script({SCRIPT_START: statement}), tmp_path / "run"
    result = run_in_process(script, *OPTIONS, "--target", "absent", "--out", directory, status=2)
    assert_error(result.error, "column_not_found")
    assert sorted(path.name for path in directory.iterdir()) == names
