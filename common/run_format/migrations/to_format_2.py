"""Migration from format 1 to format 2."""

from __future__ import annotations

from typing import Any

_TASK_BY_INPUT_KIND = {"text": "language", "pairs": "seq2seq", "table": "regress"}


def migrate_options(options: dict[str, Any], tutorial: str, stored_spec: dict[str, Any]) -> None:
    """Replace `raw_pixels` with its inverse, `standardise`."""
    if "raw_pixels" in options:
        options["standardise"] = not options.pop("raw_pixels")


def migrate_spec(spec: dict[str, Any]) -> None:
    """Add the task's name, and the tokenizers that format 1 implied by a separator."""
    if "task" not in spec:
        spec["task"] = "classify" if "labels" in spec else _TASK_BY_INPUT_KIND[spec["reads"]]
    if spec["task"] == "language":
        spec.setdefault("warm_up", 0)
    if spec["task"] == "seq2seq":
        for side in (spec["source"], spec["target"]):
            side.setdefault("tokeniser", "spaces" if side["separator"] else "characters")
