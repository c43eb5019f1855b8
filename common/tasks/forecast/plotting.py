"""Plots of the forecasts on the test split."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np

from ... import plots
from .dataset import ForecastDataset
from .metrics import compute_rmse


def _plot_target(axes: Any, data: ForecastDataset, positions: np.ndarray, title: str) -> None:
    """Plot the target at `positions`, which are in one series, and label `axes`."""
    series = data.backtest_series
    axes.plot(positions, series.target[positions], "k.-", linewidth=1, markersize=2, label="target")
    ticks = positions[:: len(positions) // 4 + 1]
    axes.set(title=title, xticks=ticks)
    times = data.spec.time_axis.format_steps(series.panel.steps[ticks])
    axes.set_xticklabels(
        [plots.escape_label(time) for time in times], fontproperties=plots.get_label_font()
    )
    name = series.panel.item_ids[series.series_indices[positions[0]]] or data.spec.table.target
    axes.set_ylabel(plots.escape_label(name), fontproperties=plots.get_label_font(10))
    axes.legend()


def plot_forecasts(
    path: Path, data: ForecastDataset, forecasts: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    """Plot the start of the longest test series. Each array is [test origins, horizon]."""
    series, horizon, origins = data.backtest_series, data.spec.horizon, data.test.origins
    longest_index = np.argmax(data.test.last_target - data.test.first_origin)
    rows = np.flatnonzero(series.series_indices[origins] == longest_index)
    rows = rows[origins[rows] - origins[rows[0]] < max(10 * horizon, 60)]
    positions = origins[rows] + 1
    all_positions = np.arange(positions[0], positions[-1] + 1)
    with plots.figure(path, 11, 6.5) as figure:
        figure.subplots_adjust(0.08, 0.06, 0.98, 0.95, hspace=0.3)
        multi_step_axes, one_step_axes = figure.subplots(2, 1, sharey=True)
        for start in range(0, len(rows), horizon // data.test.stride):
            window = all_positions[start * data.test.stride :][:horizon]
            index = rows[start], slice(len(window))
            [line] = multi_step_axes.plot(window, forecasts[index], "C0.-", markersize=3)
            band = multi_step_axes.fill_between(
                window, low[index], high[index], color="C0", alpha=0.2
            )
        line.set_label("forecast")
        band.set_label("80% interval")
        title = f"Forecasts from 1 to {horizon} steps ahead"
        _plot_target(multi_step_axes, data, all_positions, title)
        one_step_axes.plot(positions, forecasts[rows, 0], "C0", label="forecast")
        one_step_axes.plot(positions, series.target[positions - 1], "C1:", label="naive forecast")
        _plot_target(one_step_axes, data, all_positions, "One step ahead, with the naive forecast")


def plot_rmse_by_step(path: Path, errors_by_label: Mapping[str, np.ndarray]) -> None:
    """Plot the RMSE at each step of the horizon, for each [origins, horizon] array of errors."""
    with plots.figure(path, 6.5, 4) as figure:
        axes = figure.add_axes([0.14, 0.13, 0.83, 0.82])
        for label, errors in errors_by_label.items():
            steps = np.arange(errors.shape[1]) + 1
            axes.plot(steps, compute_rmse(errors, axis=0), ".-", label=label)
        axes.set(xlabel="steps ahead", ylabel="test RMSE", ylim=(0, None))
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend()
