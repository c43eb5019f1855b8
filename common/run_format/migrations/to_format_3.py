"""Migration from format 2 to format 3."""

from __future__ import annotations

from itertools import combinations
from typing import Any, Mapping, Sequence

_RENAMED_OPTIONS = {
    "09_seq2seq": {"min_updates": "min_epoch_updates"},
    "12_forecast": {"min_updates": "min_epoch_updates", "max_steps": "latest_steps"},
    "13_birnn_text": {"min_updates": "min_epoch_updates"},
}


def migrate_options(options: dict[str, Any], tutorial: str, stored_spec: dict[str, Any]) -> None:
    """Rename options, and set those whose new default would change the run."""
    for old_name, new_name in _RENAMED_OPTIONS.get(tutorial, {}).items():
        if old_name in options:
            options[new_name] = options.pop(old_name)
    if tutorial == "10_birnn_tuned":
        options.setdefault("pool", 1)  # uniform sampling, without hard example mining
        if stored_spec and stored_spec["shape"][0] % options.get("rows_per_step", 1):
            options["rows_per_step"] = 1  # format 2 did not pad the last step
    if tutorial == "13_birnn_text":
        options.setdefault("no_crf", True)
    if options.get("data") and "decimal" in options and "columns" in stored_spec:
        # Format 2 read 1.031 as a fraction. That is now ambiguous without --decimal.
        options["decimal"] = stored_spec.get("decimal") or "point"


def migrate_spec(spec: dict[str, Any]) -> None:
    """Describe the single-series forecaster of format 2 by settings that give the same inputs."""
    if spec["task"] != "forecast" or "scales" in spec:
        return
    floor = 0.0 if spec["never_negative"] else None
    spec.update(
        id_columns=[],
        aggregate="mean",
        min_steps=spec.pop("lags") + 1,
        ages=[],
        sets_wild_aside=False,
        scales={"": {"log_unit": spec["knee"], "centre": 0.0, "spread": 1.0, "floor": floor}},
        can_resume=False,  # tutorial 12 no longer builds this model's graph
    )


def name_carried_values(
    values: Sequence[Any],
    value_shapes: Sequence[tuple[int, ...]],
    shapes_by_name: Mapping[str, Sequence[tuple[int, ...]]],
) -> dict[str, list[Any]] | None:
    """Assign names to a checkpoint's carried values, which format 2 stored as one flat list.

    This step needs the script's `loop.carry` call, so it runs there and not at load.

    Args:
        values: The stored arrays and numbers, ordered by their sorted names.
        value_shapes: The shape of each element of `values`.
        shapes_by_name: The shapes of the flattened initial value of each carried name.

    Returns:
        The values by name, or None unless exactly one subset of the names matches the shapes.
    """
    matches = [
        names
        for name_count in range(len(shapes_by_name) + 1)
        for names in combinations(sorted(shapes_by_name), name_count)
        if [shape for name in names for shape in shapes_by_name[name]] == list(value_shapes)
    ]
    if len(matches) != 1:
        return None
    remaining = iter(values)
    return {name: [next(remaining) for _ in shapes_by_name[name]] for name in matches[0]}
