"""Detecting a table's delimiter, and splitting text into cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from typing import Iterable, Iterator, NamedTuple

from ..names import normalize_name

SPACES = " "  # stands for any run of whitespace
ONE_COLUMN = "\x1f"  # occurs in no text, so each line is one cell
DELIMITERS = ["\t", ";", "|", ","]  # the first wins a tie, so the rarest inside cells is first
_MAX_HEADER_SEARCH_ROWS = 50
_ALIGNED_NUMBERS = re.compile(r"\d {2,}-?\d(?!\d?:)")
# A tab-delimited cell that starts with a quote. Group 1 matches if the quote closes at its end.
_QUOTED_CELL = re.compile(
    r'(?<![^\t\n])(?:("(?:[^"\t]|"")*"|"(?:[^"\n]|"")*") *(?![^\t\n])|"[^\t\n]*)'
)
csv.field_size_limit(1 << 30)


class Record(NamedTuple):
    line: int  # the 1-based number of its first line
    cells: list[str]


class DelimiterScore(NamedTuple):
    """The evidence for a delimiter. Scores compare lexicographically, and the highest wins."""

    known_name_count: int  # the most known names in any one row
    is_consistent: bool  # most rows have the same field count
    is_explicit: bool  # it is one of DELIMITERS, and is consistent or yields a known name
    is_multi_column: bool
    modal_row_count: int  # the number of rows with the most frequent field count


def create_csv_reader(
    lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[list[str]]:
    """Return a `csv.reader` of `lines` that skips spaces after any `delimiter` but a tab."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=strict)


def split_line(
    line: str, delimiter: str, *, collapse_spaces: bool = False, unquote: bool = False
) -> list[str]:
    """Split one line into stripped cells. Unlike in `parse_records`, no cell spans lines.

    Args:
        line: The text, without its newline.
        delimiter: SPACES splits at runs of whitespace. A tab splits at every tab, and drops
            trailing empty cells. Quotes are literal for both. Any other follows CSV quoting.
        collapse_spaces: Whether each run of whitespace in a cell becomes one space.
        unquote: Whether to unquote a cell that is quoted as a whole, as spreadsheets write them.
    """
    if delimiter == SPACES:
        cells = line.split()
    elif delimiter == "\t":
        cells = line.rstrip().split("\t")
    else:
        cells = next(csv.reader([line], delimiter=delimiter))
    cells = [" ".join(cell.split()) if collapse_spaces else cell.strip() for cell in cells]
    return [_unquote_cell(cell) for cell in cells] if unquote else cells


def _unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch('"([^"]|"")*"', cell) else cell


def parse_records(text: str, delimiter: str) -> list[Record]:
    """Parse the non-blank records of `text`, with stripped cells. A quoted cell may span lines."""
    records = []
    line_number = 1
    for cells in create_csv_reader((line + "\n" for line in text.split("\n")), delimiter):
        if any(cell.strip() for cell in cells):
            records.append(Record(line_number, [cell.strip() for cell in cells]))
        line_number += 1 + sum(cell.count("\n") for cell in cells)
    return records


def normalize_csv_text(text: str, delimiter: str) -> str:
    """Rewrite `text` so that a CSV reader splits it correctly at `delimiter`.

    With SPACES, each run of spaces and tabs becomes one space. With a tab or ONE_COLUMN, a leading
    quote that does not close at the end of its cell is escaped, and so stays literal.
    """
    if delimiter == SPACES:
        return re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    if delimiter in ("\t", ONE_COLUMN) and '"' in text:
        return _QUOTED_CELL.sub(lambda match: match[1] or _quote_cell(match[0]), text)
    return text


def _quote_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def score_delimiter(delimiter: str, sample: str, known_names: set[str]) -> DelimiterScore:
    """Score `delimiter` on `sample`, a file's first lines. `known_names` are normalized."""
    rows = [cells for _, cells in parse_records(normalize_csv_text(sample, delimiter), delimiter)]
    is_multi_column = delimiter != ONE_COLUMN
    split_rows = [cells for cells in rows if len(cells) > 1] if is_multi_column else rows
    modal_row_count = max(Counter(map(len, split_rows)).values(), default=0)
    # Space-aligned numbers inside the cells indicate that the real delimiter is SPACES.
    aligned_row_count = sum(any(map(_ALIGNED_NUMBERS.search, cells)) for cells in split_rows)
    is_consistent = modal_row_count > len(rows) / 2 >= aligned_row_count
    header_candidates = split_rows[:_MAX_HEADER_SEARCH_ROWS]
    if delimiter == SPACES and not is_consistent:  # the words of a title are not column names
        header_candidates = []
    known_name_count = max(
        (len(known_names & set(map(normalize_name, cells))) for cells in header_candidates),
        default=0,
    )
    is_explicit = delimiter in DELIMITERS and (is_consistent or known_name_count > 0)
    return DelimiterScore(
        known_name_count, is_consistent, is_explicit, is_multi_column, modal_row_count
    )


def detect_delimiter(sample: str, known_names: set[str]) -> str:
    """Return the delimiter with the highest `score_delimiter` on `sample` and `known_names`."""
    candidates = [*DELIMITERS, SPACES, ONE_COLUMN]
    return max(candidates, key=lambda delimiter: score_delimiter(delimiter, sample, known_names))
