"""From a table to a panel: time columns, frequencies, item ids and aggregation."""

import re

from common.tasks import forecast
from helpers import expect_error, parse_skip_summary

import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2023-01-02", periods=280)  # from a Monday to a Sunday


def make_table(times, seed=0):
    random = np.random.RandomState(seed)
    y, other = 50 + random.randn(len(times)), random.rand(len(times))
    return pd.DataFrame({"date": times, "y": y.round(2), "other": other.round(4)})


@pytest.fixture
def load_table(tmp_path):
    """A function that loads a DataFrame with the target y, as tutorial 12 does."""

    def load(table, **options):
        path = tmp_path / "series.csv"
        table.to_csv(path, index=False)
        return forecast.load(forecast.SeriesOptions(data=str(path), target="y", **options))

    return load


def get_next_time(data):
    return data.final_series.format_future_steps()[0]


@pytest.mark.parametrize(
    ("frequency", "pattern", "season_length", "horizon", "next_time"),
    [
        ("H", "%Y-%m-%dT%H:%M:%S+08:00", 24, 24, "2001-01-09 08:00"),
        ("H", "%Y%m%d%H", 24, 24, "2001-01-09 08:00"),
        ("6H", "%m/%d/%Y %I:%M %p", 4, 4, "2001-02-20 00:00"),
        ("S", "%Y/%m/%d %H:%M:%S", 60, 24, "2001-01-01 00:03:20"),
        ("D", "%d.%m.%Y", 7, 7, "2001-07-20"),
        ("D", "%Y年%m月%d日", 7, 7, "2001-07-20"),
        ("D", "%Y%m%d", 7, 7, "2001-07-20"),
        ("D", "%d-%b-%y", 7, 7, "2001-07-20"),
        ("B", "%B %d, %Y", 5, 5, "2001-10-08"),
        ("W-MON", "%G-W%V", 52, 52, "2004-11-01"),
        ("MS", "%b-%y", 12, 12, "2017-09-01"),
        ("MS", "%Y%m", 12, 12, "2017-09-01"),
        ("MS", "%m/%Y", 12, 12, "2017-09-01"),
        ("M", "%Y-%m-%d", 12, 12, "2017-09-30"),
        ("QS", "%YQ%q", 4, 4, "2051-01-01"),
        ("AS", "%Y", 1, 5, "2201-01-01"),
    ],
)
def test_frequency_of_shuffled_rows(
    load_table, frequency, pattern, season_length, horizon, next_time
):
    times = pd.date_range("2001-01-01", periods=200, freq=frequency)
    table = make_table((times.to_period() if "%q" in pattern else times).strftime(pattern))
    data = load_table(table.sample(frac=1, random_state=0))
    np.testing.assert_allclose(data.final_series.target, table.y)
    assert (data.spec.season_length, data.spec.horizon) == (season_length, horizon)
    assert get_next_time(data) == next_time


@pytest.mark.parametrize(
    "patterns",
    [
        pytest.param({"Year": "%Y", "Month": "%b", "Day": "%d", "Hour": "%H"}, id="fields"),
        pytest.param({"年": "%Y", "月": "%m", "日": "%d", "时": "%H"}, id="chinese_fields"),
        pytest.param({"Date": "%Y-%m-%d", "Time": "%H:%M:%S"}, id="date_and_time"),
        pytest.param({"dteday": "%Y-%m-%d", "hr": "%H"}, id="date_and_hour"),
        pytest.param({"day": "%Y-%m-%d", "when": "%Y-%m-%d %H:%M"}, id="two_dates"),
        pytest.param({"timestamp": None}, id="unix_seconds"),
    ],
)
def test_time_columns_are_detected(load_table, patterns):
    table = make_table(pd.date_range("2020-02-27", periods=100, freq="H"))
    times = table.pop("date")
    for name, pattern in patterns.items():
        table[name] = times.dt.strftime(pattern) if pattern else times.view("int64") // 10**9
    data = load_table(table[::-1])
    np.testing.assert_allclose(data.final_series.target, table.y)
    assert get_next_time(data) == "2020-03-02 04:00"
    assert data.spec.table.input_names == ["y", "other"]


def test_time_column_of_excel_serial_numbers(load_table):
    assert get_next_time(load_table(make_table(45292 + np.arange(31)))) == "2024-02-01"


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        pytest.param("30", "invalid_timestamp", id="february_30"),
        pytest.param("32", "invalid_cell", id="out_of_range"),
        pytest.param("soon", "invalid_cell", id="not_a_number"),
        pytest.param("", "missing_timestamp", id="empty"),
    ],
)
def test_date_fields_reject_invalid_row(load_table, cell, code):
    table = make_table(DAYS[:100])
    times = table.pop("date").dt
    table = table.assign(year=times.year, month=times.month, day=times.day.astype(str))
    table.loc[40, "day"] = cell  # 11 February
    with expect_error(code, line=42):
        load_table(table)


def test_time_axis_defaults_to_row_order(load_table):
    table = make_table(np.arange(1500, 1600)).rename(columns={"date": "monthly cost"})
    data = load_table(table, season=7)
    np.testing.assert_allclose(data.final_series.target, table.y)
    assert (get_next_time(data), data.spec.horizon) == ("row 101", 7)


def test_resampling_with_jitter_duplicates_and_missing_steps(load_table, capsys):
    table = make_table(pd.date_range("2020-01-01", periods=100, freq="H"))
    expected = table.y.to_numpy(copy=True)
    table["date"] += pd.to_timedelta(np.random.RandomState(0).randint(-200, 200, 100), "s")
    table = pd.concat([table.drop([10, 11]), table[20:21].assign(y=expected[20] + 4)])
    table.loc[99, "y"] = np.nan
    expected[[10, 11]], expected[20] = np.nan, expected[20] + 2
    with expect_error("duplicate_timestamp", line=20) as exception_info:
        load_table(table)
    assert "line 100" in str(exception_info.value)

    data = load_table(table, aggregate="mean")
    np.testing.assert_allclose(data.final_series.target, expected[:99])
    stderr = capsys.readouterr().err
    assert "1 hour" in stderr
    assert re.findall(r": (\d+)\.$", stderr, re.MULTILINE) == ["1", "2"]  # aggregated, missing
    assert parse_skip_summary(stderr)[1] == 1


def test_business_hours_exclude_weekends_but_not_holidays(load_table):
    times = pd.date_range("2024-01-01 09:00", periods=8 * 25, freq="BH")
    data = load_table(make_table(times[times.normalize() != "2024-01-15"]))
    target = data.final_series.target
    assert (len(target), np.isnan(target).sum()) == (200, 8)
    assert (data.spec.season_length, get_next_time(data)) == (8, "2024-02-05 09:00")


@pytest.mark.parametrize(
    ("is_observed", "expected"),
    [
        pytest.param(
            DAYS.weekday.isin([0, 2, 4]), ["10-09", "10-11", "10-13"], id="three_weekdays"
        ),
        pytest.param(
            (DAYS.weekday < 6) | (DAYS > "2023-09-10"),
            [f"10-{day:02}" for day in range(9, 16)],
            id="sundays_started",
        ),
        pytest.param(
            (DAYS.weekday < 6) | (DAYS < "2023-08-01"),
            [f"10-{day:02}" for day in [*range(9, 15), 16]],
            id="sundays_ended",
        ),
        pytest.param(DAYS.day.isin([1, 15]), ["10-15", "11-01", "11-15"], id="1st_and_15th"),
        pytest.param(
            DAYS.is_month_end | (DAYS.day == 15),
            ["10-15", "10-31", "11-15", "11-30"],
            id="15th_and_month_end",
        ),
    ],
)
def test_future_steps_follow_recent_calendar(load_table, is_observed, expected):
    data = load_table(make_table(DAYS[is_observed]), horizon=len(expected))
    assert data.final_series.format_future_steps() == [f"2023-{day}" for day in expected]


@pytest.fixture
def four_series():
    """A table in which only the columns a and b together identify a series."""
    return pd.concat(
        make_table(DAYS[:40], seed=index).assign(a=index % 2, b=index // 2) for index in range(4)
    )


def test_item_ids_from_two_columns_need_option(load_table, four_series):
    with expect_error("duplicate_timestamp") as exception_info:
        load_table(four_series)
    assert "--id" in str(exception_info.value)
    item_ids = load_table(four_series, id=["a", "b"]).final_series.panel.item_ids
    assert item_ids == ["0 / 0", "1 / 0", "0 / 1", "1 / 1"]


def test_item_ids_reject_ambiguous_columns(load_table, four_series):
    series_indices = 2 * four_series.b + four_series.a
    table = four_series.assign(a=series_indices, b=(series_indices + four_series.index) % 4)
    with expect_error("ambiguous_id_column", option="--id") as exception_info:
        load_table(table)
    assert "a, b" in str(exception_info.value)


def test_row_order_restarts_in_each_series(load_table, four_series):
    data = load_table(four_series.drop(columns="date"), id=["a", "b"])
    assert data.final_series.format_future_steps()[::5] == ["row 41"] * 4


def test_aggregate_sum_fills_empty_steps_with_zero(load_table):
    days = DAYS[:62].repeat(np.array([2, 2, 2, 2, 2, 8, 0])[DAYS[:62].weekday])
    row_numbers = np.arange(len(days))
    table = pd.DataFrame({"date": days, "y": 20 + row_numbers % 2, "row": row_numbers})
    with expect_error("duplicate_timestamp", option="--aggregate"):
        load_table(table)
    target = load_table(table, aggregate="sum").final_series.target
    assert target[:7].tolist() == [41] * 5 + [164, 0]
