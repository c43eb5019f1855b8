"""Matching a program's exception against the known failures in diagnoses.toml."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import tomli

from ..runtime import require_runtime

_MISSING_NAME_PATTERN = "(has no attribute|cannot import name)"


class Diagnosis(NamedTuple):
    """An entry of diagnoses.toml, whose header describes the fields."""

    error: str
    message_patterns: list[str]
    cause: str
    edit: str
    source_pattern: str = ""
    runtime: str | None = None

    def matches(self, message: str, source_context: str, runtime_name: str) -> bool:
        return (
            self.runtime in (None, runtime_name)
            and re.search(self.source_pattern, source_context) is not None
            and any(
                re.search(pattern.replace("{missing}", _MISSING_NAME_PATTERN), message)
                for pattern in self.message_patterns
            )
        )


def _load_diagnoses() -> list[Diagnosis]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return [Diagnosis(**entry) for entry in tomli.loads(text)["diagnosis"]]


# Loaded before the program starts, which may change the working directory or even replace `open`.
DIAGNOSES = _load_diagnoses()
_RUNTIME_NAME = require_runtime().name


def find_diagnosis(message: str, source_context: str) -> Diagnosis | None:
    """Return the first matching diagnosis, or None.

    Args:
        message: The exception, as "TypeName: message".
        source_context: The source lines around each frame of its traceback.
    """
    for diagnosis in DIAGNOSES:
        if diagnosis.matches(message, source_context, _RUNTIME_NAME):
            return diagnosis
    return None
