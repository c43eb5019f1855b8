"""Wide tables, in which a row is a series: period headers, and --layout wide."""

from common.data.timeseries import wide_table
from common.parsers.read_options import ReadOptions
from helpers import expect_error, parse_skip_summary
from sample_series import get_series, read_new_table, read_training_table

import numpy as np
import openpyxl
import pytest

YEARS_TABLE = "region,2001,2002,2003,2004\nnorth,1,2,3,4\nsouth,5,6,7,8\n"


def get_values(panel):
    return {
        name: panel.target[rows].tolist() for name, rows in zip(panel.item_ids, panel.iter_slices())
    }


@pytest.mark.parametrize(
    ("labels", "first_step"),
    [
        pytest.param("1650,1651,1652,1653", "1650-01-01", id="years"),
        pytest.param("1990 [YR1990],1991 [YR1991],1992 [YR1992],1993*", "1990-01-01", id="notes"),
        pytest.param("Y1990,Y1995,Y2000,Y2005", "1990-01-01", id="prefixed_years"),
        pytest.param(
            "2019年11月,2019年12月,2020年1月,2020年2月", "2019-11-01", id="chinese_months"
        ),
        pytest.param(
            "2019年第三季度,2019年第四季度,2020年第一季度,2020年第二季度",
            "2019-07-01",
            id="chinese_quarters",
        ),
        pytest.param("Nov-99,Dec-99,Jan-00,Feb-00", "1999-11-01", id="two_digit_years"),
        pytest.param("1/30/20,1/31/20,2/1/20,2/2/20", "2020-01-30", id="days"),
        pytest.param("202011,202012,202101,202102", "2020-11-01", id="compact_months"),
        pytest.param("2001/02,2002/03,2003/04,2004/05", "season 2001", id="seasons"),
    ],
)
@pytest.mark.parametrize("direction", [1, -1], ids=["oldest_first", "newest_first"])
def test_period_header_is_recognized(tmp_path, labels, first_step, direction):
    rows = [("name", labels), ("a", "1,2,3,4"), ("b", "5,,7.5,")]
    lines = [",".join([name, *cells.split(",")[::direction]]) for name, cells in rows]
    loaded = read_training_table(tmp_path, "\n".join(lines))
    np.testing.assert_equal(get_values(loaded.panel), {"a": [1, 2, 3, 4], "b": [5, np.nan, 7.5]})
    assert get_series(loaded).index[0] == first_step


def test_period_header_accounts_for_every_line(tmp_path, capsys):
    text = (
        '"Source","A bank",\n\n'
        '"Name","Code","Unit","2001","2002","2003","2004","Total",\n'
        '"Korea, Rep.","KOR","t","1","2","3","","6",\n'
        '"Nowhere","NOW","t","","","","","",\n'
        '"Name","Code","Unit","2001","2002","2003","2004","Total",\n'
        '"Peru","PER","t","","1,200.5","6","7","1213.5",\n'
        "Notes: one, two, three, four, five\n"
    )
    loaded = read_training_table(tmp_path, text)
    assert get_values(loaded.panel) == {"Korea, Rep.": [1, 2, 3], "Peru": [1200.5, 6, 7]}
    assert loaded.spec.id_columns == ["Name"]
    assert parse_skip_summary(capsys.readouterr().err) == (3, 5)


def test_period_header_in_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["A title"], ["region", *range(2001, 2005)], ["north", 1.125, 2, 3, 4]):
        workbook.active.append(row)
    workbook.save(tmp_path / "t.xlsx")
    loaded = read_training_table(tmp_path, None, name="t.xlsx")
    assert get_values(loaded.panel) == {"north": [1.125, 2, 3, 4]}


def test_wide_ids_combine_columns_until_unique(tmp_path):
    text = "state,country,lat,2001,2002,2003,2004\n,A,1.5,1,1,1,1\n,B,2.5,2,2,2,\nx,B,3.5,3,3,3,\n"
    assert read_training_table(tmp_path, text).panel.item_ids == ["A", "B", "x / B"]
    with expect_error("duplicate_series_id", line=4, option="--id"):
        read_training_table(tmp_path, text, id=["country"])
    summed = read_training_table(tmp_path, text, id=["country"], aggregate="sum")
    assert get_values(summed.panel) == {"A": [1] * 4, "B": [5] * 3}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("V1,V2,V3,V4\na,1,2,\nb,3,4,5\n", {"a": [1, 2], "b": [3, 4, 5]}, id="padded"),
        pytest.param(
            "a,1\nb,2,3\nc,4,5,6,7,8,9\n",
            {"a": [1], "b": [2, 3], "c": [4, 5, 6, 7, 8, 9]},
            id="ragged",
        ),
        pytest.param(
            "A title\nsku;w1;w2;w3;sum\n17;1,5;2;3;6,5\n", {"17": [1.5, 2, 3]}, id="numeric_id"
        ),
        pytest.param("id,1,2,3\n7,4,5,6\n", {"7": [4, 5, 6]}, id="numbers_as_header"),
        pytest.param("5 1 2\n3 9 4 6\n", {"line 1": [5, 1, 2], "line 2": [3, 9, 4, 6]}, id="no_id"),
    ],
)
def test_layout_wide_reads_rows_as_series(tmp_path, text, expected):
    loaded = read_training_table(tmp_path, text, layout="wide")
    assert get_values(loaded.panel) == expected
    assert get_series(loaded).index[0] == "step 1"
    assert get_values(read_new_table(tmp_path, text, loaded.spec)) == expected


def test_layout_wide_exceeds_column_limit_of_long_tables(tmp_path):
    text = "long," + ",".join(map(str, range(7, 6007))) + "\nshort,1,2\n"
    assert read_training_table(tmp_path, text, layout="wide").panel.lengths.tolist() == [6000, 2]


@pytest.mark.parametrize(("limit_name", "count"), [("MAX_SERIES", 2), ("MAX_CELLS", 10)])
def test_wide_limit_is_inclusive(tmp_path, monkeypatch, limit_name, count):
    monkeypatch.setattr(wide_table, limit_name, count)
    assert len(read_training_table(tmp_path, YEARS_TABLE).panel.item_ids) == 2
    with expect_error("size_limit_exceeded"):
        read_training_table(tmp_path, YEARS_TABLE + "west,1\n")


def test_wide_target_selects_rows(tmp_path):
    loaded = read_training_table(tmp_path, YEARS_TABLE, target=["South"])
    assert get_values(loaded.panel) == {"south": [5, 6, 7, 8]}


def test_year_named_columns_beside_dates_are_long(tmp_path):
    text = "date,2001,2002,2003,2004\n2020-01-01,1,2,3,4\n2020-01-02,5,6,7,8\n"
    assert read_training_table(tmp_path, text, target=["2002"]).panel.target.tolist() == [2, 6]


def test_wide_step_aggregates_whole_periods(tmp_path):
    header = ",".join(f"2020-{month:02}" for month in range(1, 12))
    text = f"name,{header}\na,1,2,3,4,5,6,7,8,9,10,11\n"
    loaded = read_training_table(tmp_path, text, step="quarter", aggregate="sum")
    assert get_values(loaded.panel) == {"a": [6, 15, 24]}


NUMBERED_HEADER = ",".join(f"V{number}" for number in range(1, 21))
COUNTDOWN_HEADER = ",".join(f"{2020 - index // 2} H{2 - index % 2}" for index in range(12))


@pytest.mark.parametrize(
    ("text", "options", "code", "line"),
    [
        (YEARS_TABLE, {"target": ["2004"]}, "ambiguous_layout", None),
        (
            f"{NUMBERED_HEADER}\na{',1' * 19}\nb{',2' * 19}",
            {"target": ["V2"]},
            "ambiguous_layout",
            None,
        ),
        ("id,w1,w10,w2\na,1,2,3\n", {"layout": "wide"}, "times_out_of_order", 1),
        (YEARS_TABLE, {"target": ["sales"]}, "series_not_found", None),
        (YEARS_TABLE, {"known": ["region"]}, "option_conflict", None),
        (YEARS_TABLE, {"ignore": ["typo"]}, "column_not_found", None),
        (YEARS_TABLE.replace(",6,", ",six,"), {}, "invalid_cell", 3),
        (YEARS_TABLE.replace(",4\n", ",4,9\n"), {}, "too_many_fields", 2),
        (YEARS_TABLE.replace("south", '"south'), {}, "unclosed_quote", 3),
        ("name,2001,2002,2003,2004,2005 est\na,1,2,3,4,5\n", {}, "invalid_period", 1),
        ("name,2001,2002,2002,2003,2004\na,1,2,3,4,5\n", {}, "duplicate_timestamp", 1),
        ("name,2001,2002,2003,2004\n", {}, "no_observations", None),
        ("name;2001;2002;2003;2004\na;1.234;2;3;4\n", {}, "ambiguous_decimal_separator", 2),
        (f"name,{COUNTDOWN_HEADER}\na{',1' * 12}", {"layout": "wide"}, "descending_counter", 1),
    ],
    ids=lambda value: value if str(value).isidentifier() else "case",
)
def test_wide_table_is_rejected(tmp_path, text, options, code, line):
    with expect_error(code, line=line):
        read_training_table(tmp_path, text, **options)


def test_wide_predict_follows_stored_decisions(tmp_path):
    text = "name,code,2001,2002,2003,2004,Sum 2004\na,x,1,:,3,4,8\n"
    spec = read_training_table(tmp_path, text, id=["code"], ignore=["Sum 2004"], missing=[":"]).spec
    new_text = "name,code,2003,2004,2005,2006,Sum 2004\nb,y,3,4,5,:,8\n"
    assert get_values(read_new_table(tmp_path, new_text, spec)) == {"y": [3, 4, 5]}
    with expect_error("frequency_mismatch"):
        read_new_table(tmp_path, "name,code,w1,w2,w3\nb,y,3,4,5\n", spec)
    with expect_error("option_conflict", option="--layout"):
        read_new_table(tmp_path, new_text, spec, ReadOptions(layout="long"))
