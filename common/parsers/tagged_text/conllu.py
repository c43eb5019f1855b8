"""The `conllu` layout: CoNLL-U, the format of Universal Dependencies."""

from __future__ import annotations

import re
from typing import Iterator

from ...errors import UserError
from ..names import format_excerpt, format_list
from ..skip_log import COMMENT
from ..tables.delimiters import Record
from .document import Document, FieldSelection, Line, Sentence, is_mostly_true, iter_blocks

_TAG_COLUMN_INDICES = {"upos": 3, "xpos": 4, "deprel": 7}
_ROW = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")


def is_conllu(document: Document) -> bool:
    return is_mostly_true(_ROW.fullmatch(line) for line in document.sample_lines if line[0] != "#")


def parse_conllu(document: Document, fields: FieldSelection) -> Iterator[Sentence]:
    """Yield the sentences of `document`, tagged with the column `fields.target` or UPOS.

    A multiword token stays as it is written in the text, and gets its words' tags: ADP+DET.
    """
    tag_index = _select_tag_column(document, fields)
    for block in iter_blocks(document.text, document.skip_log):
        rows = list(_parse_rows(document, block))
        tokens, tags = [], []
        index = 0
        while index < len(rows):
            words = _get_words(document, rows, index)
            tokens.append(rows[index].cells[1] or "_")
            tags.append("+".join(cells[tag_index] for _, cells in words))
            index += len(words) + ("-" in rows[index].cells[0])
        document.skip_log.used_count += len(rows)
        if rows:
            yield Sentence(tokens, tags, rows[0].line)


def _select_tag_column(document: Document, fields: FieldSelection) -> int:
    """Return the index of `fields.target`, or of the column with the run's labels, or of UPOS."""
    if not fields.target:
        rows = [line.split("\t") for line in document.sample_lines if _ROW.fullmatch(line)]
        indices = _TAG_COLUMN_INDICES.values()
        matches = (index for index in indices if fields.has_labels(row[index] for row in rows))
        return next(matches, _TAG_COLUMN_INDICES["upos"])
    if fields.target.lower() not in _TAG_COLUMN_INDICES:
        raise UserError(
            f"--target {fields.target} is invalid for CoNLL-U. Choose one of: "
            f"{format_list(['words', *_TAG_COLUMN_INDICES])}.",
            code="column_not_found",
            path=document.path,
            option="--target",
        )
    return _TAG_COLUMN_INDICES[fields.target.lower()]


def _parse_rows(document: Document, block: list[Line]) -> Iterator[Record]:
    """Yield the words and multiword tokens of `block`, and count its other lines as skipped."""
    for number, line in block:
        cells = line.split("\t")
        if line.startswith("#"):
            document.skip_log.skip(COMMENT, number)
        elif not _ROW.fullmatch(line):
            raise document.make_error(
                number,
                "a CoNLL-U row has 10 tab-separated fields, starting with an id; got "
                f"{format_excerpt(line)}.",
                code="malformed_line",
            )
        elif "." in cells[0]:
            document.skip_log.skip("as an empty node", number)
        else:
            yield Record(number, cells)


def _get_words(document: Document, rows: list[Record], index: int) -> list[Record]:
    """Return the rows that a multiword token such as 3-4 covers, or else `rows[index]` alone."""
    number, (token_id, *_) = rows[index]
    if token_id.isdecimal():
        return [rows[index]]
    first_id, last_id = map(int, token_id.split("-"))
    words = rows[index + 1 : index + 2 + max(last_id - first_id, 0)]
    expected_ids = [str(first_id + offset) for offset in range(len(words))]
    if [cells[0] for _, cells in words] != expected_ids or expected_ids[-1:] != [str(last_id)]:
        raise document.make_error(
            number,
            f"the multiword token {token_id} needs the words {first_id} to {last_id} below it.",
            code="malformed_line",
        )
    return words
