"""Tutorial 12 on a single series: its components, data leakage, metrics and predict."""

import json
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from common.datasets.download import fetch_dataset
from common.datasets.registry import BEIJING_PM25
from common.parsers.read_options import ReadOptions
from common.run_format.spec_file import load_spec_file
from common.tasks import forecast
from common.tasks.forecast import ForecastSpec, plotting
from common.tasks.forecast.batches import WindowLoader
from common.tasks.forecast.metrics import compute_rmse
from common.tf1 import tf
from helpers import (
    assert_error,
    create_session,
    expect_error,
    import_script,
    parse_metrics,
    parse_tsv,
    run_in_process,
)
from sample_series import (
    TINY_OPTIONS,
    make_daily_table,
    no_forecast_plots,
    write_csv,
)

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

TINY = [*TINY_OPTIONS, "--epochs", 2]


def create_spy(owner, name):
    """Record the calls of the function or method `name`, which still runs."""
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@contextmanager
def record_updates():
    """Yield a list that receives the fed and the final RNN states of each training update."""
    session_run, updates = tf.Session.run, []

    def run_and_record(session, fetches, feed_dict=None, **keywords):
        results = session_run(session, fetches, feed_dict, **keywords)
        if isinstance(fetches, list) and isinstance(fetches[0], tf.Operation) and feed_dict:
            fed_states = [value for key, value in feed_dict.items() if isinstance(key, tuple)]
            updates.append(SimpleNamespace(fed_states=fed_states, final_state=results[-1]))
        return results

    with patch.object(tf.Session, "run", run_and_record):
        yield updates


@pytest.fixture(scope="module")
def daily_run(tmp_path_factory):
    """A run on 400 days, three of them without a target."""
    directory = tmp_path_factory.mktemp("daily")
    table = make_daily_table(400)
    table.loc[[30, 31, 350], "y"] = np.nan
    table["kind"] = np.array(["a", "b", "c"])[np.arange(400) % 3]
    path = write_csv(table, directory / "daily.csv")
    plot_spy, savefig_spy = create_spy(plotting, "plot_forecasts"), create_spy(Figure, "savefig")
    with plot_spy as plot, savefig_spy as savefig, record_updates() as updates:
        run = run_in_process("12", "--data", path, *TINY, "--out", directory / "run")
    run.table, run.directory, run.updates = table, directory / "run", updates
    _, run.data, *run.test_forecasts = plot.call_args[0]  # the forecast, low and high arrays
    run.figures = {Path(call[0][1]).name: call[0][0] for call in savefig.call_args_list}
    run.predictions = predict_rows(run, path)
    return run


def predict_rows(run, path, status=0):
    """Return the rows that predict prints for `path`, without their first column, its name."""
    result = run_in_process("predict", run.directory, path, status=status)
    return [row[1:] for row in parse_tsv(result.stdout)]


def compute_naive_errors(target, first_target, horizon, season_length, fill_period=1):
    """Return the naive and the seasonal naive errors, [origins, horizon], by pandas' shift."""
    steps = range(1, horizon + 1)
    filled = target.groupby(target.index % fill_period).ffill()
    targets = pd.concat([target.shift(-step) for step in steps], axis=1).to_numpy()
    naive = filled.to_numpy()[:, None]
    seasonal = pd.concat([filled.shift(season_length - step) for step in steps], axis=1).to_numpy()
    return [(forecasts - targets)[first_target - 1 :] for forecasts in (naive, seasonal)]


def test_smoothing_cell_matches_holt_winters(graph):
    """The reference uses absolute levels, as in Hyndman and Athanasopoulos, section 8.3."""
    tutorial = import_script("12")
    alpha, beta, gamma, phi = 0.3, 0.2, 0.4, tutorial.DAMPING
    y = np.random.RandomState(0).randn(30).cumsum()
    cell = tutorial.SmoothingCell([[alpha], [beta], [gamma]], 4, horizon=6, max_error=np.inf)
    state = cell.build_initial_state(tf.constant(y[None, :4] - y[3], tf.float32))
    changes = tf.constant(np.diff(y)[None, 3:, None], tf.float32)
    outputs, _ = tf.nn.dynamic_rnn(cell, (changes, tf.ones_like(changes)), initial_state=state)
    actual = y[-1] + create_session().run(cell.extrapolate(outputs))[0, -1]

    level, trend, offsets = y[:4].mean(), 0, list(y[:4] - y[:4].mean())
    for observation in y[4:]:
        new_level = alpha * (observation - offsets[-4]) + (1 - alpha) * (level + phi * trend)
        trend = beta * (new_level - level) + (1 - beta) * phi * trend
        offsets.append(gamma * (observation - new_level) + (1 - gamma) * offsets[-4])
        level = new_level
    expected = [
        level + sum(phi**k for k in range(1, h + 2)) * trend + offsets[h % 4 - 4] for h in range(6)
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_fit_ridge_drops_only_missing_targets():
    random = np.random.RandomState(0)
    x, y = random.randn(50, 3), random.randn(50, 2)
    y[:20, 1] = np.nan
    [kernel] = import_script("12").fit_ridge(x, y, [2.0])
    for step, first_row in ((0, 0), (1, 20)):
        design = np.c_[x, np.ones(50)][first_row:]
        gram = design.T @ design + 2 * np.eye(4)
        expected = np.linalg.solve(gram, design.T @ y[first_row:, step])
        np.testing.assert_allclose(kernel[:, step], expected)


def test_bound_residuals_limits_influence_of_spike():
    tutorial, random = import_script("12"), np.random.RandomState(0)
    x = random.randn(100, 2)
    y = x @ [[1.0], [-2.0]] + 0.01 * random.randn(100, 1)
    y[7] = 1e6
    bounded = tutorial.bound_residuals(x, y)
    [kernel] = tutorial.fit_ridge(x, bounded, [1e-6])
    np.testing.assert_allclose(kernel[:, 0], [1, -2, 0], atol=0.01)


def test_window_loader_covers_each_origin_in_order(tmp_path):
    table = pd.concat(make_daily_table(length).assign(shop=length) for length in (30, 90, 300))
    path = write_csv(table, tmp_path / "shops.csv")
    data = forecast.load(forecast.SeriesOptions(data=str(path), target="y"))
    loader = WindowLoader(data.backtest_series, data.train, batch_size=2, num_steps=5)
    origins, previous_ends = [], None
    for window in loader.sample_epoch(len(loader), seed=[0]):
        is_origin = window.positions >= 0
        if not window.is_first:
            assert (window.positions[:, 0] == previous_ends + 1)[is_origin[:, 0]].all()
        previous_ends = window.positions[:, -1]
        origins += window.positions[is_origin].tolist()
        _, targets = loader.load_window(window)
        assert np.isnan(targets[~is_origin]).all()
        is_last_origin = np.isin(window.positions, data.train.last_target - 1)
        assert np.isnan(targets[is_last_origin, 1:]).all()  # they are in the validation split
    assert sorted(origins) == data.train.origins.tolist()


def test_training_carries_state_between_windows(daily_run):
    updates = daily_run.updates
    assert len(updates) == 16  # the four windows of one batch, in each of four epochs
    for index, update in enumerate(updates):
        is_first_window = index % 4 == 0
        expected = [] if is_first_window else [updates[index - 1].final_state]
        np.testing.assert_equal(update.fed_states, expected)


@pytest.mark.usefixtures(no_forecast_plots.__name__)
def test_backtest_ignores_later_observations(daily_run, train_tutorial, tmp_path):
    """Change every column from day 350 on, which is in the test split and has no target."""
    table = daily_run.table.copy()
    table.loc[350:, ["y", "other"]] *= -3
    table.loc[350:, "kind"] = "a"
    changed_run = train_tutorial("12", write_csv(table, tmp_path / "changed.csv"), *TINY)
    assert changed_run.stdout.split("test RMSE")[0] == daily_run.stdout.split("test RMSE")[0]
    original = np.array(daily_run.test_forecasts)
    changed = np.array(plotting.plot_forecasts.call_args[0][2:])
    origin_count = 350 - daily_run.data.test.first_origin[0]
    np.testing.assert_array_equal(changed[:, :origin_count], original[:, :origin_count])
    assert (changed[0, origin_count + 1 :] != original[0, origin_count + 1 :]).all()


def test_baseline_metrics_match_pandas(daily_run):
    metrics, target = parse_metrics(daily_run.stdout), daily_run.table.y
    assert metrics["test part"] == "2020-11-16 to 2021-02-03"
    naive_errors = compute_naive_errors(target, 320, horizon=7, season_length=7, fill_period=7)
    train_mae = target[:263].diff(7).abs().mean()
    for label, errors in zip(("the last value", "the last season"), naive_errors):
        rmse, mase = np.sqrt(np.nanmean(errors**2)), np.nanmean(np.abs(errors)) / train_mae
        assert float(metrics[f"test RMSE of {label}"]) == pytest.approx(rmse, 1e-5)
        assert float(metrics[f"test MASE of {label}"]) == pytest.approx(mase, 1e-2)


def test_ensemble_approaches_noise_level(daily_run):
    metrics = parse_metrics(daily_run.stdout)
    assert float(metrics["test RMSE"]) < 1.3  # the noise alone gives 1
    assert float(metrics["test RMSE of a linear model"]) < 1.3
    assert 70 < float(metrics["test readings inside the 80% interval"].rstrip("%")) < 90


def test_bias_is_mean_error(daily_run):
    metrics, target = parse_metrics(daily_run.stdout), daily_run.table.y
    targets = np.column_stack([target.shift(-step)[319:-1] for step in range(1, 8)])
    expected = np.nanmean(daily_run.test_forecasts[0] - targets)
    assert float(metrics["test bias"]) == pytest.approx(expected, 1e-4)
    assert "joining the dots" not in daily_run.stdout  # only the built-in dataset shows pitfalls


def test_score_on_training_table_matches_transcript(daily_run, tmp_path):
    path = write_csv(daily_run.table, tmp_path / "same.csv")
    scores = parse_metrics(run_in_process("score", daily_run.directory, path).stdout)
    metrics = parse_metrics(daily_run.stdout)
    for label in ("RMSE", "MASE", "bias", "RMSE of the last season"):
        assert float(scores[label]) == pytest.approx(float(metrics[f"test {label}"]), 1e-4)


def test_score_on_later_observation_matches_predict(daily_run, tmp_path):
    new_row = daily_run.table[-1:].assign(date=pd.Timestamp("2021-02-04"), y=40.0)
    path = write_csv(pd.concat([daily_run.table, new_row]), tmp_path / "later.csv")
    scores = parse_metrics(run_in_process("score", daily_run.directory, path).stdout)
    assert scores["scored part"] == "2021-02-04 to 2021-02-04"
    assert float(scores["bias"]) == pytest.approx(float(daily_run.predictions[0][1]) - 40, 1e-4)


def test_predict_follows_table_scale_and_level_shift(daily_run, tmp_path):
    table = daily_run.table
    shifted = pd.concat(
        [table, table[-12:].assign(y=450 + table.y, date=table.date[-12:] + pd.Timedelta("12D"))]
    )
    paths = [
        write_csv(edited, tmp_path / f"{index}.csv")
        for index, edited in enumerate([table.assign(y=100 * table.y), shifted])
    ]
    header, *rows = parse_tsv(
        run_in_process("predict", daily_run.directory, *paths, "--header").stdout
    )
    assert header == ["input", "time", "forecast", "low", "high"]
    scaled, after_shift = np.array(rows)[:, 2:].astype(float).reshape(2, 7, 3)
    np.testing.assert_allclose(
        scaled, 100 * np.array(daily_run.predictions)[:, 1:].astype(float), 1e-4
    )
    np.testing.assert_allclose(after_shift[:, 0], 500, rtol=0.15)


def get_plotted_values(axes):
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def test_plots_show_run_data(daily_run):
    for name in ("forecast.png", "horizon.png", "learning_curve.png"):
        Image.open(daily_run.directory / name).verify()
    metrics, target = parse_metrics(daily_run.stdout), daily_run.table.y.to_numpy()
    forecasts = daily_run.test_forecasts[0]

    multi_step_axes, one_step_axes = daily_run.figures["forecast.png"].axes
    np.testing.assert_array_equal(multi_step_axes.lines[1].get_ydata(), forecasts[7])
    one_step = get_plotted_values(one_step_axes)
    np.testing.assert_allclose(one_step["target"], target[320:390])
    np.testing.assert_allclose(one_step["naive forecast"], target[319:389])
    np.testing.assert_array_equal(one_step["forecast"], forecasts[:70, 0])

    rmse_by_label = get_plotted_values(daily_run.figures["horizon.png"].axes[0])
    assert [len(rmse) for rmse in rmse_by_label.values()] == [7] * 6
    expected = np.sqrt(np.nanmean((forecasts[:, 0] - target[320:]) ** 2))
    assert rmse_by_label["the ensemble"][0] == pytest.approx(expected, 1e-5)

    curves = [line for axes in daily_run.figures["learning_curve.png"].axes for line in axes.lines]
    expected = [float(metrics[f"epoch {epoch} valid RMSE of the LSTM"]) for epoch in (1, 2)]
    assert pytest.approx(expected, 1e-5) in [list(curve.get_ydata()) for curve in curves]


def test_beijing_baselines_match_documented_rmse():
    table = pd.read_csv(fetch_dataset(BEIJING_PM25) / "hourly_beijing_pm.csv")
    data = forecast.load(forecast.SeriesOptions())
    assert data.format_time_range(data.test) == "2014-01-01 00:00 to 2014-12-31 23:00"
    reference_errors = compute_naive_errors(table["pm2.5"], (table.year < 2014).sum(), 24, 24)
    series = data.backtest_series
    lag_features = series.get_inputs(data.test.origins)[:, data.spec.feature_count :]
    seasonal_naive = lag_features[:, 23::-1]
    for changes, errors, documented_rmse in zip(
        (np.zeros_like(seasonal_naive), seasonal_naive), reference_errors, (79.177, 99.562)
    ):
        rmse = compute_rmse(series.to_forecasts(data.test, changes) - series.get_targets(data.test))
        assert rmse == pytest.approx(np.sqrt(np.nanmean(errors**2)))
        assert rmse == pytest.approx(documented_rmse, 1e-5)


def test_predict_matches_printed_forecasts(daily_run):
    rows, metrics = daily_run.predictions, parse_metrics(daily_run.stdout)
    assert [row[0] for row in rows] == [f"2021-02-{day:02}" for day in range(4, 11)]
    assert json.loads((daily_run.directory / "model.json").read_text())["horizon"] == len(rows)
    for time, value, low, high in rows[:3]:
        assert float(metrics[f"forecast of y for {time}"]) == pytest.approx(float(value), 1e-5)
        assert float(low) < float(value) < float(high)


def test_predict_accepts_different_layout(daily_run, tmp_path):
    table = daily_run.table.assign(date=daily_run.table.date.dt.strftime("%d/%m/%Y"), extra=1)
    path = write_csv(table.iloc[::-1, ::-1], tmp_path / "new.csv", sep=";", decimal=",")
    assert predict_rows(daily_run, path) == daily_run.predictions


@pytest.mark.parametrize(
    ("edit_table", "code", "value"),
    [
        pytest.param(lambda table: table[-5:], "series_too_short", " 7", id="five_rows"),
        pytest.param(lambda table: table[::7], "frequency_mismatch", "1 day", id="weekly"),
        pytest.param(
            lambda table: table.drop(columns="other"),
            "column_not_found",
            "'other'",
            id="no_covariate",
        ),
    ],
)
def test_predict_rejects_incompatible_table(daily_run, tmp_path, edit_table, code, value):
    path = write_csv(edit_table(daily_run.table), tmp_path / "new.csv")
    spec = ForecastSpec.from_json(load_spec_file(daily_run.directory).migrated)
    with expect_error(code):
        spec.load_series(path, ReadOptions())
    [[prediction, message]] = predict_rows(daily_run, path, status=2)
    assert prediction == "NA"
    assert value in message


def run_expecting_error(train_tutorial, path, *options):
    result = train_tutorial("12", path, *options, status=2)
    assert len(str(result.error).splitlines()) <= 2
    return result


@pytest.mark.parametrize(
    ("options", "code", "option", "value"),
    [
        pytest.param([], "missing_target", "--target", "date, y, other", id="no_target"),
        pytest.param(["--horizon", 51], "series_too_short", "--horizon", " 50", id="horizon"),
        pytest.param(["--season", 51], "series_too_short", "--season", " 50", id="season"),
        pytest.param(["--latest-steps", 10], "series_too_short", None, " 16", id="latest_steps"),
        pytest.param(["--time", "other"], "unusable_time_column", "--time", "other", id="time"),
    ],
)
def test_training_rejects_invalid_option(train_tutorial, tmp_path, options, code, option, value):
    path = write_csv(make_daily_table(100), tmp_path / "daily.csv")
    target_options = ["--target", "y"] if options else []
    result = run_expecting_error(train_tutorial, path, *target_options, *options)
    assert_error(result.error, code, option=option)
    assert value in result.stderr


@pytest.mark.parametrize(
    ("column", "cell", "code", "values"),
    [
        pytest.param("date", "soon", "invalid_cell", ["'date'", "'soon'"], id="date"),
        pytest.param(
            "date", "1920-02-20", "isolated_timestamp", ["1920-02-20", "36,475"], id="year"
        ),
        pytest.param("y", "much", "invalid_cell", ["'y'", "'much'"], id="target"),
        pytest.param("other", "oops", "invalid_cell", ["--ignore 'other'"], id="covariate"),
    ],
)
def test_training_reports_invalid_cell(train_tutorial, tmp_path, column, cell, code, values):
    table = make_daily_table(100).astype({"date": str})
    table.loc[50, column] = cell
    path = write_csv(table, tmp_path / "daily.csv")
    result = run_expecting_error(train_tutorial, path, "--target", "y")
    assert_error(result.error, code, path=path, line=52)
    for value in values:
        assert value in result.stderr
