"""Comparing a transcript with the expected one.

Text and integers must match exactly. A float that does not depend on the seed must match within a
small tolerance. Any other float must lie within a band that is computed from several seeds.

A series is the sequence of floats at one position in all lines with the same template.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from difflib import SequenceMatcher
from typing import Any, Iterator, Sequence

import numpy as np

from ..system import ROOT

EXPECTED_DIRECTORY = ROOT / "tutorials" / "expected"
BANDS_FILE = EXPECTED_DIRECTORY / "bands.json"

_FLOAT = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
_IGNORED_PREFIXES = (
    "Extracting ",  # this and the next are from the MNIST loader in post 1's own program
    "Successfully downloaded ",
    "example: ",  # a prediction, whose text depends on the seed
)
_MAX_UNSEGMENTED_LENGTH = 30
_SEGMENT_COUNT = 12
_MAX_REPORTED_LINES = 3
# Wide, because a few seeds say little about the tails, and other CPUs round differently.
_BAND_STANDARD_DEVIATIONS = 6
_MIN_HALF_WIDTH = 0.02  # on a log scale
_RELATIVE_TOLERANCE = 1e-4
_LOG_OFFSET = 0.01  # added before taking logs: a smaller loss is effectively zero
_LINE_INDEX, _VALUE = 0, 1  # the columns of a segment


def get_comparable_lines(transcript: str) -> list[str]:
    """Return the lines of `transcript` that take part in a comparison, right-stripped."""
    lines = (line.rstrip() for line in transcript.splitlines())
    return [line for line in lines if line and not line.startswith(_IGNORED_PREFIXES)]


def _mask_floats(line: str) -> str:
    return _FLOAT.sub("#", line)


def _extract_series(lines: Sequence[str]) -> dict[str, list[tuple[int, float]]]:
    """Return the (line index, value) pairs of each series, keyed by "template [position]"."""
    series = defaultdict(list)
    for line_index, line in enumerate(lines):
        template = re.sub(r"\d+", "N", _mask_floats(line))
        for position, number in enumerate(_FLOAT.findall(line), 1):
            series[f"{template} [{position}]"].append((line_index, float(number)))
    return series


def _split_into_segments(points: list[tuple[int, float]]) -> list[np.ndarray]:
    """Split a series into [length, 2] arrays; a short series gets one segment per point.

    A long series is compared by the medians of its segments, because single minibatches are noisy.
    """
    segment_count = len(points) if len(points) <= _MAX_UNSEGMENTED_LENGTH else _SEGMENT_COUNT
    return np.array_split(np.array(points), segment_count)


def compute_bands(transcripts: Sequence[str]) -> dict[str, list[list[float]]]:
    """Return [low, high] for each segment of each series that depends on the seed.

    Args:
        transcripts: Those of two or more runs that differ only in their seeds.
    """
    runs = [_extract_series(get_comparable_lines(transcript)) for transcript in transcripts]
    bands = {}
    for name, points in runs[0].items():
        if all(run[name] == points for run in runs):
            continue
        medians = [
            [np.median(segment[:, _VALUE]) for segment in _split_into_segments(run[name])]
            for run in runs
        ]
        log_medians = np.log(np.add(medians, _LOG_OFFSET))  # [runs, segments]
        std = log_medians.std(axis=0, ddof=1)
        std = np.maximum(std, np.median(std))  # a few seeds may agree by coincidence
        half_width = np.maximum(_BAND_STANDARD_DEVIATIONS * std, _MIN_HALF_WIDTH)
        if len(half_width) == len(points):  # the first points may be deterministic, as in 08
            half_width[np.ptp(log_medians, axis=0) == 0] = _RELATIVE_TOLERANCE
        mean = log_medians.mean(axis=0)
        bounds = np.exp(np.column_stack([mean - half_width, mean + half_width])) - _LOG_OFFSET
        bands[name] = np.maximum(bounds, 0).round(5).tolist()
    return bands


def _diff_text(expected: list[str], actual: list[str]) -> Iterator[str]:
    """Yield a hunk for each range of lines that differ in anything but their floats."""
    masked_expected = [_mask_floats(line) for line in expected]
    masked_actual = [_mask_floats(line) for line in actual]
    matcher = SequenceMatcher(a=masked_expected, b=masked_actual, autojunk=False)
    for opcode, start, end, actual_start, actual_end in matcher.get_opcodes():
        if opcode == "equal":
            continue
        is_truncated = opcode == "delete" and end == len(expected)
        problem = "the transcript stops early" if is_truncated else "the text differs"
        hunk = [f"@@ line {actual_start + 1}: {problem}"]
        for sign, lines in (("-", expected[start:end]), ("+", actual[actual_start:actual_end])):
            hunk += [f"{sign} {line}" for line in lines[:_MAX_REPORTED_LINES]]
            if len(lines) > _MAX_REPORTED_LINES:
                hunk.append(f"{sign} ... and {len(lines) - _MAX_REPORTED_LINES} more lines")
        yield "\n".join(hunk)


def _diff_floats(
    expected: list[str], actual: list[str], bands: dict[str, Any]
) -> Iterator[tuple[int, str]]:
    """Yield (line index, hunk) for each value or segment that is out of tolerance."""

    def create_hunk(index: int, problem: str) -> tuple[int, str]:
        return index, f"@@ line {index + 1}: {problem}\n- {expected[index]}\n+ {actual[index]}"

    actual_series = _extract_series(actual)
    for name, points in _extract_series(expected).items():
        if name not in bands:
            for (index, expected_value), (_, value) in zip(points, actual_series[name]):
                if not np.isclose(value, expected_value, rtol=_RELATIVE_TOLERANCE, atol=1e-7):
                    yield create_hunk(index, f"{value:g} should be {expected_value:g}")
            continue
        for segment, (low, high) in zip(_split_into_segments(actual_series[name]), bands[name]):
            median = np.median(segment[:, _VALUE])
            if not low <= median <= high:
                problem = f"{median:g} is outside the seeds' band, {low:g} to {high:g}"
                if len(segment) > 1:
                    problem = f"the median of {len(segment)} lines from here, {problem}"
                yield create_hunk(int(segment[0, _LINE_INDEX]), problem)


def diff_transcript(tutorial: str, transcript: str) -> list[str]:
    """Return a diff hunk for each mismatch between `transcript` and that expected of `tutorial`."""
    expected = get_comparable_lines(
        (EXPECTED_DIRECTORY / f"{tutorial}.txt").read_text(encoding="utf-8")
    )
    actual = get_comparable_lines(transcript)
    text_hunks = list(_diff_text(expected, actual))
    if text_hunks:  # the floats cannot be aligned
        return text_hunks
    bands = json.loads(BANDS_FILE.read_bytes())[tutorial]["bands"]
    return [hunk for _, hunk in sorted(_diff_floats(expected, actual, bands))]
