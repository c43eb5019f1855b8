"""Forecast metrics and their transcript lines.

`errors` are forecasts minus targets, [origins, horizon]. NaN marks a target that is not scored.
"""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np
import pandas as pd

from ...run_context import RunContext
from ..base import print_baseline
from .series import ScaledSeries
from .splits import Split
from .statistics import compute_naive_mae

BASELINES = ["the last value", "the last season"]


def compute_rmse(errors: np.ndarray, axis: int | None = None) -> Any:
    """Return the root mean squared error along `axis`; NaN where all `errors` are NaN."""
    counts = (~np.isnan(errors)).sum(axis)
    return np.sqrt(np.nansum(np.square(errors), axis, float) / np.where(counts, counts, np.nan))


def compute_mase_scales(series: ScaledSeries, last_history: np.ndarray) -> np.ndarray:
    """Return each series' seasonal naive MAE up to its position in `last_history`, inclusive."""
    histories = map(slice, series.panel.offsets, last_history + 1)
    season_length = series.config.season_length
    return np.array([compute_naive_mae(series.target[steps], season_length) for steps in histories])


def compute_mase(errors: np.ndarray, series_indices: np.ndarray, scales: np.ndarray) -> float:
    """Return the mean absolute scaled error, averaged over the series.

    Args:
        errors: [origins, horizon].
        series_indices: [origins].
        scales: [series], from `compute_mase_scales`. A series with 0 or NaN is excluded.
    """
    error_sums = np.bincount(series_indices, np.nansum(np.abs(errors), axis=1), len(scales))
    error_counts = np.bincount(series_indices, (~np.isnan(errors)).sum(axis=1), len(scales))
    divisors = scales * error_counts
    is_defined = np.nan_to_num(divisors) > 0
    if not is_defined.any():
        return np.nan
    return float(np.mean(error_sums[is_defined] / divisors[is_defined]))


def compute_coverage(low: np.ndarray, high: np.ndarray, targets: np.ndarray) -> float:
    """Return the fraction of the non-NaN `targets` that lie between `low` and `high`."""
    is_observed = ~np.isnan(targets)
    observed = targets[is_observed]
    return float(np.mean((low[is_observed] <= observed) & (observed <= high[is_observed])))


def compute_interval_margins(errors: np.ndarray, quantile: float) -> np.ndarray:
    """Return the [horizon] half-widths of a conformal interval that covers `quantile` of errors.

    A forecast step without any `errors` gets the margin of a neighboring step.
    """
    margins = []
    for step_errors in np.abs(errors.T):
        sorted_errors = np.sort(step_errors[~np.isnan(step_errors)])
        rank = min(int(np.ceil(quantile * (len(sorted_errors) + 1))), len(sorted_errors))
        margins.append(sorted_errors[rank - 1] if rank else np.nan)
    return pd.Series(margins).ffill().bfill().to_numpy(np.float32)


def print_metrics(
    series: ScaledSeries,
    split: Split,
    last_history: np.ndarray,
    outputs: Sequence[np.ndarray],
    forecasts_by_component: Mapping[str, np.ndarray],
    prefix: str = "test ",
) -> dict[str, np.ndarray]:
    """Print the RMSE, the MASE, the bias and the coverage on `split`, beside the baselines'.

    Args:
        series: The observations.
        split: The origins and the targets.
        last_history: [series]: the last position of the steps that scale the MASE.
        outputs: The forecasts and their lower and upper bounds, each [origins, horizon].
        forecasts_by_component: Further forecasts to score.
        prefix: The start of each label.

    Returns:
        The errors of each baseline and each component, by label.
    """
    (forecasts, low, high), targets = outputs, series.get_targets(split)
    others = {**dict(zip(BASELINES, series.compute_baselines(split))), **forecasts_by_component}
    errors, errors_by_label = forecasts - targets, {k: v - targets for k, v in others.items()}
    scaling = series.series_indices[split.origins], compute_mase_scales(series, last_history)
    rmse, mase = compute_rmse(errors), compute_mase(errors, *scaling)
    mase_by_label = {label: compute_mase(e, *scaling) for label, e in errors_by_label.items()}

    print(f"{prefix}RMSE: {rmse:.6g}")
    for label, other_errors in errors_by_label.items():
        other_rmse = compute_rmse(other_errors)
        if label in BASELINES:
            is_beaten = rmse < other_rmse or mase < mase_by_label[label]
            print_baseline(f"{prefix}RMSE", label, f"{other_rmse:.6g}", is_beaten)
        else:
            print(f"{prefix}RMSE of {label}: {other_rmse:.6g}")
    if not np.isnan(mase):
        print(f"{prefix}MASE: {mase:.4f}")
        for label, other_mase in mase_by_label.items():
            print(f"{prefix}MASE of {label}: {other_mase:.4f}")
    print(f"{prefix}bias: {np.nanmean(errors):.6g}")
    print(f"{prefix}readings inside the 80% interval: {compute_coverage(low, high, targets):.1%}")
    return errors_by_label


def store_results(run: RunContext) -> None:
    """Copy the test metrics from `run.curves`, which survive a resume after the test."""
    for name in ("test_RMSE", "test_coverage"):
        [(_, run.results[name.lower()])] = run.curves[name]
