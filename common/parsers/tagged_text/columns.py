"""The `columns` layout: one token per row, with its tags in other columns, as in CoNLL."""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterator, NamedTuple

from ...errors import UserError
from ..column_lookup import find_column_indices, get_column_index, get_column_numbers
from ..names import format_list
from ..skip_log import COMMENT, TITLE, SkipLog
from ..tables.delimiters import SPACES, Record, split_line
from .column_roles import ColumnRoles, has_column_names, infer_column_roles
from .document import Document, FieldSelection, Line, Sentence, is_mostly_true, iter_blocks

_DELIMITERS = ["\t", SPACES, ",", ";"]  # in order of preference
_MAX_TITLE_ROWS = 5
_DOCUMENT_MARKER = "-DOCSTART-"
_METADATA_COMMENT = re.compile(r"# ?\w[^\t]*[=:] |#(begin|end) ")


class _Schema(NamedTuple):
    delimiter: str
    column_count: int
    header: list[str]  # empty if the file has none
    first_line: int  # the line number of the header, or else of the first row
    roles: ColumnRoles
    sample_tags: list[str]  # the cells of the inferred tag column


def has_token_rows(document: Document) -> bool:
    return _infer_schema(document, FieldSelection()) is not None


def has_run_tags(document: Document, fields: FieldSelection) -> bool:
    """Return whether `document` has a token on each row, and a column of the run's labels."""
    schema = _infer_schema(document, fields)
    return schema is not None and fields.has_labels(schema.sample_tags)


def parse_token_rows(document: Document, fields: FieldSelection) -> Iterator[Sentence]:
    """Yield the sentences of `document`, tagged with the column `fields.target` if that is set."""
    if not fields.requires_labels and _has_only_tokens(document, fields):
        for block in iter_blocks(document.text, document.skip_log):
            document.skip_log.used_count += len(block)
            yield Sentence([line.text.strip() for line in block], [], block[0].number)
        return
    schema = _resolve_schema(document, fields)
    roles = schema.roles
    blocks = iter_blocks(document.text, document.skip_log, schema.delimiter)
    if roles.sentence_id is not None or roles.token_number is not None:
        # That column marks the sentence boundaries, and blank lines do not.
        blocks = iter([[line for block in blocks for line in block]])
    document_id = ""
    for block in blocks:
        for records in _group_by_sentence(_parse_records(document, schema, block), roles):
            for number, cells in records:
                if not cells[roles.tag] and fields.requires_labels:
                    raise document.make_error(
                        number, f"the tag in column {roles.tag + 1} is empty.", code="missing_field"
                    )
            document.skip_log.used_count += len(records)
            tokens = [cells[roles.token] or "_" for _, cells in records]
            if roles.document_id is not None:  # an empty cell repeats the value above it
                document_id = records[0].cells[roles.document_id] or document_id
            tags = [cells[roles.tag] for _, cells in records]
            yield Sentence(tokens, tags, records[0].line, document_id=document_id)


def describe_columns(document: Document, fields: FieldSelection) -> str:
    """Return a phrase for the log that gives the numbers of the token and tag columns."""
    roles = _resolve_schema(document, fields).roles
    return f"with the token in column {roles.token + 1} and the tag in column {roles.tag + 1}"


def _has_only_tokens(document: Document, fields: FieldSelection) -> bool:
    has_single_words = all(len(line.split()) == 1 for line in document.sample_lines)
    return has_single_words and not _infer_schema(document, fields)


def _resolve_schema(document: Document, fields: FieldSelection) -> _Schema:
    """Infer the schema, and let `fields.target` override its tag column."""
    schema = _infer_schema(document, fields)
    if not schema:
        raise UserError(
            f"{document.path} does not match --layout columns, which needs a token and a tag on "
            "each line, and a blank line or a new number between sentences.",
            code="layout_mismatch",
            path=document.path,
            option="--layout",
        )
    if schema.header:  # reject a name that two columns have
        token_name, tag_name = schema.header[schema.roles.token], schema.header[schema.roles.tag]
        for name in filter(None, [token_name, None if fields.target else tag_name]):
            get_column_index(document.path, schema.header, name)
    if not fields.target:
        return schema
    tag_index = _find_target_column(document, schema, fields.target)
    return schema._replace(roles=schema.roles._replace(tag=tag_index))


def _find_target_column(document: Document, schema: _Schema, target: str) -> int:
    indices = find_column_indices(schema.header, target, schema.column_count)
    if not indices or indices == [schema.roles.token]:
        raise UserError(
            f"--target {target} is not a tag column of {document.path}, which has "
            f"{schema.column_count} columns and the token in column {schema.roles.token + 1}. "
            "Pass words, or another column's number or name: "
            f"{format_list(schema.header or get_column_numbers(schema.column_count))}.",
            code="column_not_found",
            path=document.path,
            option="--target",
        )
    return get_column_index(
        document.path, schema.header, target, schema.column_count, option="--target"
    )


def _infer_schema(document: Document, fields: FieldSelection) -> _Schema | None:
    for delimiter in _DELIMITERS:
        if delimiter == SPACES and document.has_table_suffix:
            continue
        schema = _try_delimiter(document, delimiter, fields)
        if schema:
            return schema
    return None


def _try_delimiter(document: Document, delimiter: str, fields: FieldSelection) -> _Schema | None:
    """Return the schema of the sample when it is split at `delimiter`, or None if it has none."""
    cell_counts = Counter(
        len(split_line(line, delimiter))
        for line in document.sample.split("\n")
        if line.strip() and not line.startswith(("#", _DOCUMENT_MARKER))
    )
    [(column_count, _)] = cell_counts.most_common(1) or [(0, 0)]
    if column_count < 2:
        return None
    blocks = [
        [
            Record(number, split_line(line, delimiter))
            for number, line in block
            if not _get_skip_reason(line, delimiter, column_count)
        ]
        for block in iter_blocks(document.sample, SkipLog(document.path), delimiter)
    ]
    if not is_mostly_true(len(cells) == column_count for block in blocks for _, cells in block):
        return None
    blocks = [[record for record in block if len(record.cells) == column_count] for block in blocks]

    records = [record for block in blocks for record in block]
    first_line, header = records[0].line, []
    for index, (number, cells) in enumerate(records[:_MAX_TITLE_ROWS]):
        if has_column_names(cells, [record.cells for record in records[index + 1 :]]):
            first_line, header = number, cells
    first_data_line = first_line + 1 if header else first_line
    data = [[cells for number, cells in block if number >= first_data_line] for block in blocks]
    data = [block for block in data if block]
    roles = infer_column_roles(data, header, fields) if data else None
    if not roles:
        return None
    tags = [cells[roles.tag] for block in data for cells in block]
    return _Schema(delimiter, column_count, header, first_line, roles, tags)


def _get_skip_reason(line: str, delimiter: str, column_count: int) -> str | None:
    """Return why `line` is not a row, or None if it is. A row's token may be "#"."""
    if line.startswith(_DOCUMENT_MARKER):
        return "as a document marker"
    if line.startswith("#") and (
        _METADATA_COMMENT.match(line) or len(split_line(line, delimiter)) != column_count
    ):
        return COMMENT
    if line[0].isspace() and len(line.split()) == column_count - 1 == 1:
        return "for having a whitespace token"
    return None


def _parse_records(document: Document, schema: _Schema, block: list[Line]) -> Iterator[Record]:
    """Yield the data rows of `block`, and count its other lines in the skip log."""
    for number, line in block:
        skip_reason = _get_skip_reason(line, schema.delimiter, schema.column_count)
        cells = split_line(line, schema.delimiter)
        if skip_reason or number < schema.first_line:
            document.skip_log.skip(skip_reason or TITLE, number)
        elif cells == schema.header:
            document.skip_log.used_count += 1
        elif len(cells) != schema.column_count:
            raise document.make_error(
                number,
                f"expected {schema.column_count} fields, got {len(cells)}. Correct the line.",
                code="too_few_fields" if len(cells) < schema.column_count else "too_many_fields",
            )
        else:
            yield Record(number, cells)


def _group_by_sentence(records: Iterator[Record], roles: ColumnRoles) -> Iterator[list[Record]]:
    """Split `records` wherever the sentence id changes or the token number restarts."""
    key_index = roles.sentence_id if roles.sentence_id is not None else roles.token_number
    sentence: list[Record] = []
    previous_key = ""
    for record in records:
        # An empty cell repeats the value above it.
        key = "" if key_index is None else record.cells[key_index] or previous_key
        if sentence and _is_sentence_start(key, previous_key, roles):
            yield sentence
            sentence = []
        sentence.append(record)
        previous_key = key
    if sentence:
        yield sentence


def _is_sentence_start(key: str, previous_key: str, roles: ColumnRoles) -> bool:
    if roles.sentence_id is not None:
        return key != previous_key
    return key.isdecimal() and previous_key.isdecimal() and int(key) <= int(previous_key)
