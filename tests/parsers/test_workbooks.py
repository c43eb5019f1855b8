"""Reading an .xlsx file: sheets, merged cells and formulas."""

import zipfile

from common.parsers.read_options import ReadOptions
from common.parsers.tables import read_table
from helpers import expect_error

import openpyxl
import pytest

ROWS = [["shop", "x", "y"], ["north", "1", "5"], ["north", "2", "7"], ["south", "4", "8"]]


def save_workbook(tmp_path, rows_by_title, hidden=(), merged_ranges=()):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in rows_by_title.items():
        worksheet = workbook.create_sheet(title)
        worksheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            worksheet.append(row)
        for merged_range in merged_ranges:
            worksheet.merge_cells(merged_range)
    workbook.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def read_rows(path, sheet=None, stored_sheet=None):
    table = read_table(path, ["y"], (), ReadOptions(sheet=sheet), stored_sheet=stored_sheet)
    return [table.names, *map(table.get_row, range(len(table.rows)))]


def replace_in_archive(path, replacements):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for old in replacements:
        assert any(old in content for content in members.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            for old, new in replacements.items():
                content = content.replace(old, new)
            archive.writestr(name, content)


def test_read_workbook_fills_merged_cells_but_not_title_or_note(tmp_path):
    rows = [["Sales by shop"], *ROWS, ["west", "3", "3"], ["Source: the accounts"]]
    path = save_workbook(tmp_path, {"a": rows}, merged_ranges=["A1:C1", "A3:A4", "B6:C6", "A7:C7"])
    assert read_rows(path) == [*ROWS, ["west", "3", "3"]]


@pytest.mark.parametrize(
    ("sheet", "stored_sheet", "row_count"),
    [
        pytest.param(None, None, 3, id="first_visible"),
        pytest.param("LAST year", None, 4, id="name"),
        pytest.param("2", "this year", 4, id="number_over_stored"),
        pytest.param("lookup", None, 2, id="hidden_by_name"),
        pytest.param(None, "last year", 4, id="stored"),
        pytest.param(None, "absent", 3, id="stored_is_absent"),
    ],
)
def test_read_workbook_selects_sheet(tmp_path, sheet, stored_sheet, row_count):
    sheets = {"lookup": ROWS[:2], "this year": ROWS[:3], "last year": ROWS}
    path = save_workbook(tmp_path, sheets, hidden=["lookup"])
    assert read_rows(path, sheet, stored_sheet) == ROWS[:row_count]


def test_read_table_rejects_sheet_that_it_cannot_select(tmp_path):
    with expect_error("sheet_not_found", option="--sheet"):
        read_rows(save_workbook(tmp_path, {"a": ROWS}), "b")
    (tmp_path / "table.csv").write_text("x,y\n1,2\n")
    with expect_error("option_conflict", option="--sheet"):
        read_rows(tmp_path / "table.csv", "a")


def save_formula(tmp_path, value_xml, recalculates):
    path = save_workbook(tmp_path, {"a": [*ROWS, ["west", "=1-1", "9"]]})
    flag = b' fullCalcOnLoad="1"'
    replace_in_archive(path, {b"</f><v />": b"</f>" + value_xml, flag: flag * recalculates})
    return path


@pytest.mark.parametrize("value_xml", [b"", b"<v/>", b"<v>0</v>"], ids=["absent", "empty", "zero"])
def test_read_workbook_rejects_formula_without_value(tmp_path, value_xml):
    with expect_error("uncached_formula") as exception_info:
        read_rows(save_formula(tmp_path, value_xml, recalculates=True))
    assert "B5" in str(exception_info.value)


def test_read_workbook_uses_stored_value_of_formula(tmp_path):
    path = save_formula(tmp_path, b"<v>0</v>", recalculates=False)
    assert read_rows(path) == [*ROWS, ["west", "0", "9"]]
