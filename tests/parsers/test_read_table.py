"""Parsing a table: delimiters, headers, rows that are not data, and the count of every line."""

import re

from common.parsers.read_options import ReadOptions
from common.parsers.tables import read_table, read_table_text
from common.parsers.tables.delimiters import SPACES, split_line
from common.parsers.tables.header import is_header_row
from helpers import expect_error
from random_tables import check_random_layouts
from sample_tables import write_file

import openpyxl
import pytest
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet.worksheet import Worksheet


def test_read_table_counts_every_line_of_random_layouts(tmp_path, capsys):
    assert 0 < check_random_layouts(40, tmp_path, capsys) < 20


def read_cells(tmp_path, text):
    """Return the column names and the rows of a table that has a column y."""
    table = read_table(write_file(tmp_path / "table.csv", text), ["y"], ["y"])
    return [table.names, *map(table.get_row, range(len(table.rows)))]


AMBIGUOUS_TABLES = {
    "spaces_in_cell": ("time,y\n1 Jan 2024 10:00,5\n", [["time", "y"], ["1 Jan 2024 10:00", "5"]]),
    "one_column_with_decimal_commas": ("y\n1,5\n2,5\n", [["y"], ["1,5"], ["2,5"]]),
    "unmatched_quotes_in_tsv": (
        'a\ty\n"open\t1\nshut"\t2\n"b ""c"""\t3\n',
        [["a", "y"], ['"open', "1"], ['shut"', "2"], ['b "c"', "3"]],
    ),
    "multiline_cell_with_commas": (
        'a,y\n"hi,\nfood, bad\ncold, too\nbye",n\n',
        [["a", "y"], ["hi,\nfood, bad\ncold, too\nbye", "n"]],
    ),
    "pandas_multi_index_header": (
        "Price,y,v\nTicker,Z,Z\nDate,,\n2024-01-02,1,2\n2024-01-03,3,4\n",
        [["Date", "y", "v"], ["2024-01-02", "1", "2"], ["2024-01-03", "3", "4"]],
    ),
    "category_named_total": (
        "firm,y\nTotal,3\nShell,4\nBP,9\nTotal,5\n",
        [["firm", "y"], ["Total", "3"], ["Shell", "4"], ["BP", "9"], ["Total", "5"]],
    ),
    "unlabelled_last_rows": (
        "text,y\nso good,1\nnot seen yet,\nnor this one\n",
        [["text", "y"], ["so good", "1"], ["not seen yet", ""], ["nor this one", ""]],
    ),
    "unnamed_index_column": (
        "a,y\n1,5,6\n2,7,8\n4,9,0\n",
        [["(column 1)", "a", "y"], ["1", "5", "6"], ["2", "7", "8"], ["4", "9", "0"]],
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS_TABLES)
def test_read_table_keeps_ambiguous_data_rows(tmp_path, case):
    text, expected = AMBIGUOUS_TABLES[case]
    assert read_cells(tmp_path, text) == expected


@pytest.mark.parametrize("later_row", ['"e",5', 'e",5'], ids=["quoted_cell", "unmatched_quote"])
def test_read_table_rejects_quote_that_spans_rows(tmp_path, later_row):
    with expect_error("unclosed_quote", line=3):
        read_cells(tmp_path, f'a,y\na,1\n"b,2\nc,3\nd,4\n{later_row}\nf,6\n')


def test_read_workbook_cost_ignores_distance_to_isolated_cells(tmp_path, capsys, monkeypatch):
    """The cost is the number of cells that openpyxl yields, and the size of the CSV text."""
    rows = [("x", "y"), *((n, 2 * n) for n in range(30))]
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.active["XFD10000"] = workbook.active["A90000"] = "x"
    path = tmp_path / "sparse.xlsx"
    workbook.save(path)

    max_cell_count = 2 * 16_384  # only row 10,000 extends to the last column
    cell_count = 0
    iter_rows = Worksheet.iter_rows

    def iter_counted_rows(worksheet, **keywords):
        nonlocal cell_count
        for row in iter_rows(worksheet, **keywords):
            cell_count += len(row)
            if cell_count > max_cell_count:  # not an assert, which the reader would catch
                pytest.fail(f"the reader visited over {max_cell_count} cells")
            yield row

    for worksheet_class in (Worksheet, ReadOnlyWorksheet):
        monkeypatch.setattr(worksheet_class, "iter_rows", iter_counted_rows)
    decoded = read_table_text(path)
    assert cell_count >= 2 * len(rows)
    assert len(decoded.text) == len("".join(f"{x},{y}\n" for x, y in rows))
    assert "XFD10000, A90000" in capsys.readouterr().err
    table = read_table(path, ["y"], decoded=decoded)
    assert (table.names, len(table.rows)) == (["x", "y"], 30)


@pytest.mark.parametrize(
    ("line", "delimiter", "keywords", "expected"),
    [
        pytest.param(' a \t "b"', SPACES, {}, ["a", '"b"'], id="spaces"),
        pytest.param('a  b \t\t"c"\t', "\t", {}, ["a  b", "", '"c"'], id="tabs"),
        pytest.param('"a,b", c,', ",", {}, ["a,b", "c", ""], id="csv"),
        pytest.param(
            "a  b\tc", "\t", {"collapse_spaces": True}, ["a b", "c"], id="collapse_spaces"
        ),
        pytest.param('"a ""b"""\t"c" d', "\t", {"unquote": True}, ['a "b"', '"c" d'], id="unquote"),
    ],
)
def test_split_line_dialects(line, delimiter, keywords, expected):
    assert split_line(line, delimiter, **keywords) == expected


@pytest.mark.parametrize(("first_cell", "has_header"), [("letter", True), ("a", False)])
def test_read_table_detects_header_of_one_name_and_numbers(tmp_path, first_cell, has_header):
    text = f"{first_cell},1,2,3,4,5\na,7,0,3,3,1\nb,2,2,9,0,4\n"
    assert read_table(write_file(tmp_path / "table.csv", text), []).has_header == has_header


def test_is_header_row_needs_recognized_name():
    cells, pattern = ["Word", "", "other"], re.compile("word|tag")
    assert not is_header_row(cells)
    assert is_header_row(cells, known_names={"other"})
    assert is_header_row(cells, name_pattern=pattern)
    assert not is_header_row(cells, name_pattern=pattern, match_all=True)
    assert is_header_row(["Word", "", "TAG"], name_pattern=pattern, match_all=True)


def test_is_header_row_rejects_recurring_cell():
    cells, rows_below = ["word", "O"], [["cat", "O"]]
    assert not is_header_row(cells, rows_below, known_names={"word"})
    assert is_header_row(cells, rows_below, known_names={"word"}, may_recur="O".__eq__)


@pytest.mark.parametrize(
    "notes",
    [
        pytest.param("注：1.第一条。\n\u3000\u30002.第二条\n数据来源：统计局", id="chinese"),
        pytest.param("1. Provisional\n(2) Revised, and rounded", id="numbers"),
        pytest.param("①初步核算\n[a] Estimate", id="circled_and_letter"),
    ],
)
def test_read_table_skips_numbered_footnotes(tmp_path, notes):
    text = "month,y\n2024-01,1\n2024-02,2\n2024-03,4\n"
    assert read_cells(tmp_path, text + notes) == read_cells(tmp_path, text)


def test_read_table_keeps_data_row_that_resembles_numbered_footnote(tmp_path):
    assert len(read_cells(tmp_path, "day,y\n30.04.2024,1\n31.04.2024,2\n1. Mai 2024,4\n")) == 4


@pytest.mark.parametrize(
    ("delimiter", "cells", "expected"),
    [
        pytest.param(",", "-200.00 7.25 -2.00", ["", "7.25", "-2.0"], id="floats"),
        pytest.param(";", "-200,0 7,5 -200", ["", "7,5", ""], id="decimal_commas"),
        pytest.param(",", "N.A. 7 200", ["", "7", "200"], id="text"),
    ],
)
def test_read_table_clears_sentinels_outside_id_column(tmp_path, delimiter, cells, expected):
    text = "".join(f"-200{delimiter}{cell}\n" for cell in cells.split())
    path = write_file(tmp_path / "table.csv", f"key{delimiter}y\n{text}")
    table = read_table(path, ["y"], (), ReadOptions(missing=["-200", "n.a."], id=["KEY"]))
    assert (table.get_texts(0), table.get_texts(1)) == (["-200"] * 3, expected)
