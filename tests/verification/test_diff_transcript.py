"""Comparing a transcript with tutorials/expected/."""

import io
import re
import sys

from common.catalogue import TUTORIALS
from common.system import ROOT
from common.verification.transcripts import (
    EXPECTED_DIRECTORY,
    diff_transcript,
    get_comparable_lines,
)
from helpers import run_in_process

import numpy as np
import pytest


def read_expected(number):
    return (EXPECTED_DIRECTORY / f"{number}.txt").read_text(encoding="utf-8")


@pytest.fixture
def set_stdin(monkeypatch):
    return lambda text: monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode()))
    )


@pytest.mark.parametrize("number", TUTORIALS)
def test_diff_accepts_complete_and_rejects_truncated_transcript(number):
    transcript = read_expected(number)
    assert not diff_transcript(number, transcript)
    assert (
        "stops early"
        in diff_transcript(number, "\n".join(get_comparable_lines(transcript)[:-1]))[0]
    )


def test_diff_accepts_output_of_post_1_from_stdin(set_stdin):
    """The fixture is the real output of post 1's program, with a seed that the bands never saw."""
    transcript = (ROOT / "tests" / "fixtures" / "post-1.txt").read_text()
    assert transcript.startswith("Extracting")
    set_stdin(transcript)
    assert "All 314 lines match" in run_in_process("diff", "01", "-").stdout


def test_diff_rejects_flat_loss_curve(set_stdin):
    random = np.random.RandomState(0)
    transcript = read_expected("01")
    set_stdin(re.sub(r"(?<=Loss= )[\d.]+", lambda _: f"{2.3 + random.rand() / 9:.6f}", transcript))
    assert "outside the seeds' band" in run_in_process("diff", "1", "-", status=1).stdout


@pytest.mark.parametrize(
    ("number", "regex", "metric"),
    [("01", r"(?<=Accurancy:)[\d.]+", "0.95000"), ("03", r"(?<=Test Perplexity: ).*", "125.000")],
    ids=["accuracy", "perplexity"],
)
def test_diff_rejects_test_metric_outside_band(number, regex, metric):
    assert diff_transcript(number, re.sub(regex, metric, read_expected(number)))


@pytest.mark.parametrize(
    ("number", "old", "new"),
    [
        pytest.param("01", "Accurancy", "Accuracy", id="label"),
        pytest.param("01", "Iter2560", "Iter2561", id="integer"),
        pytest.param("03", "rate: 0.500", "rate: 0.600", id="learning_rate"),
        pytest.param("04", "True", "False", id="boolean"),
        pytest.param("04", "False]]]", "True]]]", id="mask_element"),
        pytest.param("07", "100.0000", "99.9000", id="deterministic_float"),
        pytest.param("08", "cost= 1.182", "cost= 1.184", id="deterministic_first_epoch"),
    ],
)
def test_diff_rejects_changed_text_or_deterministic_number(number, old, new):
    [hunk] = diff_transcript(number, read_expected(number).replace(old, new, 1))
    assert new in hunk
