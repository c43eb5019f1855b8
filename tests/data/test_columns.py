"""Loading a table: its file formats, column types, input selection, split and scaling."""

import csv
import gzip
import io
from datetime import date, timedelta

from common.data.columns import Column, create_table_spec, select_input_columns
from common.parsers.read_options import ReadOptions
from common.parsers.tables import read_table
from common.tasks import classify
from helpers import expect_error, parse_skip_summary
from sample_tables import create_house_rows, format_csv, format_german, load_table, write_file

import numpy as np
import pandas as pd
import pytest

HOUSES = create_house_rows()
PLAIN_CSV = format_csv(HOUSES)
VARIANTS = {
    "tabs": format_csv(HOUSES, "\t"),
    "semicolons": format_csv(HOUSES, ";"),
    "decimal_commas": format_csv(HOUSES, ";", format_german),
    "quoted_decimal_commas": format_csv(HOUSES, ",", format_german),
    "currency_and_thousands": format_csv(HOUSES, ",", "${:,.2f}".format),
    "all_quoted": format_csv(HOUSES, quoting=csv.QUOTE_ALL),
    "padded_delimiters": PLAIN_CSV.replace(",", " , "),
    "bom": PLAIN_CSV.encode("utf-8-sig"),
    "gb18030": PLAIN_CSV.encode("gb18030"),
    "utf_16": format_csv(HOUSES, "\t").encode("utf-16"),
    "cr_line_endings": PLAIN_CSV.replace("\r\n", "\r"),
    "blank_rows": "\n" + PLAIN_CSV.replace("\r\n", "\n,,,\n\n"),
    "title": "House price, by city\n\n" + PLAIN_CSV,
    "title_equal_to_target": "Price;;;\n" + format_csv(HOUSES, ";", format_german),
    "footnote": PLAIN_CSV + "Source: the land registry\n",
    "total": PLAIN_CSV + "Total,1500,all,150000\n",
    "space_aligned": "".join("{:>8} {:>4} {:>4} {:>9}\n".format(*row) for row in HOUSES),
    "trailing_delimiters": PLAIN_CSV.replace("\r\n", ",\n"),
}


@pytest.fixture
def load_content(tmp_path):
    """A function that writes a table's content to a file, and loads it."""

    def load(content, file_name="table.csv", **options):
        return load_table(write_file(tmp_path / file_name, content), **options)

    return load


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    """The dataset of PLAIN_CSV."""
    return load_table(write_file(tmp_path_factory.mktemp("houses") / "table.csv", PLAIN_CSV))


def assert_datasets_equal(actual, expected):
    np.testing.assert_equal(actual.get_arrays(), expected.get_arrays())
    assert actual.names == expected.names


def replace_cell(line, column_index, value):
    """Return PLAIN_CSV with one cell replaced."""
    rows = create_house_rows()
    rows[line - 1][column_index] = value
    return format_csv(rows)


def unscale_first_input(data, x):
    return x[:, 0] * data.spec.table.column_scale[0] + data.spec.table.column_offset[0]


@pytest.mark.parametrize("variant", VARIANTS)
def test_load_variant_matches_plain_csv(load_content, houses, variant):
    assert_datasets_equal(load_content(VARIANTS[variant]), houses)


def test_load_workbook_matches_plain_csv(load_content, houses):
    workbook = io.BytesIO()
    pd.DataFrame([["Houses"], [], *HOUSES]).to_excel(workbook, header=False, index=False)
    assert_datasets_equal(load_content(workbook.getvalue(), "table.xlsx"), houses)


def test_load_gzip_matches_plain_csv(load_content, houses):
    assert_datasets_equal(load_content(gzip.compress(PLAIN_CSV.encode()), "table.csv.gz"), houses)


def test_load_headerless_matches_plain_csv(load_content, houses):
    data = load_content(format_csv(HOUSES[1:]), target="4")
    np.testing.assert_equal(data.get_arrays(), houses.get_arrays())


def test_load_honors_encoding_option(load_content):
    content = PLAIN_CSV.encode("euc_jp", "ignore")
    assert_datasets_equal(
        load_content(content, encoding="euc_jp"), load_content(content.decode("euc_jp"))
    )


# The content; the error's code and line; and the values that its message must contain.
INVALID_TABLES = {
    "word_in_numeric_column": (
        replace_cell(7, 1, "old"), "invalid_cell", 7, ["line 7", "'Age'", "'old'", "--categorical"]
    ),
    "wrong_decimal_separator": (replace_cell(7, 0, "1,5"), "invalid_cell", 7, ["'面积'", "'1,5'"]),
    "infinite_target": (replace_cell(9, 3, "inf"), "invalid_cell", 9, ["'Price'"]),
    "unknown_target": (
        PLAIN_CSV.replace("Price", "Cost"), "column_not_found", None,
        ["'price'", "面积, Age, 城市, Cost"],
    ),
    "duplicate_target": (PLAIN_CSV.replace("Age", "PRICE"), "duplicate_column", None, [" 2 "]),
    "extra_field": (PLAIN_CSV + "1,2,北京,3,4\n", "too_many_fields", 62, ["line 62", " 4 "]),
    "unclosed_quote": (
        PLAIN_CSV.replace("上海", '"上海', 1), "unclosed_quote",
        1 + [row[2] for row in HOUSES].index("上海"), [],
    ),
    "ambiguous_decimal_separator": (
        "a;price\n" + "1,234;5\n" * 9, "ambiguous_decimal_separator", 2,
        ["'a'", "'1,234'", "1234", "1.234"],
    ),
    "header_only": ("a,price\n", "no_data_rows", None, []),
    "empty": ("", "empty_file", None, []),
    "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not_text", None, []),
}  # fmt: skip


@pytest.mark.parametrize("case", INVALID_TABLES)
def test_load_rejects_invalid_table(load_content, tmp_path, case):
    content, code, line, values = INVALID_TABLES[case]
    with expect_error(code, path=tmp_path / "table.csv", line=line) as exception_info:
        load_content(content)
    assert [value for value in values if value not in str(exception_info.value)] == []


def test_load_options_override_inference(load_content):
    ambiguous_csv = "a;price\n" + "1,234;5\n1,236;5\n" * 9
    [mean] = load_content(ambiguous_csv, decimal="comma").spec.table.column_offset
    assert mean == pytest.approx(1.235, abs=0.001)
    assert "Age=old" in load_content(replace_cell(7, 1, "old"), categorical=["age"]).names
    assert "Age" not in load_content(replace_cell(7, 1, "old"), ignore=["age"]).names


def test_load_excludes_ids_and_skips_only_unlabelled_rows(load_content, houses, capsys):
    rows = [[n or "id", f"H{n}" if n else "code", *row] for n, row in enumerate(HOUSES)]
    rows[3][3], rows[8][3], rows[9][4], rows[11][5] = "", "N/A", "NA", ""
    data = load_content(format_csv(rows))
    stderr = capsys.readouterr().err
    assert len(data.train.y) + len(data.test.y) == 59
    assert set(data.names) - {"城市=NA"} == set(houses.names)
    assert parse_skip_summary(stderr) == (60, 1)
    for text in ("row numbers: id", "free text: code", "Age (2)", "price (line 12)"):
        assert text in stderr


def test_load_accounting_zeros_postal_codes_and_multiline_cells(load_content):
    rows = [["fee", "zip", "address", "price"]]
    rows += [
        [f"$ {n}.00" if n % 3 else "$ -", f"0{n % 2}13", "a,\nb" * (n % 2), n] for n in range(30)
    ]
    data = load_content(format_csv(rows))
    assert len(data.train.y) + len(data.test.y) == 30
    assert data.names == ["fee", "zip=0013", "zip=0113", "address=(empty)", "address=a, b"]
    expected_fees = data.train.y * (data.train.y % 3 > 0)
    np.testing.assert_allclose(unscale_first_input(data, data.train.x), expected_fees, atol=1e-9)


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y年%m月%d日"]
)
def test_load_dates_are_numeric_and_split_chronologically(load_content, date_format):
    days = [date(2021, 1, 1) + timedelta(weeks=week) for week in range(50)]
    rows = [[day.strftime(date_format), week] for week, day in enumerate(days)]
    data = load_content(format_csv([["sold", "price"], *rows]))
    assert sorted(data.test.y) == list(range(40, 50))
    assert np.corrcoef(data.train.x[:, 0], data.train.y)[0, 1] == pytest.approx(1)


def test_load_fits_scaler_on_training_split_only(houses):
    np.testing.assert_allclose(houses.train.x.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(houses.train.x.std(axis=0), 1)
    assert np.abs(houses.test.x.mean(axis=0)).max() > 0.05
    assert not set(houses.train.y) & set(houses.test.y)


def test_load_classification_rejects_continuous_target(load_content):
    with expect_error("labels_not_categorical") as exception_info:
        load_content(PLAIN_CSV, task=classify)
    assert " 07" in str(exception_info.value)


def test_load_high_cardinality_columns(load_content, capsys):
    rows = [[f"u{n}", 3 * n + 7, "NA" if n == 5 else n * n, 2 * n] for n in range(25_000)]
    data = load_content(format_csv([["user", "size", "square", "price"], *rows]))
    assert data.names == ["size", "square"]
    assert "free text: user" in capsys.readouterr().err
    np.testing.assert_allclose(unscale_first_input(data, data.test.x), 1.5 * data.test.y + 7)


def test_load_without_usable_inputs_logs_exclusions(load_content, capsys):
    with expect_error("no_input_columns"):
        load_content(format_csv([["id", "price"], *([n, n % 7] for n in range(30))]))
    assert "row numbers: id" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("categorical_indices", "keywords", "expected_names"),
    [
        pytest.param([], {}, ["day", "shop", "id"], id="defaults"),
        pytest.param([], {"exclude_dates": True}, ["shop", "id"], id="exclude_dates"),
        pytest.param([], {"max_categories": 2}, ["day", "id"], id="max_categories"),
        pytest.param([], {"ignore_invalid_cells": True}, ["day", "shop"], id="ignore_invalid"),
        pytest.param(
            [1, 3], {"max_categories": 2}, ["day", "shop", "id", "unit"], id="categorical"
        ),
    ],
)
def test_select_input_columns_options(tmp_path, categorical_indices, keywords, expected_names):
    names = ["day", "shop", "id", "unit"]
    rows = [[f"2024-03-{n:02}", "abc"[n % 3], "x" if n == 9 else n, 1] for n in range(1, 30)]
    table = read_table(write_file(tmp_path / "table.csv", format_csv([names, *rows])), names)
    inputs, messages = select_input_columns(
        table, range(4), ReadOptions(), categorical_indices, **keywords
    )
    assert [column.name for column, _ in inputs] == expected_names
    reported_names = {message.rsplit(": ", 1)[1].rstrip(".") for message in messages}
    assert reported_names == set(names) - set(expected_names)


def test_encode_distinguishes_invalid_from_missing_cells(tmp_path):
    table = read_table(write_file(tmp_path / "table.csv", "a,y\n1,0\n2,0\n,0\nx,0\n5,0\n"), ["y"])
    spec = create_table_spec(table, "y", [Column("a")], None)
    x, invalid_cells = spec.encode(table, ReadOptions())
    np.testing.assert_equal(x[:, 0], [1, 2, np.nan, np.nan, 5])
    assert list(invalid_cells) == [3]
