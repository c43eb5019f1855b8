"""Time columns in many formats and row orders load as the expected series, or raise an error."""

import csv
from datetime import date

from common.errors import UserError
from common.options import TableOptions
from common.parsers.datetimes.units import DAY
from common.tasks import regress
from helpers import expect_error
from sample_series import get_series, read_training_table

import numpy as np
import pandas as pd
import pytest

ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}
# strftime patterns. format_timestamp defines the fields in braces.
DAILY_FORMATS = [
    *"%Y-%m-%d %Y/%m/%d %Y.%m.%d %Y%m%d %Y/{m}/{d} %Y-{m}-{d} %Y_%m_%d %y-%m-%d %y/%m/%d".split(),
    *"%d/%m/%Y {d}/{m}/%Y %d-%m-%Y %d.%m.%Y {d}.{m}.%Y %d/%m/%y %d.%m.%y %d-%m-%y %d%m%Y".split(),
    *"%m/%d/%Y {m}/{d}/%Y %m-%d-%Y %m/%d/%y {m}/{d}/%y %m%d%Y %y%m%d %Y-%j %Y%j %G-W%V-%u".split(),
    *"%d-%b-%Y %d-%b-%y %d/%b/%y %d%b%Y %d%b%y %Y-%b-%d %b-%d-%Y".split(),
    *["%Y年{m}月{d}日", "%y年%m月%d日"],
    *["%d %b %Y", "{d} %B %Y", "%B {d}, %Y", "%b %d %Y", "%b. {d}, %Y", "{d}{th} of %B %Y"],
    *["%A, %B {d}{th}, %Y", "%a %d/%m/%Y", "%Y-%m-%d (%a)", "%Y年{m}月{d}日 星期{week}"],
    *["%Y-%m-%d 00:00:00", "%Y-%m-%dT00:00:00.000Z", "%Y년 {m}월 {d}일", "%Y%m%d.0", "{excel}"],
]
HOURLY_FORMATS = [
    *"%Y-%m-%dT%H:%M %Y-%m-%dT%H:%M:%SZ %Y-%m-%dT%H:%M:%S+08:00 %Y-%m-%dT%H:%M:%S.%f".split(),
    *"%Y%m%d%H %Y%m%d%H%M %Y%m%d%H%M%S %Y%m%dT%H%M%S %Y%m%d_%H%M %Y-%m-%d_%H-%M-%S".split(),
    *"{unix} {unix}000 {unix}.0 {unix}000000 {unix}000000000 {excel} %d%b%Y:%H:%M:%S".split(),
    *["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %H:%M:%S,000", "%Y-%m-%d %H"],
    *["%d/%m/%Y %H:%M", "{m}/{d}/%Y {h}:%M", "%m/%d/%Y %I:%M:%S %p", "{m}/{d}/%y {i}:%M%p"],
    *["%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H.%M.%S", "%d %b %Y %H:%M", "%b {d}, %Y, {i}:%M %p"],
    *["%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S +0000 %Y", "%a, %d %b %Y %H:%M:%S GMT"],
    *["%d/%b/%Y:%H:%M:%S -0700", "%Y:%m:%d %H:%M:%S", "%H:%M %d/%m/%Y", "%Y-%m-%d {i} %p"],
    *["%B {d}, %Y at {i}:%M %p", "%Y年{m}月{d}日 {h}时", "%Y/{m}/{d} {half}{i}:%M:%S"],
    *["%Y年%m月%d日%H时%M分", "%Y-%m-%d %Hh%M", "%a %b %d %Y %H:%M:%S GMT+0100 (CET)"],
]
MONTHLY_FORMATS = [
    *"%Y-%m %Y/%m %Y-{m} %Y%m %YM%m %Y.%m %m/%Y {m}/%Y %m.%Y %m-%Y %b-%y %b-%Y %y-%b".split(),
    *"%Y-%b %b%y %b%Y %Y年{m}月 %Y-%m-%d %d/%m/%Y %m/%d/%Y {m}/{d}/%y {decimal}".split(),
    *["%b %Y", "%B %Y", "%Y %b", "%Y %B", "%b %y", "%B, %Y", "%b '%y"],
]
QUARTERLY_FORMATS = [
    *"%YQ{q} %Y-Q{q} Q{q}-%Y {q}Q%Y {q}Q%y %Y年第{q}季度 {decimal}".split(),
    "Q{q} %Y",
    "%Y Q{q}",
]
WEEKLY_FORMATS = ["%G-W%V", "%GW%V", "%G week %V", "W%V %G", "%Y-%m-%d"]
FORMATS_BY_FREQUENCY = {
    "D": DAILY_FORMATS,
    "H": HOURLY_FORMATS,
    "MS": MONTHLY_FORMATS,
    "QS": QUARTERLY_FORMATS,
    "W-MON": WEEKLY_FORMATS,
    "AS": ["%Y", "%Y年", "%Y-01-01", "01/01/%Y"],
}
ROW_COUNTS = {"D": 70, "H": 24 * 15, "MS": 60, "QS": 48, "W-MON": 70, "AS": 40}
DATES = pd.date_range("2023-01-02", periods=100)


def format_timestamp(timestamp, time_format):
    unix_seconds = timestamp.value / 1e9
    pattern = time_format.format(
        d=timestamp.day,
        m=timestamp.month,
        h=timestamp.hour,
        i=timestamp.hour % 12 or 12,
        q=(timestamp.month + 2) // 3,
        th=ORDINAL_SUFFIXES.get(timestamp.day, "th"),
        week="一二三四五六日"[timestamp.weekday()],
        half="上下"[timestamp.hour >= 12] + "午",
        unix=int(unix_seconds),
        excel=f"{unix_seconds / 86400 + 25569:.11g}",
        decimal=f"{timestamp.year + (timestamp.month - 1) / 12:.3f}",
    )
    return timestamp.strftime(pattern)


def format_timestamps(timestamps, time_format):
    return [format_timestamp(timestamp, time_format) for timestamp in timestamps]


def write_csv(path, columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values())])
    return str(path)


def load_series(directory, columns, **options):
    """Load `columns` as tutorial 12 does, and return column y indexed by formatted time."""
    write_csv(directory / "t.csv", columns)
    return get_series(read_training_table(directory, None, "t.csv", target="y", **options))


def load_regression(directory, columns, **options):
    path = write_csv(directory / "t.csv", columns)
    return regress.load(TableOptions(data=path, target="y", **options))


def assert_series(series, timestamps, message=""):
    """Assert that `series` is 0, 1, 2, ... at `timestamps`."""
    assert series.tolist() == list(range(len(timestamps))), message
    assert pd.to_datetime(series.index).equals(timestamps), message


def replace_date(row_index, cell):
    cells = list(DATES.astype(str))
    cells[row_index] = cell
    return cells


def test_format_matrix_has_no_wrong_result_and_few_errors(tmp_path):
    cases = [
        (frequency, time_format)
        for frequency, time_formats in FORMATS_BY_FREQUENCY.items()
        for time_format in time_formats
    ]
    random = np.random.RandomState(0)
    rejected_formats = []
    for index, (frequency, time_format) in enumerate(cases):
        end = pd.Timestamp(2005, 1, 1) + pd.Timedelta(days=random.randint(7000))
        timestamps = pd.date_range(end=end, periods=ROW_COUNTS[frequency], freq=frequency)
        cells = format_timestamps(timestamps, time_format)
        ascending = np.arange(len(timestamps))
        for order in (ascending[::-1], random.permutation(ascending) if index % 2 else ascending):
            try:
                series = load_series(tmp_path, {"date": [cells[row] for row in order], "y": order})
            except UserError as error:
                assert error.line, time_format
                assert error.option in ("--dates", "--time-format"), time_format
                rejected_formats.append(time_format)
            else:
                assert_series(series, timestamps, time_format)
    assert len(cases) > 130
    assert len(rejected_formats) < 0.02 * 2 * len(cases), rejected_formats


@pytest.mark.parametrize("time_format", ["%d/%m/%y", "%b {d}, %Y", "%Y%m%d", "{unix}", "%d%b%Y"])
def test_regression_parses_shuffled_dates(tmp_path, time_format):
    start = pd.Timestamp(2021, 3, 1)
    days = np.random.RandomState(0).permutation(400)[:150]
    cells = format_timestamps(start + pd.to_timedelta(days, "D"), time_format)
    dataset = load_regression(tmp_path, {"sold_at": cells, "y": days})
    table = dataset.spec.table
    actual = dataset.train.x[:, 0] * table.column_scale[0] + table.column_offset[0]
    np.testing.assert_allclose(actual, dataset.train.y + start.value / 1e6 / DAY)


@pytest.mark.parametrize(
    ("frequency", "formats_by_column"),
    [
        pytest.param("H", {"Date": "%Y-%m-%d", "Time": "%H00"}, id="date_and_hhmm"),
        pytest.param("H", {"Date": "%Y-%m-%d 00:00:00", "Time": "{i} %p"}, id="midnight_and_am_pm"),
        pytest.param("H", {"Date": "%d/%m/%Y", "Time": "%H.%M.%S"}, id="date_and_dotted_time"),
        pytest.param("H", {"year": "%Y", "doy": "%j", "hour": "{h}"}, id="day_of_year"),
        pytest.param("W-MON", {"year": "%G", "week": "%V"}, id="year_and_week"),
        pytest.param("W-MON", {"week": "%G%V"}, id="compact_week"),
        pytest.param("QS", {"Year": "%Y", "Quarter": "Q{q}"}, id="year_and_quarter"),
        pytest.param("MS", {"年": "%Y年", "月": "{m}月"}, id="chinese_year_and_month"),
        pytest.param("D", {"x": "{unix}"}, id="unnamed_unix_seconds"),
        pytest.param("D", {"createdAt": "{unix}000"}, id="unix_milliseconds"),
        pytest.param("MS", {"x": "%Y%m"}, id="unnamed_compact_month"),
        pytest.param("AS", {"x": "%Y"}, id="unnamed_year"),
    ],
)
def test_series_detects_component_and_numeric_time_columns(tmp_path, frequency, formats_by_column):
    timestamps = pd.date_range(end="2036-02-20", periods=ROW_COUNTS[frequency], freq=frequency)
    columns = {
        name: format_timestamps(timestamps[::-1], time_format)
        for name, time_format in formats_by_column.items()
    }
    series = load_series(tmp_path, {**columns, "y": range(len(timestamps))[::-1]})
    assert_series(series, timestamps)


@pytest.mark.parametrize("direction", [1, -1], ids=["ascending", "descending"])
def test_series_fills_year_given_only_in_january(tmp_path, direction):
    timestamps = pd.date_range("1985-01-01", periods=48, freq="MS")
    years = [timestamp.year if timestamp.month == 1 else "" for timestamp in timestamps]
    columns = {"Year": years, "Month": timestamps.strftime("%b"), "y": range(48)}
    columns = {name: list(cells)[::direction] for name, cells in columns.items()}
    assert_series(load_series(tmp_path, columns), timestamps)


@pytest.mark.parametrize(
    ("first_year", "year_count"), [(1935, 80), (1949, 12), (1900, 120), (1995, 10)]
)
@pytest.mark.parametrize("pattern", ["%b-%y", "%m/28/%y"])
def test_two_digit_years_stay_ordered_and_in_the_past(tmp_path, first_year, year_count, pattern):
    timestamps = pd.date_range(str(first_year), periods=12 * year_count, freq="MS")
    columns = {"when": timestamps.strftime(pattern), "y": range(len(timestamps))}
    series = load_series(tmp_path, columns)
    assert series.tolist() == list(range(len(timestamps)))
    assert series.index[-1].startswith(f"{first_year + year_count - 1}-12")
    assert first_year + year_count <= date.today().year


def test_series_sorts_rows_by_counter_column(tmp_path):
    series = load_series(tmp_path, {"week": range(80, 0, -1), "y": range(80)[::-1]})
    assert (series.tolist(), series.index[0]) == (list(range(80)), "week 1")


def test_series_averages_hour_repeated_by_daylight_saving(tmp_path):
    hours = pd.date_range("2023-10-27", periods=100, freq="H", tz="Europe/Berlin")
    series = load_series(tmp_path, {"time": hours.astype(str), "y": range(100)})
    assert (len(series), series["2023-10-29 02:00"]) == (99, 50.5)


FISCAL_YEARS = [f"FY{year}/{year % 100 + 1}" for year in range(1900, 2000)]
# id: (column name, cells, error code, error line, values in the message)
INVALID_TIME_COLUMNS = {
    "mistyped_year": (
        "date",
        replace_date(40, "2024-02-11"),
        "isolated_timestamp",
        42,
        ["2024-02-11"],
    ),
    "other_format": ("date", replace_date(40, "11/02/2023"), "invalid_cell", 42, ["%Y-%m-%d"]),
    "nonexistent_day": ("date", replace_date(40, "2023-02-30"), "invalid_cell", 42, ["2023-02-30"]),
    "empty_cell": ("date", replace_date(40, ""), "missing_timestamp", 42, []),
    "duplicate": ("date", replace_date(40, "2023-02-10"), "duplicate_timestamp", 41, ["41", "42"]),
    "german_month": ("x", DATES.strftime("%d Mär %Y"), "invalid_cell", 2, ["--time-format"]),
    "no_year": ("x", DATES.strftime("%b-%d"), "missing_year", 2, []),
    "weekday_only": ("x", DATES.strftime("%A"), "unusable_time_column", 2, []),
    "month_only": ("month", DATES.strftime("%m"), "unusable_time_column", 2, []),
    "fiscal_year": ("period", FISCAL_YEARS, "unusable_time_column", 2, []),
    "descending_counter": ("id", range(100, 0, -1), "descending_counter", None, []),
}


@pytest.mark.parametrize("case", INVALID_TIME_COLUMNS)
def test_series_rejects_invalid_time_column_unless_ignored(tmp_path, case):
    name, cells, code, line, values = INVALID_TIME_COLUMNS[case]
    columns = {name: cells, "y": range(100)}
    with expect_error(code, line=line) as exception_info:
        load_series(tmp_path, columns)
    for value in values:
        assert value in str(exception_info.value)
    assert load_series(tmp_path, columns, time=["rows"], ignore=[name]).tolist() == list(range(100))


def test_time_format_option_parses_custom_pattern(tmp_path):
    columns = {"x": DATES.strftime("day %j of %Y")[::-1], "y": range(100)[::-1]}
    assert_series(load_series(tmp_path, columns, time_format="day %j of %Y"), DATES)
    with expect_error("invalid_time_format", option="--time-format"):
        load_series(tmp_path, columns, time_format="%Y %Y")


def test_dates_option_resolves_ambiguous_order(tmp_path):
    timestamps = pd.date_range("2024-01-01", periods=5, freq="12H").repeat(8)
    columns = {"x": timestamps.strftime("%d/%m/%Y"), "z": range(40), "y": range(40)}
    with expect_error("ambiguous_time_format", option="--dates") as exception_info:
        load_regression(tmp_path, columns)
    assert "--dates dmy" in str(exception_info.value)
    assert "--dates mdy" in str(exception_info.value)
    assert load_regression(tmp_path, columns, dates="dmy").spec.table.columns[0].dates == "dmy"


def test_regression_rejects_unparsable_dates(tmp_path):
    columns = {"x": DATES.strftime("%d Mär %Y"), "z": np.arange(100) % 7, "y": range(100)}
    with expect_error("invalid_cell", line=2) as exception_info:
        load_regression(tmp_path, columns)
    assert "'x'" in str(exception_info.value)
    assert "--time-format" in str(exception_info.value)


@pytest.mark.usefixtures("no_plots")
def test_predict_uses_stored_format_and_pivot_year(train_tutorial, tmp_path):
    born = pd.date_range("1940-01-13", periods=70, freq="365D")
    path = write_csv(tmp_path / "t.csv", {"born": born.strftime("%d/%m/%y"), "y": born.year})
    run = train_tutorial("07", path, "--target", "y", "--alpha", 0)
    same_format = write_csv(tmp_path / "same.csv", {"born": ["01/02/45", "01/02/05"]})
    predictions = [float(row[1]) for row in run.predict(same_format)]
    assert predictions == pytest.approx([1945, 2005], abs=1)

    ambiguous = write_csv(tmp_path / "ambiguous.csv", {"born": ["01-02-2005", "03-02-2005"]})
    message = run.predict(ambiguous, status=2)[0][2]
    assert "--dates dmy" in message
    assert "--dates mdy" in message
