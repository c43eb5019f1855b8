"""Claims, verdicts and the verify command. tests/slow/test_claims.py checks the real claims."""

import json
import subprocess
from unittest.mock import MagicMock

from common.catalogue import TUTORIALS
from common.run_format.metadata import RunMetadata
from common.run_format.migrations import FORMAT_VERSION
from common.verification import tutorial_runs
from common.verification.claims import Claim, load_claims
from common.verification.transcripts import EXPECTED_DIRECTORY
from helpers import assert_error, run_in_process, write_edited_copy

import pytest

NAN = float("nan")


@pytest.fixture
def in_process_tutorials(monkeypatch):
    """Make verify run the tutorials without starting a new interpreter."""

    def run_python(command):
        result = run_in_process(*command, status=None)
        return subprocess.CompletedProcess(command, result.returncode, result.stdout, result.stderr)

    monkeypatch.setattr(tutorial_runs, "run_python", run_python)


def test_every_tolerance_has_a_rationale():
    for claim in load_claims():
        assert bool(claim.tolerance or claim.better) == (claim.why != Claim.why), claim.claim


def test_every_claim_has_a_probe_or_line_labels():
    for claim in load_claims():
        assert bool(claim.probe) != bool(claim.lines), claim.claim
        assert not claim.probe or callable(claim.get_probe())


@pytest.mark.parametrize(
    ("fields", "passing", "failing"),
    [
        (dict(expected=1.0, tolerance=0.1), [0.95, 1.05], [0.8, 1.2, NAN, [1.0]]),
        (dict(expected=100, tolerance=2, better="lower"), [50, 102], [103, NAN]),
        (dict(expected=[10, 100], tolerance=0.1, relative=True), [[9.5, 109]], [[12, 100], [10]]),
    ],
    ids=["absolute", "one_sided", "relative"],
)
def test_get_verdict_applies_tolerance(fields, passing, failing):
    claim = Claim("01", 1, "", "", **fields)
    assert {claim.get_verdict(value) for value in passing} == {"holds"}
    assert {claim.get_verdict(value) for value in failing} == {"fails"}


def test_verify_json_reports_each_verdict(monkeypatch):
    transcript = (EXPECTED_DIRECTORY / "03.txt").read_text(encoding="utf-8")
    result = subprocess.CompletedProcess([], 0, transcript, "")
    run_python = MagicMock(return_value=result)
    monkeypatch.setattr(tutorial_runs, "run_python", run_python)
    claims = [claim for claim in load_claims() if claim.tutorial == "03" and claim.lines]
    monkeypatch.setattr("common.commands.verify.load_claims", lambda: claims)
    rows = json.loads(run_in_process("verify", "03", "--json").stdout)["claims"]
    verdicts = {row["verdict"] for row in rows}
    assert verdicts == {"holds", "the post is wrong", "needs --full", "needs --huge"}
    assert run_python.call_count == 1


@pytest.mark.usefixtures("in_process_tutorials")
def test_verify_fails_claim_of_mutated_tutorial(tmp_path, monkeypatch):
    script = write_edited_copy(tmp_path, "05", "tf.identity(x) if with_identity else x", "x")
    monkeypatch.setitem(TUTORIALS, "05", script)
    result = run_in_process("verify", "05", status=1)
    assert "fails: 1" in result.stdout
    assert_error(result.error, "claims_failed")


def test_verify_fails_all_claims_of_crashed_tutorial(tmp_path, monkeypatch):
    script = tmp_path / "05_crash.py"
    script.write_text("raise SystemExit(1)")
    monkeypatch.setitem(TUTORIALS, "05", script)
    assert "fails: 3" in run_in_process("verify", "05", status=1).stdout


@pytest.mark.usefixtures("in_process_tutorials")
def test_run_tutorial_preserves_run_directory_without_checkpoint(tmp_path):
    directory = tmp_path / "05"
    directory.mkdir()
    RunMetadata(FORMAT_VERSION, "05_identity", "tf1", {}, {}).save(directory)
    (directory / "notes.txt").write_text("the user's file")
    run = tutorial_runs.run_tutorial("05", [], tmp_path)
    assert "five runs" in run.transcript
    assert run.directory == tmp_path / "05.2"
    assert (directory / "notes.txt").exists()
