"""From a file to a Table: decode it, detect its delimiter and header, and keep its data rows."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from ...errors import UserError
from ..column_lookup import get_column_numbers
from ..files import DecodedText, read_text, validate_size_limit
from ..names import normalize_name
from ..read_options import INFER_ALL, ReadOptions
from ..skip_log import BLANK, TITLE, SkipLog
from ..text import get_first_lines
from . import body, delimiters, excel, non_data_rows, totals
from .delimiters import Record
from .header import Header, find_header
from .sentinels import clear_sentinels
from .table import Table

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
EXCEL = "xlsx"  # the `encoding` of a table that comes from a workbook
_SAMPLE_LINE_COUNT = 250  # for detecting the delimiter, the header and the column types


def read_table_text(
    path: Path,
    read_options: ReadOptions = INFER_ALL,
    stored_encoding: str | None = None,
    stored_sheet: str | None = None,
    normalize: bool = True,
) -> DecodedText:
    """Read `path` as `read_text` does, but convert a workbook's sheet to CSV text."""
    if excel.is_workbook(path):
        return DecodedText(excel.convert_to_csv(path, read_options.sheet, stored_sheet), EXCEL)
    if read_options.sheet:
        raise UserError(
            f"--sheet {read_options.sheet} needs an .xlsx file, and {path} is none. Remove it.",
            code="option_conflict",
            path=path,
            option="--sheet",
        )
    return read_text(path, read_options.encoding, stored_encoding, normalize)


def read_table(
    path: Path,
    known_columns: Sequence[str],
    text_columns: Sequence[str] = (),
    read_options: ReadOptions = INFER_ALL,
    stored_encoding: str | None = None,
    has_header: bool | None = None,
    decoded: DecodedText | None = None,
    stored_sheet: str | None = None,
) -> Table:
    """Parse a table. The caller may skip more rows, and must then call `Table.log_summary`.

    Args:
        path: A workbook, or a delimited text file that may be compressed.
        known_columns: Names of expected columns, as evidence for the delimiter and the header.
        text_columns: Names of columns to keep verbatim, even if they look like floats.
        read_options: The user's overrides. --missing applies to all columns but those of --id.
        stored_encoding: The encoding of a run's training data.
        has_header: Whether the table has a header. None infers it.
        decoded: The result of `read_table_text`, if the caller already has it.
        stored_sheet: The sheet of a run's training data. It is read if the workbook has it.
    """
    text, encoding = decoded or read_table_text(path, read_options, stored_encoding, stored_sheet)
    text = text.replace("\r", "\n")  # CSV readers end a row at either
    validate_size_limit(path, text.count("\n"), MAX_ROWS, "lines")
    known_names = set() if has_header is False else set(map(normalize_name, known_columns))
    delimiter = ","
    if encoding != EXCEL:
        delimiter = delimiters.detect_delimiter(
            get_first_lines(text, _SAMPLE_LINE_COUNT), known_names
        )
    text = delimiters.normalize_csv_text(text, delimiter)
    records = delimiters.parse_records(get_first_lines(text, _SAMPLE_LINE_COUNT), delimiter)
    content = text.encode()
    del text  # lowers the peak memory of parsing
    if not records:
        raise UserError(f"{path} is empty.", code="empty_file", path=path)

    header = find_header(records, known_names, has_header)
    _validate_has_rows(path, len(records) - header.body)
    names = _get_column_names(header, len(records[header.top].cells))
    validate_size_limit(path, len(names), MAX_COLUMNS, "columns")
    text_names = set(map(normalize_name, text_columns))
    allows_float = [normalize_name(name) not in text_names for name in names]
    rows, line_numbers = body.parse_rows(
        path, content, delimiter, records[header.body :], allows_float
    )
    skip_log = _create_skip_log(path, records, header)
    table = Table(
        path, encoding, delimiter, names, bool(header.cells), rows, line_numbers, skip_log
    )

    non_data_rows.skip_blank_rows(table)
    non_data_rows.skip_repeated_headers(table, header.cells)
    non_data_rows.skip_footnotes(table)
    body.validate_field_counts(table)
    body.drop_overflow_columns(table)
    body.validate_multiline_cells(table)
    totals.skip_totals(table)
    _validate_has_rows(path, len(table.rows))
    body.validate_space_delimited_rows(table)
    _drop_empty_trailing_columns(table, header)
    table.sheet = read_options.sheet
    clear_sentinels(table, read_options)
    return table


def _validate_has_rows(path: Path, row_count: int) -> None:
    if not row_count:
        raise UserError(f"{path} has no rows below its header.", code="no_data_rows", path=path)


def _get_column_names(header: Header, column_count: int) -> list[str]:
    if not header.cells:
        return get_column_numbers(column_count)
    return [
        " ".join(name.split()) or f"(column {number})"
        for number, name in enumerate(header.cells, 1)
    ]


def _create_skip_log(path: Path, records: list[Record], header: Header) -> SkipLog:
    """Return a SkipLog that has counted every line above the first data row."""
    skip_log = SkipLog(path)
    next_line = 1
    for index, (line, cells) in enumerate(records[: header.body + 1]):
        if line > next_line:
            skip_log.skip(BLANK, next_line, line - next_line)
        line_count = 1 + sum(cell.count("\n") for cell in cells)
        if index < header.top:
            skip_log.skip(TITLE, line, line_count)
        elif index == header.top and header.cells:
            skip_log.used_count += line_count
        elif index < header.body:
            skip_log.skip("as a subheader", line, line_count)
        next_line = line + line_count
    return skip_log


def _drop_empty_trailing_columns(table: Table, header: Header) -> None:
    """Drop the unnamed, empty columns that delimiters at the ends of the lines produce."""
    for index in reversed(range(1, len(table.names))):
        if (header.cells and header.cells[index]) or not table.is_empty(index).all():
            break
        del table.names[index]
