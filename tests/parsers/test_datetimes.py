"""The datetime parser's validity masks and stored formats, on literal cells."""

from datetime import date

from common.parsers.datetimes import TimeFormat, parse_datetime_column
from common.parsers.datetimes.parsing import DatetimeParser, parse_times_of_day
from common.parsers.datetimes.recognition import find_best_patterns
from common.parsers.datetimes.units import HOUR
from common.parsers.tables import read_table

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("pattern", "valid_text", "invalid_text"),
    [
        pytest.param("%Y-%m-%d", "1970-01-01 02:00", "1970-02-30", id="invalid_date"),
        pytest.param("%Y-%m-%d", "1970-01-01 02:00", "1970-01-01 25:00", id="invalid_time"),
        pytest.param("%Y-%m-%d", "1970-01-01 02:00", "02:00", id="time_without_date"),
        pytest.param("%Y%m%d%H", "1970010102", "197001012", id="too_short"),
        pytest.param("time-of-day", "2:00 AM", "1970-01-01 02:00", id="unexpected_date"),
        pytest.param("unix-s", "7200", "1e30", id="out_of_range"),
    ],
)
def test_parse_distinguishes_missing_from_invalid(pattern, valid_text, invalid_text):
    parsed = DatetimeParser([valid_text, "", invalid_text]).parse_with_mask(pattern)
    np.testing.assert_array_equal(parsed.values, [2 * HOUR, np.nan, np.nan])
    assert parsed.is_invalid.tolist() == [False, False, True]


@pytest.mark.parametrize(
    "texts", [["1330", "", "1361"], ["13h30", "", "x"]], ids=["digits", "text"]
)
def test_parse_times_of_day_distinguishes_missing_from_invalid(texts):
    parsed = parse_times_of_day(texts)
    np.testing.assert_array_equal(parsed.values, [13.5 * HOUR, np.nan, np.nan])
    assert parsed.is_invalid.tolist() == [False, False, True]


def parse_with_stored_format(directory, cells, stored):
    path = directory / "dates.csv"
    path.write_text("date,y\n" + "".join(f"{cell},1\n" for cell in cells))
    column = parse_datetime_column(read_table(path, ["date"]), 0, TimeFormat(), stored)
    return pd.to_datetime(column.values, unit="ms").strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize(("order", "month_and_day"), [("dmy", "02-01"), ("mdy", "01-02")])
def test_stored_order_without_pattern_uses_default_pivot_year(tmp_path, order, month_and_day):
    pivot_year = date.today().year + 49
    cells = [f"01/02/{year % 100:02}" for year in (pivot_year, pivot_year + 1)]
    expected = [f"{year}-{month_and_day}" for year in (pivot_year, pivot_year - 99)]
    assert parse_with_stored_format(tmp_path, cells, TimeFormat(order=order)) == expected


def test_stored_order_without_pattern_pivots_month_names_at_2040(tmp_path):
    actual = parse_with_stored_format(tmp_path, ["05-Jan-40", "05-Jan-41"], TimeFormat(order="dmy"))
    assert actual == ["2040-01-05", "1941-01-05"]


@pytest.mark.parametrize(
    ("text", "pattern", "utc_hour"),
    [
        ("10:30 01-01-1970", "%d-%m-%Y", 10.5),
        ("10:30 01-Jan-70", "%d-%b-%y", 10.5),
        ("1970-01-01T10:30:00.0+08:00", "%Y-%m-%d", 2.5),
        ("1970-01-01 10:30 AM -0130", "%Y-%m-%d", 12),
        ("Thu Jan 01 10:30:00 +0100 1970", "%b %d %Y", 9.5),
    ],
)
def test_utc_offset_must_follow_the_time(text, pattern, utc_hour):
    assert DatetimeParser([text], as_utc=True).parse(pattern).tolist() == [utc_hour * HOUR]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        pytest.param(["20121101", "20121102"], ["%Y%m%d"], id="not_the_year_1101"),
        pytest.param(["4711-1", "4711-2", "5020-1"], [], id="codes"),
        pytest.param(["0800-12-25", "9999-12-31"], ["%Y-%m-%d"], id="distant_dates"),
    ],
)
def test_find_best_patterns_accepts_distant_years_only_in_dates(texts, expected):
    patterns = find_best_patterns(texts, "x")
    assert [pattern for pattern in patterns if "%Y" in pattern] == expected
