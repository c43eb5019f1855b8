"""The forecaster's data, without a model: statistics, known effects, splits and directories."""

from common.tasks import forecast
from common.tasks.forecast import ScaledSeries, Split, config, statistics
from common.tasks.forecast.batches import WindowLoader
from helpers import expect_error
from sample_series import DAYS, WEEKLY_SALES, make_daily_table, make_sales, write_csv

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def load(tmp_path):
    """A function that loads a table, or a directory of `train` and further tables by name."""

    def load_tables(train, known=(), **other_tables):
        for name, table in {"train": train, **other_tables}.items():
            write_csv(table, tmp_path / f"{name}.csv")
        return forecast.load(forecast.SeriesOptions(data=str(tmp_path), target="y", known=known))

    return load_tables


def compute_seasonal_naive_forecast(data):
    """Return the final forecast of a model that repeats the last season of its lags."""
    series, spec = data.final_series, data.spec
    lagged = series.get_inputs(series.future_split.origins)[:, spec.feature_count :]
    return series.to_forecasts(series.future_split, lagged[:, spec.seasonal_naive_lags])[0]


@pytest.mark.parametrize(
    ("increment", "growth_rate", "is_differenced", "uses_log_transform"),
    [
        pytest.param(0, 1, False, False, id="stationary"),
        pytest.param(5, 1, True, False, id="linear"),
        pytest.param(0, 1.02, True, True, id="exponential"),
    ],
)
def test_normalization_detects_trend(
    load, increment, growth_rate, is_differenced, uses_log_transform
):
    steps, table = np.arange(150), make_daily_table(150)[["date", "y"]]
    table["y"] = (increment * steps + growth_rate**steps * table.y).round(2)
    data = load(table)
    assert data.spec.normalization.is_differenced == [is_differenced]
    assert data.spec.normalization.uses_log_transform == uses_log_transform
    np.testing.assert_allclose(compute_seasonal_naive_forecast(data), table.y[-7:], 1e-5)


def test_scale_covers_regular_bursts(load):
    table = make_sales()
    table.loc[5::37, "y"] += 300
    [scaler] = load(table).spec.normalization.scalers.values()
    assert scaler["scale"] == pytest.approx(300 / 5, 0.02)  # the mean error is about 17


def test_clip_extremes_bounds_spike_and_keeps_recurring_peak():
    values = np.tile([-1.0, 0, 1], 20)
    values[5] = 1000
    assert statistics.clip_extremes(values).max() == 10
    values[[25, 45]] = 1000
    np.testing.assert_array_equal(statistics.clip_extremes(values), values)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        pytest.param([0, 2, 0, 0, 1, 0, 0, 0, 3, 0, 1, 0, 0, 0, 0, 2], True, id="rare_demand"),
        pytest.param([5, 4, 6, 5, 7, 0, 0] * 3, False, id="closed_at_weekends"),
        pytest.param([0] * 10 + [3, 4, 5] * 4, False, id="launched_late"),
        pytest.param([0] * 20, False, id="never_sold"),
    ],
)
def test_is_intermittent(target, expected):
    assert statistics.is_intermittent(np.array(target, float), season_length=7) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        pytest.param(20 * np.sin(np.arange(24) * np.pi / 12), 24, id="smooth"),
        pytest.param(WEEKLY_SALES, 7, id="weekly"),
        pytest.param([0], 1, id="random_walk"),
    ],
)
def test_detect_season_length(pattern, expected):
    target = np.resize(pattern, 400) + np.random.RandomState(0).randn(400).cumsum()
    assert statistics.detect_season_length([target]) == expected


@pytest.mark.parametrize(
    ("peak_years", "expected_peak"),
    [
        pytest.param([2020, 2021], 900, id="twice"),
        pytest.param([2021], WEEKLY_SALES[5], id="once"),
    ],
)
def test_annual_peak_needs_two_occurrences(load, peak_years, expected_peak):
    table = make_sales(pd.date_range("2019-11-04", "2022-06-12"))  # it ends on a Sunday
    table.loc[table.date.isin([pd.Timestamp(year, 6, 18) for year in peak_years]), "y"] = 900
    expected = [*WEEKLY_SALES[:5], expected_peak, WEEKLY_SALES[6]]
    np.testing.assert_allclose(compute_seasonal_naive_forecast(load(table)), expected, atol=5)


@pytest.mark.parametrize(
    "apply_effect",
    [
        pytest.param(lambda y, promotion: y + 50 * promotion, id="additive"),
        pytest.param(lambda y, promotion: y * (1 + promotion), id="multiplicative"),
    ],
)
def test_known_effect_moves_to_future_promotions(load, apply_effect):
    promotions = (np.random.RandomState(1).rand(280) < 0.2).astype(int)
    promotions[-14:-7], promotions[-7:] = [1, 0, 0, 1, 0, 0, 0], [0, 1, 0, 0, 1, 0, 0]
    table = make_sales().assign(promotion=promotions)
    table["y"] = apply_effect(table.y, promotions).where(table.index < 273)
    actual = compute_seasonal_naive_forecast(load(table, known=["promotion"]))
    np.testing.assert_allclose(actual, apply_effect(WEEKLY_SALES, promotions[-7:]), 0.03, atol=3)


def test_inputs_depend_on_future_of_known_column_only(load):
    data = load(make_daily_table(100).assign(price=np.arange(100) % 5), known=["price"])
    series, spec, origins = data.final_series, data.spec, np.arange(91)
    is_affected = {}
    for column_index, name in enumerate(spec.table.input_names):
        panel = series.panel._replace(values=series.panel.values.copy())
        panel.values[91:, column_index] += 0.5
        spec.normalization.scalers[""]["summary"] = None  # keep the stored scaler
        changed = ScaledSeries(spec, spec.normalization, panel, spec.known_inputs)
        is_affected[name] = (changed.get_inputs(origins) != series.get_inputs(origins)).any()
    assert is_affected == {"y": False, "other": False, "price": True}


def test_large_dataset_scores_each_observation_once(load, monkeypatch):
    monkeypatch.setattr(config, "_MAX_FORECASTS_WITHOUT_STRIDE", 10)
    table = make_daily_table(100)
    data = load(table)
    series, targets = data.backtest_series, data.backtest_series.get_targets(data.test)
    np.testing.assert_allclose(targets[~np.isnan(targets)], table.y[80:])
    [actual] = series.run_model(lambda x: [x], data.test)
    np.testing.assert_array_equal(actual, series.get_inputs(np.array([79, 86, 93])))


def test_window_loader_cuts_long_series_into_rows(load):
    data = load(pd.concat(make_sales(DAYS[:100], seed=seed).assign(shop=seed) for seed in range(3)))
    split = Split(np.array([0, 100, 200]), np.array([1, 101, 201]), np.array([90, 190, 290]))
    loader = WindowLoader(data.final_series, split, batch_size=3, num_steps=10, row_length=10)
    windows = loader.sample_epoch(len(loader), seed=[0])
    assert all(window.is_first for window in windows)
    assert np.sort([window.positions for window in windows], None).tolist() == list(split.origins)


@pytest.mark.parametrize("first_test_row", [90, 0], ids=["continues", "repeats_history"])
def test_directory_defines_splits(load, first_test_row):
    table = make_daily_table(100)
    data = load(table[:70], valid=table[70:90], test=table[first_test_row:])
    np.testing.assert_allclose(data.final_series.target, table.y)
    assert data.format_time_range(data.valid) == "2020-03-11 to 2020-03-30"
    assert data.format_time_range(data.test) == "2020-03-31 to 2020-04-09"


def test_directory_without_dates_appends_test_rows(load):
    table = make_daily_table(100)[["y", "other"]]
    data = load(table[:90], test=table[90:])
    np.testing.assert_allclose(data.final_series.target, table.y)
    assert data.format_time_range(data.test) == "row 91 to row 100"


def test_directory_rejects_shuffled_split(load):
    table = make_daily_table(100)
    is_test = np.random.RandomState(0).rand(100) < 0.4
    with expect_error("splits_overlap"):
        load(table[~is_test], test=table[is_test])


def test_directory_rejects_series_without_history(load):
    table = pd.concat(make_sales(DAYS[:40], seed=seed).assign(shop=f"s{seed}") for seed in range(3))
    with expect_error("unknown_series"):
        load(table[table.shop != "s2"], test=table[table.shop == "s2"])
