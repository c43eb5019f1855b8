"""The chain of migrations from every released format to the current one.

It runs in memory when a run is loaded. model.json is never rewritten, because the data
fingerprint hashes it. Resuming does rewrite run.json, so the two files have separate versions.
"""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from . import to_format_2, to_format_3, to_format_4, to_format_5

# _STEPS[n - 1] migrates from format n.
_STEPS = [to_format_2, to_format_3, to_format_4, to_format_5]
FORMAT_VERSION = len(_STEPS) + 1


def migrate_options(metadata: dict[str, Any], stored_spec: dict[str, Any]) -> None:
    """Update `metadata["options"]` in place to the options that now reproduce the run.

    Args:
        metadata: The content of run.json.
        stored_spec: The unmigrated model.json; empty if the run has no checkpoint.
    """
    for step in _STEPS[metadata["format"] - 1 :]:
        step.migrate_options(metadata["options"], metadata["tutorial"], stored_spec)


def migrate_spec(stored_spec: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `stored_spec`, the content of model.json, in the current format."""
    spec = deepcopy(stored_spec)
    # Formats 1 to 3 store no version. Their steps only add missing keys, so both can always run.
    for step in _STEPS[spec.pop("format", 1) - 1 :]:
        step.migrate_spec(spec)
    return spec
