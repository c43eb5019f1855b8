"""Synthetic time series, and helpers for the tests of tutorial 12."""

from unittest.mock import MagicMock

from common.parsers.read_options import INFER_ALL
from common.tasks.forecast import SeriesOptions, plotting, reading

import numpy as np
import pandas as pd
import pytest

TINY_OPTIONS = ["--target", "y", "--lstm-size", 4, "--min-epoch-updates", 4, "--threads", 1]
ONE_EPOCH = [*TINY_OPTIONS, "--epochs", 1]
WEEKLY_SALES = np.array([100, 110, 100, 120, 200, 400, 20])
DAYS = pd.date_range("2023-01-02", periods=280)  # from a Monday to a Sunday


def make_daily_table(day_count):
    """Return a target y with a weekly season and unit noise, and an unrelated covariate."""
    random = np.random.RandomState(0)
    y = 50 + 10 * np.sin(2 * np.pi * np.arange(day_count) / 7) + random.randn(day_count)
    dates = pd.date_range("2020-01-01", periods=day_count)
    return pd.DataFrame({"date": dates, "y": y.round(2), "other": random.rand(day_count).round(4)})


def make_sales(days=DAYS, scale=1, seed=0):
    """Return a target y that follows `WEEKLY_SALES` with unit noise, times `scale`."""
    noise = np.random.RandomState(seed).randn(len(days))
    y = scale * (WEEKLY_SALES[days.weekday] + noise)
    return pd.DataFrame({"date": days, "y": y.round(3)})


def write_csv(table, path, **csv_options):
    table.to_csv(path, index=False, **csv_options)
    return path


def _write_table(path, table):
    """Write `table`, a DataFrame or a text. With None, the file already exists."""
    if table is not None:
        text = table if isinstance(table, str) else table.to_csv(index=False)
        path.write_bytes(text.encode())
    return path


def read_training_table(directory, table, name="train.csv", **options):
    """Return the LoadedPanel that tutorial 12 reads from `table` with `options`."""
    path = _write_table(directory / name, table)
    return reading.load_training_panel(SeriesOptions(data=str(path), **options))


def read_new_table(directory, table, spec, read_options=INFER_ALL, horizon=0):
    """Return the Panel that predict reads from `table` for a run with `spec`."""
    path = _write_table(directory / "new.csv", table)
    panel = reading.load_panel(path, spec, read_options)
    reading.validate_future_values(path, panel, spec, horizon)
    return panel


def get_series(loaded):
    """Return the targets of a LoadedPanel, indexed by formatted time."""
    return pd.Series(loaded.panel.target, loaded.spec.time_axis.format_steps(loaded.panel.steps))


def parse_forecasts(rows):
    """Return the forecasts in predict's `rows`, indexed by item id and time."""
    return pd.DataFrame(rows).astype({2: float}).set_index([0, 1])[2]


@pytest.fixture
def no_forecast_plots(no_plots, monkeypatch):
    for name in ("plot_forecasts", "plot_rmse_by_step"):
        monkeypatch.setattr(plotting, name, MagicMock())
