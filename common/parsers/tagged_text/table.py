"""The `table` layout: a column of texts and a column of classes."""

from __future__ import annotations

import re
from typing import Iterator

import regex

from ...errors import UserError, log_info
from .. import cells
from ..column_lookup import DEFAULT_TARGET, find_column_indices, resolve_target
from ..names import format_list, normalize_name
from ..tables import Table, delimiters, read_table
from ..tables.sentinels import NO_SENTINELS
from ..text import get_first_lines
from .document import Document, FieldSelection, LabeledText, find_document_id_name

# A non-ASCII letter, or a space between words. Ids and URLs have neither.
_PROSE_INDICATOR = regex.compile(r"[^\W\da-zA-Z]|\w \w")
_PROSE_INDICATOR_WEIGHT = 9
_PAIR_COLUMN_NAME = re.compile(r"(sent|sentence|question|text|s|q) ?[12ab]|premise|hypothesis")
_MIN_PAIR_SCORE_RATIO = 0.4  # without a header, a second column with this much prose is a pair
_CLASS_NAMES = {"na", "n/a"}  # of cells.MISSING, those that can name a class: North America
_SAMPLE_LINE_COUNT = 250
_SAMPLE_ROW_COUNT = 1_000


def is_table(document: Document) -> bool:
    """Return whether a delimiter gives over 90% of the rows the same field count, unlike prose."""
    if document.has_table_suffix:
        return True
    sample = get_first_lines(document.sample, _SAMPLE_LINE_COUNT)
    for delimiter in delimiters.DELIMITERS:
        rows = delimiters.parse_records(delimiters.normalize_csv_text(sample, delimiter), delimiter)
        # In tokenized text, a punctuation token has a space on each side.
        is_token = delimiter != "\t" and sample.count(f" {delimiter} ") >= len(rows)
        modal_row_count = delimiters.score_delimiter(delimiter, sample, set()).modal_row_count
        if modal_row_count > max(0.9 * len(rows), 1) and not is_token:
            return True
    return False


def has_run_classes(document: Document, fields: FieldSelection) -> bool:
    """Return whether `document` is a table with a column of the run's labels."""
    sample = get_first_lines(document.sample, _SAMPLE_LINE_COUNT)
    delimiter = delimiters.detect_delimiter(sample, set())
    if delimiter not in delimiters.DELIMITERS:
        return False
    records = delimiters.parse_records(delimiters.normalize_csv_text(sample, delimiter), delimiter)
    return any(
        fields.has_labels(len(row) > max(index, 1) and row[index] for _, row in records)
        for index in range(len(records[-1].cells))
    )


def has_named_column(document: Document, column: str) -> bool:
    """Return whether the first line has several cells, of which one is the name `column`."""
    rows = (
        delimiters.split_line(document.sample_lines[0], delimiter, unquote=True)
        for delimiter in delimiters.DELIMITERS
    )
    return any(len(names) > 1 and find_column_indices(names, column) for names in rows)


def parse_table(document: Document, fields: FieldSelection) -> Iterator[LabeledText]:
    """Return a text per row. Infer `fields.text` and `fields.target` if unset, and store them."""
    id_columns = document.read_options.id or ()
    names = [fields.target or DEFAULT_TARGET] if fields.requires_labels else []
    names += filter(None, [fields.text, *id_columns])
    table = read_table(
        document.path,
        names,
        names,
        document.read_options,
        has_header=False if fields.labels and _has_numbered_columns(document, fields) else None,
        decoded=document.decoded,
    )
    labels = [""] * len(table.rows)
    if fields.requires_labels or not fields.text:
        _select_columns(table, fields)
    if fields.requires_labels:
        label_index = table.get_column_index(str(fields.target))
        _skip_unlabeled_rows(table, label_index, fields)
        text_index = table.get_column_index(str(fields.text))
        table.skip_rows(table.is_empty(text_index), f"for having no {fields.text}")
        labels = table.get_texts(label_index)
    table.log_summary()

    def get_cells(name: str) -> list[str]:
        return table.get_texts(table.get_column_index(name))

    document_column = find_document_id_name(name for name in table.names if name != fields.target)
    document_ids = get_cells(document_column) if document_column else [""] * len(labels)
    id_cells = list(zip(*map(get_cells, id_columns))) or [()] * len(labels)
    lines = table.line_numbers[table.rows.index].tolist()
    return map(LabeledText, get_cells(str(fields.text)), labels, lines, document_ids, id_cells)


def _has_numbered_columns(document: Document, fields: FieldSelection) -> bool:
    """Return whether the run's table had no header, and `document` starts with a label too."""
    first_cells = re.split(r'[\t;|,"]', document.sample_lines[0])
    return str(fields.text).isdecimal() and not fields.labels.isdisjoint(first_cells)


def _select_columns(table: Table, fields: FieldSelection) -> None:
    """Set `fields.target` and `fields.text`."""
    if not fields.target and fields.labels:
        matches = [
            name
            for index, name in enumerate(table.names)
            if fields.has_labels(table.sample_column(index))
        ]
        if len(matches) != 1 and not find_column_indices(table.names, DEFAULT_TARGET):
            raise UserError(
                f"{table.path} has {len(matches)} columns of this run's classes; expected 1. Name "
                f"the column of classes {DEFAULT_TARGET!r}.",
                code="missing_target",
                path=table.path,
            )
        fields.target = matches[0] if len(matches) == 1 else None
    fields.target = resolve_target(table.path, table.names, fields.target)
    label_index = table.get_column_index(fields.target)
    fields.text = fields.text or _infer_text_column(table, label_index)
    if table.get_column_index(fields.text) == label_index:
        raise UserError(
            f"--text and --target both select the column {table.names[label_index]!r}. Change one.",
            code="option_conflict",
            option="--text",
        )


def _skip_unlabeled_rows(table: Table, label_index: int, fields: FieldSelection) -> None:
    """Skip the rows whose label is missing. NA is a class, unless the other classes are numbers."""
    labels = set(table.factorize(label_index)[0])
    missing = {label for label in labels if label.lower() in cells.MISSING}
    if table.sentinels == [NO_SENTINELS]:
        missing = {""}
    elif fields.labels:
        missing -= fields.labels
    elif not all(map(cells.is_number, labels - missing)):
        for label in sorted(label for label in missing if label.lower() in _CLASS_NAMES):
            log_info(f"{label} is a class in {table.path}. To skip it, pass --missing {label}.")
            missing.remove(label)
    is_unlabeled = table.match_cells(label_index, missing.__contains__)
    table.skip_rows(is_unlabeled, f"for having no {fields.target}")


def _infer_text_column(table: Table, label_index: int) -> str:
    """Return the name of the column with the most prose, other than column `label_index`."""
    scores = {}
    for index in set(range(len(table.names))) - {label_index}:
        distinct_cells = set(map(str, table.rows[index].iloc[:_SAMPLE_ROW_COUNT]))
        texts = [cell for cell in distinct_cells if not cells.is_number(cell)]
        indicator_count = len(_PROSE_INDICATOR.findall("\n".join(texts)))
        scores[index] = len(texts) + _PROSE_INDICATOR_WEIGHT * indicator_count
    if max(scores.values(), default=0) < min(len(table.rows), _SAMPLE_ROW_COUNT) / 2:
        raise UserError(
            f"{table.path} has no column of sentences. Select one with --text COLUMN, or use "
            "tutorial 07 or 08 for numeric and categorical columns.",
            code="no_text_column",
            path=table.path,
            option="--text",
        )
    best_index = max(sorted(scores), key=scores.__getitem__)
    pair_names = [
        table.names[index]
        for index, score in sorted(scores.items())
        if _PAIR_COLUMN_NAME.fullmatch(normalize_name(table.names[index]))
        or (not table.has_header and score > _MIN_PAIR_SCORE_RATIO * scores[best_index])
    ]
    if len(pair_names) > 1:
        raise UserError(
            f"{table.path} has sentence pairs, in the columns {format_list(pair_names)}, but this "
            "model reads one text. To classify one column alone, pass --text COLUMN.",
            code="sentence_pairs",
            path=table.path,
            option="--text",
        )
    return table.names[best_index]
