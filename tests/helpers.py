"""Running birnn's commands, and parsing their output."""

import importlib.util
import io
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from types import SimpleNamespace
from unittest.mock import patch

from common.catalogue import TUTORIALS
from common.commands.main import main
from common.errors import CommandError, UserError
from common.runs.loop import Loop
from common.system import ROOT
from common.tf1 import tf

import numpy as np
import pytest


def run_process(*command, status=0, **keywords):
    """Run `command`, and assert that it exits with `status` and without a traceback."""
    result = subprocess.run(
        [str(part) for part in command], capture_output=True, encoding="utf-8", **keywords
    )
    assert result.returncode == status, result.stdout[-2000:] + result.stderr[-3000:]
    assert "Traceback" not in result.stderr
    return result


def run_birnn(*arguments, root=ROOT, **keywords):
    return run_process(sys.executable, root / "birnn", *arguments, **keywords)


def build_tutorial_command(number, *arguments):
    return [sys.executable, str(TUTORIALS[number]), *map(str, arguments)]


def run_tutorial(number, *arguments, **keywords):
    return run_process(*build_tutorial_command(number, *arguments), **keywords)


@lru_cache(maxsize=None)
def import_script(script):
    """Import a tutorial by its number, or any script by its path."""
    spec = importlib.util.spec_from_file_location("tutorial", TUTORIALS.get(script, script))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_in_process(command, *arguments, status=0):
    """Run a birnn command, a tutorial or a script without restarting TensorFlow.

    `status` is the expected exit status; None accepts any. The result has `stdout`, `stderr`,
    `returncode`, and `error`: the CommandError that caused the exit, or None.
    """
    arguments = [str(argument) for argument in arguments]
    stdout, stderr = io.StringIO(), io.StringIO()
    returncode, error = 0, None
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            if str(command).isalpha():
                with patch.object(sys, "argv", ["birnn", command, *arguments]):
                    main()
            else:
                import_script(command).main(arguments)
    except SystemExit as system_exit:
        returncode = system_exit.code
        if isinstance(system_exit.__context__, CommandError):
            error = system_exit.__context__
    assert status in (returncode, None), stdout.getvalue()[-2000:] + stderr.getvalue()[-3000:]
    return SimpleNamespace(
        stdout=stdout.getvalue(), stderr=stderr.getvalue(), returncode=returncode, error=error
    )


def assert_error(error, code, **fields):
    """Assert the `code` of a CommandError, and any of its fields: path, line, option."""
    assert isinstance(error, CommandError), error
    expected = {"code": code, **fields}
    if expected.get("path") is not None:
        expected["path"] = str(expected["path"])
    assert {name: getattr(error, name) for name in expected} == expected, str(error)


@contextmanager
def expect_error(code, **fields):
    """Assert that the block raises a UserError with `code` and `fields`."""
    with pytest.raises(UserError) as exception_info:
        yield exception_info
    assert_error(exception_info.value, code, **fields)


def write_edited_copy(directory, number, old, new):
    """Copy tutorial `number` to `directory`, replacing `old` with `new`."""
    source = TUTORIALS[number].read_text(encoding="utf-8")
    assert old in source
    script = directory / f"{number}_mine.py"
    script.write_text(source.replace(old, new), encoding="utf-8")
    return script


class SimulatedKill(BaseException):
    """Ends an in-process run without saving anything more, as SIGKILL would."""


def kill_in_process(number, *arguments, after_step):
    """Train until the checkpoint at `after_step` is saved, and kill the run in the next step."""
    save_if_due = Loop._save_if_due

    def save_once_then_kill(loop):
        if loop.step > after_step:
            raise SimulatedKill
        loop._checkpoint_seconds = 0 if loop.step == after_step else 1000
        save_if_due(loop)

    with patch.object(Loop, "_save_if_due", save_once_then_kill), pytest.raises(SimulatedKill):
        run_in_process(number, *arguments)


def copy_project(destination):
    for name in ("common", "tutorials", "tests"):
        shutil.copytree(ROOT / name, destination / name, ignore=shutil.ignore_patterns("*.pyc"))
    for path in ROOT.iterdir():
        if path.is_file() and not path.name.startswith("."):
            shutil.copy(path, destination)
    return destination


def read_run_json(directory):
    return json.loads((directory / "run.json").read_text(encoding="utf-8"))


def load_variables(directory):
    """Return the variables of the checkpoint that tf.train.latest_checkpoint finds, by name."""
    reader = tf.train.load_checkpoint(tf.train.latest_checkpoint(str(directory)))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same_run(directory, expected_directory):
    """Assert equal transcripts and variables, and that no stale checkpoint remains."""
    transcripts = [
        (path / "transcript.txt").read_bytes() for path in (directory, expected_directory)
    ]
    assert transcripts[0] == transcripts[1]
    np.testing.assert_equal(load_variables(directory), load_variables(expected_directory))
    metadata = read_run_json(directory)
    steps = {metadata["step"], metadata["best_step"]} - {None}
    assert len(list(directory.glob("model.ckpt-*.index"))) == len(steps)


def parse_metrics(transcript):
    """Return the `label: value` lines of `transcript` as a dict of strings."""
    return dict(line.rsplit(": ", 1) for line in transcript.splitlines() if ": " in line)


def parse_tsv(output):
    return [line.split("\t") for line in output.splitlines()]


def parse_skip_summary(stderr):
    """Return the (used, skipped) line counts in `stderr`, or None if no line was skipped."""
    match = re.search(r"Used ([\d,]+) lines? of .*\. Skipped (.*)", stderr)
    if not match:
        return None
    skipped_counts = [int(reason.split()[0].replace(",", "")) for reason in match[2].split("; ")]
    return int(match[1].replace(",", "")), sum(skipped_counts)


def assert_quick_claims_pass(quick_run, directory, number):
    # verify reuses this run instead of training again.
    shutil.copytree(quick_run(number).directory, directory / f"{number}-quick")
    report = run_in_process("verify", number, "--json", "--out", directory).stdout
    claims = json.loads(report)["claims"]
    assert {claim["tutorial"] for claim in claims} == {number}
    for claim in claims:
        verdict = "the post is wrong" if claim["truth"] else "holds"
        assert claim["verdict"] == (f"needs --{claim['needs']}" if claim["needs"] else verdict)


def create_session():
    """Return a session on the default graph, with initialized variables."""
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session
