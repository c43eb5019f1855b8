"""Formatting the results of verify as a table or as JSON."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter
from dataclasses import asdict
from textwrap import wrap
from typing import Any, NamedTuple, Sequence

from ..runtime import require_runtime
from .claims import HOLDS, POST_IS_WRONG, Claim
from .evaluation import ClaimResult

_MIN_WIDTH, _MAX_WIDTH = 60, 100
_LABEL_WIDTH = 17  # the tutorial's number, the label, and 2 spaces after each
_SHAPE = re.compile(r"[(\[][\d, ]+[)\]]")  # such as (2, 128) or [20, 13]
_NO_BREAK_SPACE = "\xa0"


def format_json(results: Sequence[ClaimResult]) -> str:
    """Return the runtime's name, and each claim's fields with its measurement and verdict."""
    rows = [
        {**asdict(result.claim), "measured": result.measured, "verdict": result.verdict}
        for result in results
    ]
    return json.dumps({"runtime": require_runtime().name, "claims": rows}, indent=1)


def format_table(results: Sequence[ClaimResult]) -> str:
    """Return a row of labelled lines for each result, followed by the verdict counts."""
    terminal_width = shutil.get_terminal_size(fallback=(_MAX_WIDTH, 0)).columns
    width = min(max(terminal_width, _MIN_WIDTH), _MAX_WIDTH)
    verdict_counts = Counter(result.verdict for result in results)
    counts = ", ".join(f"{verdict}: {count}" for verdict, count in verdict_counts.items())
    summary = f"{len(results)} claims on the {require_runtime().name} runtime. {counts}"
    return "\n\n".join([format_row(result, width) for result in results] + [summary])


def format_row(result: ClaimResult, width: int) -> str:
    """Return the statement, measurement and verdict of `result`, wrapped to `width` columns."""
    lines: list[str] = []
    for label, text in _create_cells(result).items():
        prefix = f"{'' if lines else result.claim.tutorial:4}{label}"
        for line in _wrap_text(text, width - _LABEL_WIDTH):
            lines.append(prefix.ljust(_LABEL_WIDTH) + line)
            prefix = ""
    return "\n".join(lines)


def _wrap_text(text: str, width: int) -> list[str]:
    """Wrap `text` to `width` columns. Keep its line breaks, and each shape on one line."""
    text = _SHAPE.sub(lambda match: match[0].replace(" ", _NO_BREAK_SPACE), text)
    return [
        line.replace(_NO_BREAK_SPACE, " ")
        for paragraph in text.splitlines()
        for line in wrap(paragraph, width, break_on_hyphens=False)
    ]


def _create_cells(result: ClaimResult) -> dict[str, str]:
    """Return the texts of a row by their labels, in display order."""
    claim, measured, verdict, is_error = result
    author = re.match(r"post \d|birnn", claim.source)
    author_name = author[0] if author else "source"
    statement = (claim.statement or claim.claim).replace("{expected}", str(claim.expected))
    cells = {f"{author_name} says": statement}
    if claim.source != author_name:
        cells["source"] = claim.source

    if is_error:
        cells["error"] = measured
    elif measured is not None:
        cells["measured"] = _describe_value(claim, measured)

    if verdict == POST_IS_WRONG:
        verdict += f": {claim.truth}"
    elif verdict == HOLDS:
        if claim.tolerance or claim.better:
            verdict += f": the expected result is {_format_value(claim.expected)}"
            verdict += _format_tolerance(claim)
    else:  # failed or skipped, so the measurement does not show the expected value
        cells["expected"] = format_measurement(claim, claim.expected) + _format_tolerance(claim)
    return {**cells, "verdict": verdict}


def _describe_value(claim: Claim, measured: Any) -> str:
    try:
        return format_measurement(claim, measured)
    except ValueError:
        return f"a value of an unexpected form: {measured!r}"


def format_measurement(claim: Claim, value: Any) -> str:
    """Return the sentence `claim.measurement`, filled in with `value`.

    Raises:
        ValueError: If `value` does not have the form of `claim.expected`.
    """
    fields = _split_value(claim, value)
    if len(fields) != len(_split_value(claim, claim.expected)):
        raise ValueError(f"{value!r} has another number of fields than {claim.expected!r}")
    texts = [_Field(_format_value(field)) for field in fields]
    return claim.measurement.format(*texts, all=_format_value(fields))


def _split_value(claim: Claim, value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if claim.pattern:
        match = re.fullmatch(claim.pattern, value)
        if not match:
            raise ValueError(f"{value!r} does not match the pattern {claim.pattern!r}")
        return list(match.groups())
    if len(claim.lines) > 1:
        return list(value.split("; "))
    return [value]


class _Field(NamedTuple):
    """An argument of `Claim.measurement`. A boolean takes the format spec "if true|if false"."""

    text: str

    def __format__(self, spec: str) -> str:
        if not spec:
            return self.text
        if self.text not in ("True", "False"):
            raise ValueError(f"the format spec {spec!r} needs a boolean, not {self.text!r}")
        true_text, false_text = spec.split("|")
        return true_text if self.text == "True" else false_text


def _format_tolerance(claim: Claim) -> str:
    """Return a suffix such as " (within 0.006, or higher)", or "" if the claim is exact."""
    conditions = []
    if claim.tolerance:
        tolerance = f"{claim.tolerance:.0%}" if claim.relative else f"{claim.tolerance:g}"
        conditions.append(f"within {tolerance}")
    if claim.better:
        conditions.append(f"or {claim.better}")
    return f" ({', '.join(conditions)})" if conditions else ""


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_format_value(element) for element in value)
    if isinstance(value, float):
        return f"{value:.7g}"
    return str(value)
