"""Migration from format 4 to format 5."""

from __future__ import annotations

from typing import Any


def migrate_options(options: dict[str, Any], tutorial: str, stored_spec: dict[str, Any]) -> None:
    """Set the new options so that a resumed run continues as it began."""
    if tutorial == "08_logistic_regression":  # keep its learning rate and batch size
        options.update(relative_rate=0, max_batch_size=0)
    elif tutorial == "12_forecast":
        _migrate_forecast_options(options, stored_spec)
    elif tutorial == "13_birnn_text":  # its vocabularies list every word
        options.setdefault("min_count", 1)


def _migrate_forecast_options(options: dict[str, Any], stored_spec: dict[str, Any]) -> None:
    if isinstance(options.get("target"), str):
        options["target"] = [options["target"]]
    options.setdefault("missing", ["none"])  # no value was refused as a possible sentinel
    options.setdefault("layout", "long")
    if stored_spec:  # otherwise training starts anew
        is_single_series = len(stored_spec.get("scalers") or stored_spec.get("scales") or [""]) == 1
        options.setdefault("base", "linear" if is_single_series else "smoothing")
        options.update(row_length=0, no_robust=True, fixed_interval=True)


def migrate_spec(spec: dict[str, Any]) -> None:
    """Add the forecaster's new keys, with their features off. Those of other tasks are optional."""
    if spec["task"] != "forecast":
        return
    spec.pop("masks_outliers", None)
    spec.update(layout="long", target_columns=[], known_columns=[], checks_sentinels=False)
    spec.update(ignored_columns=[], target_range=[])
    spec.update(origin_stride=1, intermittent_fraction=0.0, is_robust=False, has_annual_peaks=False)
    spec.update(test_length=0, test_table=None, backtest_normalization=None)
    spec["latest_steps"] = 2 * spec["context_length"] + max(spec["lags"], default=0)
    for scaler in spec["scalers"].values():
        scaler.update(known_effects=[], annual_peaks=[], summary=None)
