"""Inferring the token, tag and sentence-id columns of a file with one token per row."""

from __future__ import annotations

import re
from statistics import mean
from typing import List, NamedTuple, Sequence

from ..cells import is_number
from ..names import normalize_name
from ..tables.header import is_header_row
from .document import FieldSelection, find_document_id_name, is_mostly_true
from .tags import parse_tag

Block = List[List[str]]  # the cells of the rows between two blank lines

_TOKEN_COLUMN_NAME = re.compile(r"(word|token|form|char|character|text)s?|词|字")
_TAG_COLUMN_NAME = re.compile(r"(\w+ )?(tag|label|ner|pos|upos|bio|iob|entity|chunk)s?|标签")
_COLUMN_NAME = re.compile(f"{_TOKEN_COLUMN_NAME.pattern}|{_TAG_COLUMN_NAME.pattern}")
_MAX_TOKEN_LENGTH = 25
_MAX_WORDS_PER_TOKEN = 3
_MAX_MEAN_SENTENCE_LENGTH = 100
_MIN_ROWS_TO_EXPECT_REPEATS = 200


class ColumnRoles(NamedTuple):
    """Column indices. Without `sentence_id` or `token_number`, blank lines end sentences."""

    token: int
    tag: int
    sentence_id: int | None = None  # a new value starts a sentence
    token_number: int | None = None  # a restart of the count starts a sentence
    document_id: int | None = None


def has_column_names(cells: list[str], rows_below: Sequence[list[str]]) -> bool:
    """Return whether `cells` names a token or tag column, and its other cells never recur.

    A data row may have a token such as "word" too, but then its tag recurs in `rows_below`.
    """
    return is_header_row(cells, rows_below, name_pattern=_COLUMN_NAME, may_recur=_is_token_name)


def _is_token_name(name: str) -> bool:
    return bool(_TOKEN_COLUMN_NAME.fullmatch(normalize_name(name)))


def infer_column_roles(
    blocks: list[Block], header: list[str], fields: FieldSelection
) -> ColumnRoles | None:
    """Infer the roles of the columns.

    Args:
        blocks: The data rows, all of the same length, grouped by blank lines.
        header: The column names, or an empty list.
        fields: A column that has its `labels` is a tag column, however short the file is.

    Returns:
        The roles, or None if the rows are not tokens that form sentences.
    """
    rows = [row for block in blocks for row in block]
    columns = [list(column) for column in zip(*rows)]
    cardinalities = [len(set(column)) for column in columns]

    # Each of these lists contains column indices.
    indices = range(len(columns))
    counters = [index for index in indices if _is_token_counter(columns[index])]
    sentence_ids = [index for index in indices if _is_sentence_id(columns[index], index, blocks)]
    document_id_name = find_document_id_name(header)
    document_id = header.index(document_id_name) if document_id_name else None
    remaining = [index for index in indices if index not in (*counters, *sentence_ids, document_id)]
    if len(remaining) < 2:
        return None
    span_tags = [index for index in remaining if _has_span_tags(columns[index])]
    run_tags = [index for index in remaining if fields.has_labels(columns[index])]
    # The columns that certainly contain tags. Among a run's, the choice is that of its training.
    known_tags = [index for index in span_tags if index in run_tags] or run_tags or span_tags

    token = _select_token_column(columns, header, remaining, span_tags + run_tags)
    max_tag_count = max(10, len(rows) / 3)
    tags = [
        index
        for index in remaining
        if index != token and (cardinalities[index] <= max_tag_count or index in run_tags)
    ]
    if not tags or not _has_tokens(columns[token], requires_repeats=not known_tags):
        return None
    varying_tags = [index for index in tags if cardinalities[index] > 1]
    tag = ([index for index in known_tags if index != token] or varying_tags or tags)[-1]
    roles = ColumnRoles(token, tag, document_id=document_id)

    # Of a document id and a sentence id, the latter has more distinct values.
    sentence_id = max(sentence_ids, key=cardinalities.__getitem__, default=None)
    if sentence_id is not None and len(set(columns[sentence_id]) - {""}) > len(blocks):
        return roles._replace(sentence_id=sentence_id)
    for index in counters:
        if columns[index].count("1") > len(blocks):
            return roles._replace(token_number=index)
    # An ordinary table may contain a blank line too, but its blocks are longer than sentences.
    mean_block_length = mean(map(len, blocks))
    has_sentence_blocks = len(blocks) > 1 and mean_block_length <= _MAX_MEAN_SENTENCE_LENGTH
    if run_tags or ((span_tags or has_sentence_blocks) and mean_block_length > 1.5):
        return roles
    return None


def _select_token_column(
    columns: list[list[str]], header: list[str], candidates: list[int], tags: list[int]
) -> int:
    """Return the candidate with a token column's name, or the text one with most distinct cells."""
    for index in candidates:
        if header and _is_token_name(header[index]):
            return index
    text_candidates = [
        index
        for index in candidates
        if index not in tags and not is_mostly_true(map(is_number, columns[index][:500]))
    ]
    return max(text_candidates or candidates[:1], key=lambda index: len(set(columns[index])))


def _is_token_counter(cells: list[str]) -> bool:
    """Return whether `cells` are integers that increase by 1, or restart at 0 or 1."""
    if not is_mostly_true(cell.isdecimal() for cell in cells):
        return False
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    pairs = list(zip(numbers, numbers[1:]))
    increment_count = sum(number == previous + 1 for previous, number in pairs)
    return increment_count > 0.55 * len(pairs) and is_mostly_true(
        number == previous + 1 or number <= 1 for previous, number in pairs
    )


def _is_sentence_id(cells: list[str], column_index: int, blocks: list[Block]) -> bool:
    """Return whether `cells` are numbered ids, each of which covers one run of several rows.

    An id may appear only in the first row of its run, above empty cells.
    """
    run_ids = [cell for cell, previous in zip(cells, ["", *cells]) if cell and cell != previous]
    has_digits = is_mostly_true(re.search(r"\d", cell) for cell in run_ids)
    if not has_digits or len(set(run_ids)) < len(run_ids):
        return False
    is_constant_per_block = len(blocks) > 1 and all(
        len({row[column_index] for row in block} - {""}) <= 1 for block in blocks
    )
    return is_constant_per_block or 1 < len(run_ids) < len(cells) / 1.5


def _has_span_tags(cells: list[str]) -> bool:
    prefixes = [parse_tag(cell).prefix for cell in cells]
    has_span_types = any(parse_tag(cell).is_typed_span_tag for cell in set(cells))
    return is_mostly_true(prefixes) and (
        has_span_types or {"B", "I"} <= set(prefixes) or {"B", "E"} <= set(prefixes)
    )


def _has_tokens(cells: list[str], requires_repeats: bool) -> bool:
    """Return whether `cells` are tokens. Whole sentences are longer, and rarely repeat."""
    are_short = is_mostly_true(
        len(cell) <= _MAX_TOKEN_LENGTH and len(cell.split()) <= _MAX_WORDS_PER_TOKEN
        for cell in cells
    )
    if not requires_repeats or len(cells) < _MIN_ROWS_TO_EXPECT_REPEATS:
        return are_short
    return are_short and len(set(cells)) < 0.9 * len(cells)
