"""Reading the cells of one worksheet, in time and memory that scale with its contents."""

from __future__ import annotations

import re
from pathlib import Path
from typing import IO, Any, Dict, NamedTuple
from xml.etree.ElementTree import iterparse

from ...errors import UserError, log_info
from ..names import format_list, normalize_name

SparseSheet = Dict[int, Dict[int, str]]  # the non-empty cells, by 1-based row and column


class Worksheet(NamedTuple):
    cells: SparseSheet
    merged_ranges: list[str]  # such as "A2:A11"


def read_worksheet(path: Path, sheet: str | None, stored_sheet: str | None) -> Worksheet:
    """Read `sheet` of the workbook `path`; or else `stored_sheet`, or the first visible one."""
    from openpyxl.reader.excel import ExcelReader

    try:
        with path.open("rb") as file:
            reader = ExcelReader(file, read_only=True, data_only=True)
            reader.read()
            worksheet = _select_worksheet(path, reader.wb.worksheets, sheet, stored_sheet)
            members = {entry.name: link.target for entry, link in reader.parser.find_sheets()}
            workbook_xml = reader.archive.read(reader.parser.workbook_part_name)
            # XlsxWriter stores 0 for every formula, and asks Excel to recalculate on loading.
            has_placeholders = bool(re.search(rb'fullCalcOnLoad="(1|true)"', workbook_xml))
            with reader.archive.open(members[worksheet.title]) as sheet_xml:
                merged_ranges, formula_addresses = _scan_sheet_xml(sheet_xml, has_placeholders)
            if formula_addresses:
                raise UserError(
                    f"{path} has formulas with no stored value, in "
                    f"{format_list(formula_addresses)}. Open it in a spreadsheet program, "
                    "recalculate it, and save it.",
                    code="uncached_formula",
                    path=path,
                )
            return Worksheet(_read_cells(worksheet), merged_ranges)
    except UserError:
        raise
    except Exception:  # openpyxl's errors have no common base class
        raise UserError(
            f"{path} is not a valid .xlsx file. Save it as .xlsx or CSV.",
            code="invalid_workbook",
            path=path,
        ) from None


def _select_worksheet(
    path: Path, worksheets: list[Any], sheet: str | None, stored_sheet: str | None
) -> Any:
    visible = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"]
    by_key = {str(number): worksheet for number, worksheet in enumerate(visible, 1)}
    by_key.update((normalize_name(worksheet.title), worksheet) for worksheet in worksheets)
    if sheet and normalize_name(sheet) not in by_key:
        titles = format_list([worksheet.title for worksheet in visible])
        raise UserError(
            f"{path} has no sheet {sheet!r}. For --sheet, it has {titles}.",
            code="sheet_not_found",
            path=path,
            option="--sheet",
        )
    selected = by_key.get(normalize_name(sheet or stored_sheet or "")) or visible[0]
    if len(worksheets) > 1 and not sheet:
        log_info(f"Read only the sheet {selected.title!r} of {path}. --sheet selects another.")
    return selected


def _scan_sheet_xml(sheet_xml: IO[bytes], has_placeholders: bool) -> tuple[list[str], list[str]]:
    """Return the merged ranges, and the addresses of the formulas that have no stored value.

    openpyxl's streaming mode reports neither. With `has_placeholders`, 0 is no value either.
    """
    from openpyxl.xml.constants import SHEET_MAIN_NS

    row_tag, formula_tag, value_tag, merge_tag = (
        f"{{{SHEET_MAIN_NS}}}{name}" for name in ("row", "f", "v", "mergeCell")
    )
    merged_ranges, formula_addresses = [], []
    for _, element in iterparse(sheet_xml):
        if element.tag == merge_tag:
            merged_ranges.append(element.attrib["ref"])
        elif element.tag == row_tag:
            for cell in element:
                if cell.find(formula_tag) is None:
                    continue
                value = cell.findtext(value_tag)
                is_empty_text = value == "" and cell.get("t") == "str"
                if not (value or is_empty_text) or (has_placeholders and value == "0"):
                    formula_addresses.append(cell.get("r", "a cell"))
            element.clear()
    return merged_ranges, formula_addresses


def _read_cells(worksheet: Any) -> SparseSheet:
    from openpyxl.cell.cell import ERROR_CODES

    worksheet.reset_dimensions()  # otherwise every row is padded to the widest one
    sheet: SparseSheet = {}
    for row, values in enumerate(worksheet.iter_rows(values_only=True), 1):
        cells = {
            column: _format_cell(value)
            for column, value in enumerate(values, 1)
            if value is not None and value != "" and value not in ERROR_CODES
        }
        if cells:
            sheet[row] = cells
    return sheet


def _format_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).replace("\r", "")
