"""Migration from format 3 to format 4."""

from __future__ import annotations

from typing import Any

_FORECAST_KEYS = {
    "clock": "time_axis",
    "season": "season_length",
    "context": "context_length",
    "min_steps": "min_length",
    "ages": "lags",
    "cycles": "calendar_periods",
    "sets_wild_aside": "masks_outliers",
    "seasonal_ratio": "seasonal_error_ratio",
    "takes_logs": "uses_log_transform",
    "trends": "is_differenced",
    "scales": "scalers",
}
_TIME_AXIS_KEYS = {
    "step": "step_size",
    "phase": "offset",
    "months": "months_per_step",
    "day": "anchor_day",
    "days": "days_of_month",
    "open_steps": "active_slots",
}
_SCALER_KEYS = {"centre": "center", "spread": "scale", "floor": "lower_bound"}


def migrate_options(options: dict[str, Any], tutorial: str, stored_spec: dict[str, Any]) -> None:
    """Disable data augmentation for a run of tutorial 13 that predates `--min-sentences`."""
    if tutorial == "13_birnn_text":
        options.setdefault("min_sentences", 0)


def migrate_spec(spec: dict[str, Any]) -> None:
    """Rename the forecaster's keys."""
    if spec["task"] != "forecast":
        return
    _rename_keys(spec, _FORECAST_KEYS)
    _rename_keys(spec["time_axis"], _TIME_AXIS_KEYS)
    for scaler in spec["scalers"].values():
        _rename_keys(scaler, _SCALER_KEYS)


def _rename_keys(mapping: dict[str, Any], new_by_old: dict[str, str]) -> None:
    """Rename in place. A spec from format 2 lacks some keys, which then take their defaults."""
    for old_key, new_key in new_by_old.items():
        if old_key in mapping:
            mapping[new_key] = mapping.pop(old_key)
