"""Pairs, or only their sources, in one file: tab-separated, or a lexicon like CMUdict."""

from __future__ import annotations

import re
from pathlib import Path
from typing import List, NamedTuple, Sequence, Tuple

from ..errors import UserError, log_info
from .column_lookup import find_column_indices, get_column_index
from .names import normalize_name
from .skip_log import BLANK, COMMENT, TITLE, SkipLog
from .tables.delimiters import split_line
from .tables.header import is_header_row
from .text import iter_numbered_lines

INCOMPLETE_PAIR = "for having no source or no target"  # a reason for SkipLog
_MAX_PHONEMES = 200
_SAMPLE_ROW_COUNT = 1_000
_ID_NAME = r"(\w+ )?id"
_HEADER_NAME = re.compile(
    rf"(source|target|src|tgt|trg|input|output|question|answer)( \w+)?|{_ID_NAME}"
    r"|english|french|german|spanish|chinese|japanese|russian"
)
_SIDE_NAMES = [["source", "target"], ["src", "tgt"], ["src", "trg"], ["input", "output"]]
_ATTRIBUTION = re.compile(r"CC[- ]BY|CC0")
_LEXICON_COMMENT = re.compile(r"^;;;.*|(^| )#( .*|$)")
_LEXICON_MESSAGE = "Read {} as a lexicon: a word, a space, and its phonemes."

Row = Tuple[int, List[str]]  # a 1-based line number, and the line's cells


class Pair(NamedTuple):
    source: str
    target: str
    line: int  # 1-based


class SideSelectors(NamedTuple):
    """The values of --source and --target: a column's name or number, or a file's language."""

    source: str | None = None
    target: str | None = None


class PairColumns(NamedTuple):
    """Which columns of a tab-separated file were the sources and the targets."""

    names: SideSelectors = SideSelectors()  # from the header, if there is one
    source_index: int = 0
    column_count: int = 0  # 0 if it is unknown


class SourceLines(NamedTuple):
    """The sources in a file, with the 1-based line of each and the columns of --id."""

    sources: list[str]
    line_numbers: list[int]
    id_columns: Sequence[list[str]] = ()


def _split_cells(line: str) -> list[str]:
    """Split the tab-separated `line` into cells, which a spreadsheet may have quoted."""
    return split_line(line, "\t", collapse_spaces=True, unquote=True)


def _split_entry(line: str) -> tuple[str, str]:
    """Return the word and the phonemes on a lexicon's `line`. Either may be empty.

    "word(2)" is another pronunciation of "word", and "#" or ";;;" starts a comment.
    """
    word, *phonemes = _LEXICON_COMMENT.sub("", line).split() or [""]
    return re.sub(r"(?<=.)\(\d+\)$", "", word), " ".join(phonemes)


def parse_lexicon(text: str, skip_log: SkipLog) -> list[Pair]:
    """Parse `text` as a word and its phonemes on each line, counting the lines in `skip_log`."""
    pairs = []
    for line_number, line in iter_numbered_lines(text):
        word, phonemes = _split_entry(line)
        if phonemes:
            pairs.append(Pair(word, phonemes, line_number))
        elif word:
            skip_log.skip("for having no target", line_number)
        else:
            skip_log.skip(COMMENT if line.strip() else BLANK, line_number)
    skip_log.used_count += len(pairs)
    return pairs


def detect_training_layout(path: Path, text: str) -> str:
    """Return "columns" or "lexicon" for `text`, the contents of `path`."""
    if "\t" in text:
        return "columns"
    if not _is_lexicon(parse_lexicon(text, SkipLog(path))):
        raise UserError(
            f"{path} contains no tabs. Each line must be a source, a tab and a target.",
            code="unknown_layout",
            path=path,
        )
    return "lexicon"


def parse_pairs(
    path: Path, text: str, layout: str, selectors: SideSelectors, stored: PairColumns | None = None
) -> tuple[list[Pair], PairColumns]:
    """Parse `text`, the contents of `path`.

    Args:
        path: The file, as messages name it.
        text: Its contents.
        layout: "columns" or "lexicon".
        selectors: The columns to use.
        stored: A run's columns. If given, `selectors` apply only if the file has their columns.
    """
    skip_log = SkipLog(path)
    if layout == "columns":
        pairs, columns = _parse_tab_separated(path, text, selectors, stored, skip_log)
    else:
        log_info(_LEXICON_MESSAGE.format(path))
        pairs, columns = parse_lexicon(text, skip_log), PairColumns()
    skip_log.log_summary()
    return pairs, columns


def parse_sources(
    path: Path, text: str, layout: str, stored: PairColumns, id_names: Sequence[str]
) -> SourceLines:
    """Return the source on each line of `text` that has one, whether or not it has a target.

    `layout` may also be "text", in which the whole line is the source. `id_names` are the columns
    of --id. The other parameters are as in `parse_pairs`.
    """
    if layout == "columns":
        return _parse_source_column(path, text, stored, id_names)
    if layout == "lexicon":
        log_info(_LEXICON_MESSAGE.format(path))
    lines = SourceLines([], [])
    for line_number, line in iter_numbered_lines(text):
        source = _split_entry(line)[0] if layout == "lexicon" else " ".join(line.split())
        if source:
            lines.sources.append(source)
            lines.line_numbers.append(line_number)
    return lines


def _is_lexicon(pairs: list[Pair]) -> bool:
    """Return whether `pairs` have many distinct words and few distinct phonemes, and are no CSV."""
    phonemes = {phoneme for pair in pairs for phoneme in pair.target.split()}
    words = {pair.source for pair in pairs}
    has_commas = any("," in word[1:] for word in words)
    return 0 < len(phonemes) <= _MAX_PHONEMES and len(words) > len(pairs) / 3 and not has_commas


def _pop_header(rows: list[Row], selectors: Sequence[str | None]) -> list[str]:
    """If the first of `rows` is a header, remove it and return its normalized names."""
    known_names = {normalize_name(name) for name in selectors if name and not name.isdecimal()}
    if rows and is_header_row(
        rows[0][1], known_names=known_names, name_pattern=_HEADER_NAME, match_all=True
    ):
        return [normalize_name(cell) for cell in rows.pop(0)[1]]
    return []


def _sample_rows(rows: list[Row]) -> tuple[list[list[str]], int]:
    """Return the cells of the first `rows`, and their number of columns."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROW_COUNT]]
    return sample, max(map(len, sample), default=2)


def _find_side_names(names: list[str]) -> SideSelectors:
    """Return the header's `names` for both sides if, apart from ids, they say which is which."""
    text_names = sorted(name for name in names if name and not re.fullmatch(_ID_NAME, name))
    return SideSelectors(*text_names) if text_names in _SIDE_NAMES else SideSelectors()


def _match_stored_columns(
    stored: PairColumns, names: list[str], column_count: int
) -> SideSelectors:
    """Return the selectors of the `stored` columns that a new file has. The others are None."""
    source, target = (
        name if name and find_column_indices(names, name, column_count) else None
        for name in stored.names
    )
    if not source and not target:
        source, target = _find_side_names(names)
    has_same_columns = (
        stored.column_count in (0, column_count) and stored.source_index < column_count
    )
    if has_same_columns and not source and not target:
        source = str(stored.source_index + 1)
    return SideSelectors(source, target)


def _parse_source_column(
    path: Path, text: str, stored: PairColumns, id_names: Sequence[str]
) -> SourceLines:
    numbered_cells = ((number, _split_cells(line)) for number, line in iter_numbered_lines(text))
    rows = [(number, cells) for number, cells in numbered_cells if any(cells)]
    names = _pop_header(rows, [*stored.names, *id_names])
    sample, column_count = _sample_rows(rows)
    id_indices = [
        get_column_index(path, names, name, column_count, option="--id") for name in id_names
    ]

    # Where the run's source column is absent or contains ids, take the first column of text.
    selector = _match_stored_columns(stored, names, column_count).source
    candidates = [get_column_index(path, names, selector, column_count)] if selector else []
    candidates += _find_text_columns(sample, column_count, required_count=1)
    candidates += range(column_count)
    named_id_indices = [index for index, name in enumerate(names) if re.fullmatch(_ID_NAME, name)]
    source_index = next(
        (index for index in candidates if index not in id_indices + named_id_indices), 0
    )
    log_info(f"Read the sources from column {source_index + 1} of {path}.")

    def get_cell(cells: list[str], index: int) -> str:
        return cells[index] if index < len(cells) else ""

    return SourceLines(
        [get_cell(cells, source_index) for _, cells in rows],
        [number for number, _ in rows],
        [[get_cell(cells, index) for _, cells in rows] for index in id_indices],
    )


def _parse_tab_separated(
    path: Path, text: str, selectors: SideSelectors, stored: PairColumns | None, skip_log: SkipLog
) -> tuple[list[Pair], PairColumns]:
    rows = _parse_rows(path, text, skip_log)
    if not rows:
        return [], PairColumns()

    names = _pop_header(rows, selectors)
    skip_log.used_count += bool(names)
    sample, column_count = _sample_rows(rows)
    if stored:
        selectors = _match_stored_columns(stored, names, column_count)
    elif not any(selectors):
        selectors = _find_side_names(names)
    source_index, target_index = _select_columns(path, sample, column_count, names, selectors)

    pairs = []
    min_cell_count = max(source_index, target_index) + 1
    for line_number, cells in rows:
        if len(cells) >= min_cell_count and cells[source_index] and cells[target_index]:
            pairs.append(Pair(cells[source_index], cells[target_index], line_number))
        else:
            skip_log.skip(INCOMPLETE_PAIR, line_number)
    skip_log.used_count += len(pairs)
    unique_names = {index: name for index, name in enumerate(names) if names.count(name) == 1}
    side_names = SideSelectors(unique_names.get(source_index), unique_names.get(target_index))
    return pairs, PairColumns(side_names, source_index, column_count)


def _parse_rows(path: Path, text: str, skip_log: SkipLog) -> list[Row]:
    """Return the line number and cells of each line that is neither blank nor a title."""
    rows: list[Row] = []
    for line_number, line in iter_numbered_lines(text):
        cells = _split_cells(line)
        nonempty_count = sum(map(bool, cells))
        if not nonempty_count:
            skip_log.skip(BLANK, line_number)
        elif nonempty_count == 1 and not rows:
            skip_log.skip(TITLE, line_number)
        elif "\t" not in line:
            raise UserError(
                f"{path}, line {line_number}: expected a source, a tab and a target.",
                code="malformed_line",
                path=path,
                line=line_number,
            )
        else:
            rows.append((line_number, cells))
    return rows


def _select_columns(
    path: Path, rows: list[list[str]], column_count: int, names: list[str], selectors: SideSelectors
) -> tuple[int, int]:
    """Return the source and target column indices, inferring those that `selectors` omit."""
    selected = [
        get_column_index(path, names, selector, column_count, option=option) if selector else None
        for selector, option in zip(selectors, ("--source", "--target"))
    ]
    candidates = [
        index for index in _find_text_columns(rows, column_count) if index not in selected
    ]
    is_ambiguous = None in selected and len(candidates) != selected.count(None)
    is_same_column = selected[0] is not None and selected[0] == selected[1]
    if is_ambiguous or is_same_column:
        raise UserError(
            f"{path} has {column_count} columns. Select two of them, as in --source 1 --target 2.",
            code="missing_option",
            path=path,
            option="--source",
        )
    source_index, target_index = (
        candidates.pop(0) if index is None else index for index in selected
    )
    if column_count > 2 or source_index > target_index:
        log_info(
            f"Read the sources from column {source_index + 1} of {path}, and the targets from "
            f"column {target_index + 1}."
        )
    return source_index, target_index


def _find_text_columns(
    rows: list[list[str]], column_count: int, required_count: int = 2
) -> list[int]:
    """Return the indices of the columns that are not mostly empty, attributions or numeric ids.

    Numeric columns are kept if there are no more than `required_count` columns with them.
    """
    columns = [
        [cells[index] for cells in rows if index < len(cells) and cells[index]]
        for index in range(column_count)
    ]
    indices = [
        index
        for index, cells in enumerate(columns)
        if len(cells) > len(rows) / 2 and not all(map(_ATTRIBUTION.match, cells))
    ]
    if len(indices) <= required_count:  # a source or a target may itself be a number
        return indices
    return [index for index in indices if not all(map(str.isdecimal, columns[index]))]
