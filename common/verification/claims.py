"""The claims in post_N.toml, their measurement, and their verdicts."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from typing import Any, Callable, Sequence

import numpy as np
import tomli

from . import probes
from .tutorial_runs import TutorialRun

HOLDS = "holds"
POST_IS_WRONG = "the post is wrong"
FAILS = "fails"


@dataclass(frozen=True)
class Claim:
    """A checkable statement of a post, or a published figure of a work that it derives from.

    The fields are the keys in post_N.toml and in the output of `verify --json`.
    """

    tutorial: str  # the number of the tutorial that checks it
    post: int
    claim: str  # the statement, paraphrased, or its title
    source: str  # by default, the post
    expected: Any  # the measurement on a correct run
    lines: Sequence[str] = ()  # the labels of the transcript lines that contain the measurement
    probe: Sequence[Any] = ()  # or a function in post_N.py or probes.py, then its extra arguments
    run: Sequence[str] = ("--quick",)  # the tutorial's arguments
    needs: str = ""  # "full" or "huge": the option of verify that enables a long run
    tolerance: float = 0.0  # the maximum deviation from `expected`
    relative: bool = False  # whether `tolerance` is a fraction of `expected`
    better: str = ""  # "higher" or "lower": any deviation in that direction passes
    why: str = "exact: a count, a shape or an outcome"  # the rationale for the tolerance
    truth: str = ""  # the correction, if the post's statement is wrong
    # The texts of verify's table. `statement` is what the source says, if `claim` is only a title
    # or also describes the check. {expected} in it is replaced by `expected`.
    statement: str = ""
    # A format string that gives the measured value a subject and a unit. {0}, {1}, ... are the
    # lines' values, a list's elements or the groups of `pattern`, and {all} lists them.
    # {0:equals|differs from} selects the first text if the value is true, and else the second.
    measurement: str = ""
    pattern: str = ""  # a regular expression that splits a probe's string into fields

    def get_probe(self) -> Callable[..., Any]:
        """Return the function that `probe` names."""
        post_probes = import_module(f".post_{self.post}", __package__)
        return getattr(post_probes, self.probe[0], None) or getattr(probes, self.probe[0])

    def measure(self, run: TutorialRun) -> Any:
        """Return the value to compare with `expected`, from the probe or the transcript."""
        if self.probe:
            return self.get_probe()(run, *self.probe[1:])
        values = [_get_line_value(run.transcript, label) for label in self.lines]
        if isinstance(self.expected, str):
            return "; ".join(values)
        numbers = [float(token.rstrip("%")) for value in values for token in value.split()]
        return numbers if isinstance(self.expected, list) else numbers[0]

    def get_verdict(self, measured: Any) -> str:
        """Return HOLDS, POST_IS_WRONG or FAILS for the value `measured`."""
        if not self._matches_expected(measured):
            return FAILS
        return POST_IS_WRONG if self.truth else HOLDS

    def _matches_expected(self, measured: Any) -> bool:
        if isinstance(self.expected, (str, bool)):
            return measured == self.expected
        if np.shape(measured) != np.shape(self.expected):
            return False
        difference = np.subtract(measured, self.expected)
        if self.better == "lower":
            deviation = difference
        elif self.better == "higher":
            deviation = -difference
        else:
            deviation = np.abs(difference)
        tolerance = self.tolerance * np.abs(self.expected) if self.relative else self.tolerance
        return bool(np.all(deviation <= tolerance))


def _get_line_value(transcript: str, label: str) -> str:
    """Return the rest of the line that starts with `label`, or else the indented block below."""
    match = re.search(f"^{re.escape(label)}[:=] ?(.*)((?:\n .*)*)", transcript, re.MULTILINE)
    if not match:
        raise LookupError(f"no line {label!r}")
    return match[1] or dedent(match[2]).strip()


def load_claims() -> list[Claim]:
    """Return the claims of all three posts, sorted by tutorial."""
    claims = []
    for post in (1, 2, 3):
        text = Path(__file__).with_name(f"post_{post}.toml").read_text(encoding="utf-8")
        for tutorial, tables in tomli.loads(text).items():
            for fields in tables:
                fields.setdefault("source", f"post {post}")
                claims.append(Claim(tutorial=tutorial, post=post, **fields))
    return sorted(claims, key=lambda claim: claim.tutorial)
