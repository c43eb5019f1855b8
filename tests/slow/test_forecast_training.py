"""Tutorial 12 end to end: trends, short histories, known inputs, intermittent demand, resuming."""

from helpers import kill_in_process, load_variables, parse_metrics, run_in_process
from sample_series import (
    DAYS,
    ONE_EPOCH,
    TINY_OPTIONS,
    WEEKLY_SALES,
    make_daily_table,
    make_sales,
    no_forecast_plots,
    parse_forecasts,
    write_csv,
)

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures(no_forecast_plots.__name__)


@pytest.mark.parametrize(
    "add_trend",
    [
        pytest.param(lambda steps, y: 5 * steps + y, id="linear"),
        pytest.param(lambda steps, y: 1.02**steps * y, id="exponential"),
    ],
)
def test_forecast_extrapolates_trend(train_tutorial, tmp_path, add_trend):
    table = make_daily_table(157)
    table["y"] = add_trend(np.arange(157), table.y).round(2)
    path = write_csv(table[:150], tmp_path / "trend.csv")
    forecasts = [
        float(row[2])
        for row in train_tutorial("12", path, *TINY_OPTIONS, "--epochs", 2).predict(path)
    ]
    np.testing.assert_allclose(forecasts, table.y[150:], rtol=0.06)
    assert abs(np.mean(forecasts / table.y[150:]) - 1) < 0.03


def test_final_model_learns_from_held_out_splits(train_tutorial, tmp_path):
    table = make_sales()
    table.loc[:209, "y"] = 0  # the whole train split
    path = write_csv(table, tmp_path / "sales.csv")
    rows = train_tutorial("12", path, *ONE_EPOCH).predict(path)
    forecasts, low, high = np.array(rows)[:, 2:].astype(float).T
    np.testing.assert_allclose(forecasts, WEEKLY_SALES, atol=15)
    assert (high - low < 200).all()


def test_forecast_keeps_season_with_24_months(train_tutorial, tmp_path):
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    y = 100 + 80 * (months.month == 12) + np.random.RandomState(0).randn(24).round(1)
    path = write_csv(pd.DataFrame({"date": months, "y": y}), tmp_path / "sales.csv")
    forecasts = parse_forecasts(train_tutorial("12", path, *ONE_EPOCH).predict(path))
    np.testing.assert_allclose(forecasts, [100] * 11 + [180], atol=12)


def test_known_promotions_are_forecast_and_scored_from_directory(train_tutorial, tmp_path):
    table = make_sales().assign(promotion=(np.random.RandomState(1).rand(280) < 0.15).astype(int))
    table.loc[273:, "promotion"] = [0, 1, 0, 0, 1, 0, 0]
    expected = WEEKLY_SALES * (1 + table.promotion[273:])
    table["y"] *= 1 + table.promotion
    table.loc[273:, "y"] = np.nan
    directory = tmp_path / "tables"
    directory.mkdir()
    train_path = write_csv(table[:245], directory / "train.csv")
    test_path = write_csv(table[245:], directory / "test.csv")
    run = train_tutorial("12", directory, *ONE_EPOCH, "--known", "promotion")
    metrics = parse_metrics(run.stdout)
    assert metrics["test part"] == "2023-09-04 to 2023-10-01"
    assert float(metrics["test RMSE"]) < 10 < float(metrics["test RMSE of the last season"])
    np.testing.assert_allclose(parse_forecasts(run.predict(directory)), expected, rtol=0.08)
    [[_, prediction, message]] = run.predict(train_path, status=2)
    assert (prediction, "promotion" in message) == ("NA", True)
    scores = parse_metrics(run_in_process("score", run.directory, test_path).stdout)
    assert float(scores["RMSE"]) == pytest.approx(float(metrics["test RMSE"]), 1e-4)


def test_intermittent_forecast_is_mean(train_tutorial, tmp_path):
    random = np.random.RandomState(0)
    demand = 5 * (random.rand(30, 120) < 0.2)  # the mean is 1, and the median 0
    table = pd.concat(
        pd.DataFrame({"date": DAYS[:120], "y": y, "part": f"p{index}"})
        for index, y in enumerate(demand)
    )
    path = write_csv(table, tmp_path / "parts.csv")
    forecasts = parse_forecasts(train_tutorial("12", path, *ONE_EPOCH).predict(path))
    assert forecasts.mean() == pytest.approx(1, abs=0.15)


def test_resume_restores_lstm_state_and_smoothing(tmp_path):
    table = pd.concat(make_sales(DAYS[:120], seed=seed).assign(shop=seed) for seed in range(3))
    options = ["--data", write_csv(table, tmp_path / "sales.csv"), *ONE_EPOCH]
    uninterrupted, resumed = tmp_path / "uninterrupted", tmp_path / "resumed"
    expected = run_in_process("12", *options, "--out", uninterrupted).stdout
    kill_in_process("12", *options, "--out", resumed, after_step=2)
    assert run_in_process("12", "--out", resumed, "--resume").stdout == expected
    np.testing.assert_equal(load_variables(resumed), load_variables(uninterrupted))
