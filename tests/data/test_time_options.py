"""The options of a long table: --target with several columns, --step, --known and --time."""

from common.tasks.forecast import SeriesOptions, reading
from helpers import expect_error
from sample_series import get_series, read_new_table, read_training_table

import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2023-01-02", periods=140)  # from a Monday to a Sunday


def make_table(times, **columns):
    return pd.DataFrame({"date": times, "y": np.arange(len(times)), **columns})


def read_series(directory, table, **options):
    return get_series(read_training_table(directory, table, target="y", **options))


def test_several_targets_become_series_with_shared_covariates(tmp_path):
    table = make_table(DAYS[:3], z=[np.nan, 7, 8], x=[0.5, 0.25, 0.75], shop="a")
    table = pd.concat([table, table.assign(shop="b", y=[3, 4, np.nan])])
    loaded = read_training_table(tmp_path, table, target=["y", "z"])
    for panel in (loaded.panel, read_new_table(tmp_path, table, loaded.spec)):
        assert panel.item_ids == ["a / y", "a / z", "b / y", "b / z"]
        assert panel.target.tolist() == [0, 1, 2, 7, 8, 3, 4, 7, 8]
        assert panel.values[2:5, 1].tolist() == [0.75, 0.25, 0.75]
    with expect_error("no_observations"):
        read_training_table(tmp_path, table.assign(z=np.nan), target=["y", "z"])


@pytest.fixture(scope="module")
def sales():
    """About 30 sales of 5 a day, from 08:00 to 22:00."""
    random = np.random.RandomState(0)
    seconds = random.randint(8 * 3600, 22 * 3600, 30 * len(DAYS))
    times = DAYS[random.randint(len(DAYS), size=len(seconds))] + pd.to_timedelta(seconds, "s")
    return pd.DataFrame({"date": times.sort_values(), "y": 5})


@pytest.mark.parametrize(("step", "rule"), [("day", "D"), ("week", "W-MON"), ("12h", "12H")])
def test_step_sums_events_as_pandas_does(tmp_path, sales, step, rule):
    expected = sales.resample(rule, on="date", closed="left", label="left").y.sum()
    loaded = read_training_table(tmp_path, sales, target="y", step=step, aggregate="sum")
    assert get_series(loaded).tolist() == expected.tolist()
    assert pd.to_datetime(get_series(loaded).index).equals(expected.index)
    assert read_new_table(tmp_path, sales, loaded.spec).target.tolist() == expected.tolist()


@pytest.mark.parametrize("resolution", ["S", "T"])
def test_aggregate_on_irregular_times_needs_step(tmp_path, sales, resolution):
    table = sales.assign(date=sales.date.dt.floor(resolution))
    with expect_error("irregular_times", option="--step"):
        read_series(tmp_path, table, aggregate="sum")


@pytest.mark.parametrize("step", [None, "day"])
def test_equal_amounts_in_one_step_need_aggregate(tmp_path, sales, step):
    with expect_error("duplicate_timestamp", option="--aggregate"):
        read_series(tmp_path, sales, step=step)


def test_step_skips_incomplete_first_and_last_steps(tmp_path, sales):
    daily = make_table(DAYS).assign(y=1)
    totals = read_series(tmp_path, daily, step="month", aggregate="sum")
    assert totals.to_dict() == {"2023-02-01": 28, "2023-03-01": 31, "2023-04-01": 30}
    until_noon = sales[sales.date < "2023-05-21 12:00"]
    assert read_series(tmp_path, until_noon, step="day", aggregate="sum").index[-1] == "2023-05-20"


def test_step_keeps_phase_of_regular_times(tmp_path):
    assert read_series(tmp_path, make_table(DAYS[6::7]), step="week").index[0] == "2023-01-08"


@pytest.mark.parametrize("step", ["15m", "0day", "fortnight", "1.5h", "999year"])
def test_step_rejects_invalid_value(step):
    with pytest.raises(SystemExit) as exception_info:
        SeriesOptions.parse(["--step", step])
    assert exception_info.value.__context__.option == "--step"


def test_step_without_dates_is_rejected(tmp_path):
    with expect_error("option_conflict", option="--step"):
        read_series(tmp_path, make_table(DAYS).drop(columns="date"), step="day")


@pytest.fixture
def promotions():
    """Two shops with 5 and 4 observations, and rows with only covariates up to day 7."""
    table = make_table(
        DAYS[:7], rain=np.linspace(0, 1, 7), price=np.arange(7) + 0.5, event=[*"ababaab"]
    )
    return pd.concat(
        table.assign(shop=shop, y=table.y.where(table.y < count))
        for shop, count in [("p", 5), ("q", 4)]
    )


def test_known_columns_keep_future_rows(tmp_path, promotions):
    loaded = read_training_table(tmp_path, promotions, target="y", known=["event", "PRICE"])
    assert loaded.spec.known_inputs == [2, 3, 4]
    expected = [[[5.5, 1, 0], [6.5, 0, 1]], [[4.5, 1, 0], [5.5, 1, 0]]]
    for panel in (loaded.panel, read_new_table(tmp_path, promotions, loaded.spec, horizon=2)):
        future_values = panel.get_future_values(2)
        assert panel.lengths.tolist() == [5, 4]
        assert future_values[:, :, 2:].tolist() == expected
        assert np.isnan(future_values[:, :, :2]).all()
    assert reading.has_future_values(loaded.panel, loaded.spec, 2)
    assert not reading.has_future_values(loaded.panel, loaded.spec, 3)


@pytest.mark.parametrize(
    "edit_table",
    [
        pytest.param(lambda table: table.dropna(), id="no_rows"),
        pytest.param(lambda table: table[table.date != DAYS[5]], id="missing_row"),
        pytest.param(lambda table: table.replace({6.5: np.nan}), id="empty_cell"),
    ],
)
def test_predict_rejects_absent_known_values(tmp_path, promotions, edit_table):
    spec = read_training_table(tmp_path, promotions, target="y", known=["price"]).spec
    with expect_error("missing_known_values", option="--known"):
        read_new_table(tmp_path, edit_table(promotions), spec, horizon=2)
    assert read_new_table(tmp_path, edit_table(promotions), spec).lengths.tolist() == [5, 4]


@pytest.mark.parametrize(
    ("column", "code"),
    [("y", "option_conflict"), ("constant", "unusable_known_column"), ("typo", "column_not_found")],
)
def test_known_rejects_column_that_is_no_covariate(tmp_path, promotions, column, code):
    with expect_error(code):
        # This column varies only after the last observation.
        read_series(
            tmp_path, promotions.assign(constant=promotions.date == DAYS[6]), known=[column]
        )


@pytest.mark.parametrize(
    ("frequency", "patterns", "is_explicit"),
    [
        pytest.param("D", {"year": "%Y", "month": "%m", "jour": "%d"}, False, id="unnamed_day"),
        pytest.param("D", {"period": "%Y-%m", "n": "%d"}, False, id="month_text_and_day"),
        pytest.param("D", {"period": "%Y-%m", "day": "%d"}, True, id="explicit_month_text"),
        pytest.param("12H", {"a": "%Y", "m": "%m", "j": "%d", "u": "%H"}, True, id="any_names"),
        pytest.param("MS", {"a": "%Y", "b": "%b"}, True, id="month_names"),
        pytest.param("12H", {"a": "%Y-%m-%d", "b": "%H%M"}, True, id="date_and_hhmm"),
    ],
)
def test_time_fields_are_recognized_by_values(tmp_path, frequency, patterns, is_explicit):
    times = pd.date_range("2021-01-01", periods=130, freq=frequency)
    table = make_table(times, **{name: times.strftime(text) for name, text in patterns.items()})
    time_columns = list(patterns) if is_explicit else []
    series = read_series(tmp_path, table.drop(columns="date"), time=time_columns)
    assert series.tolist() == list(range(130))
    assert pd.to_datetime(series.index).equals(times)


def test_day_of_month_differs_from_31_shops(tmp_path):
    grid = pd.MultiIndex.from_product([[2021], range(1, 7), range(1, 32)])
    table = grid.to_frame(name=["year", "month", "n"]).assign(y=np.arange(len(grid)))
    assert len(read_training_table(tmp_path, table, target="y").panel.item_ids) == 31
    dates = pd.to_datetime(table[["year", "month"]].assign(day=table.n), errors="coerce")
    form = table.assign(y=table.y.where(dates.notna()))
    assert len(read_series(tmp_path, form)) == 181
    with expect_error("duplicate_timestamp"):
        read_series(tmp_path, form, time=["year", "month"])


@pytest.mark.parametrize("time_columns", [["date", "shift"], ["date", "year"], ["label"]])
def test_time_rejects_unused_column(tmp_path, time_columns):
    table = make_table(DAYS, shift=DAYS.day % 3, year=DAYS.year, label="x")
    with expect_error("unusable_time_column", option="--time"):
        read_series(tmp_path, table, time=time_columns)


@pytest.mark.parametrize("direction", [1, -1], ids=["oldest_first", "newest_first"])
@pytest.mark.parametrize("frequency", ["QS", "MS", "D"])
def test_fiscal_year_is_rejected(tmp_path, frequency, direction):
    times = pd.date_range("2018-07-01", "2022-06-30", freq=frequency)
    years = times.year - (times.month < 7)
    table = make_table(times, year=years, month=times.month, day=times.day).drop(columns="date")
    table = table[(table.month != 2) | (table.day != 29)]
    with expect_error("times_out_of_order", option="--time"):
        read_series(tmp_path, table[::direction])


def test_hour_0_after_hour_23_of_same_date_is_rejected(tmp_path):
    table = make_table(DAYS[:3].repeat(24), hour=np.arange(1, 73) % 24)
    with expect_error("times_out_of_order", line=25):
        read_series(tmp_path, table)


def test_years_in_reverse_with_months_in_order_are_sorted(tmp_path):
    times = pd.date_range("2018-01-01", periods=48, freq="MS")
    table = make_table(times, year=times.year).sort_values(["year", "y"], ascending=[False, True])
    assert read_series(tmp_path, table.drop(columns="year")).tolist() == list(range(48))


@pytest.mark.parametrize("pattern", ["{0}/{2:02}", "{0}-{1}", "FY{0}\u2013{2:02}"])
def test_seasons_are_sorted(tmp_path, pattern):
    labels = [pattern.format(year, year + 1, (year + 1) % 100) for year in range(1995, 2012)]
    series = read_series(tmp_path, make_table(labels).rename(columns={"date": "x"})[::-1])
    assert (series.tolist(), series.index[-1]) == (list(range(17)), "x 2011")


def test_unparsable_labels_that_count_down_are_rejected(tmp_path):
    labels = [f"{term} {year}" for year in range(2020, 2010, -1) for term in ("Autumn", "Spring")]
    with expect_error("descending_counter", option="--time"):
        read_series(tmp_path, make_table(labels).rename(columns={"date": "term"}))


@pytest.mark.parametrize(
    ("pattern", "first_year"),
    [("{}-{:02}-01", 1676), ("{1:02}/{0}", 1500), ("{}{:02}01", 1610), ("15.{1}.{0}", 2261)],
)
def test_dates_outside_range_of_pandas_are_read(tmp_path, pattern, first_year):
    labels = [pattern.format(first_year + index // 12, index % 12 + 1) for index in range(36)]
    series = read_series(tmp_path, make_table(labels)[::-1])
    assert series.tolist() == list(range(36))
    assert series.index[-1].startswith(f"{first_year + 2}-12")
