"""The registry of layouts, and layout detection. A file must match exactly one layout."""

from __future__ import annotations

from functools import partial
from typing import Callable, Iterator, NamedTuple

from ...errors import UserError
from ..names import format_excerpt, format_list
from . import class_directories, columns, conllu, inline, jsonl, labeled_lines, table, tag_files
from .document import Document, Example, FieldSelection


class Layout(NamedTuple):
    description: str  # for messages
    matches: Callable[[Document], bool]
    parse: Callable[[Document, FieldSelection], Iterator[Example]]
    # Earlier, more specific layouts whose files also match this one: CoNLL-U is also a table.
    superseded_by: tuple[str, ...] = ()
    has_example_per_line: bool = True


_INLINE_TAGS = ("slashes", "underscores")
_STRUCTURED = ("seq", "conllu", "jsonl")

LAYOUTS = {
    "seq": Layout("parallel files", tag_files.has_tag_file, tag_files.parse_tag_files),
    "conllu": Layout("CoNLL-U", conllu.is_conllu, conllu.parse_conllu, has_example_per_line=False),
    "jsonl": Layout("JSON Lines", jsonl.is_jsonl, jsonl.parse_jsonl),
    "fasttext": Layout("fastText lines", labeled_lines.is_fasttext, labeled_lines.parse_fasttext),
    "slashes": Layout(
        "word/TAG", partial(inline.has_inline_tags, "/"), partial(inline.parse_inline_tags, "/")
    ),
    "underscores": Layout(
        "word_TAG", partial(inline.has_inline_tags, "_"), partial(inline.parse_inline_tags, "_")
    ),
    "columns": Layout(
        "one token per row",
        columns.has_token_rows,
        columns.parse_token_rows,
        superseded_by=(*_STRUCTURED, *_INLINE_TAGS),
        has_example_per_line=False,
    ),
    "table": Layout(
        "a table",
        table.is_table,
        table.parse_table,
        superseded_by=(*_STRUCTURED, "fasttext", *_INLINE_TAGS, "columns"),
        has_example_per_line=False,
    ),
    "label-first": Layout(
        "a label and a text per line",
        labeled_lines.is_label_first,
        labeled_lines.parse_label_first,
        superseded_by=("seq", "conllu", *_INLINE_TAGS, "columns", "table"),
    ),
    "words": Layout(
        "word-segmented text",
        inline.is_segmented_text,
        inline.parse_segmented_text,
        superseded_by=(*_STRUCTURED, "fasttext", *_INLINE_TAGS, "columns", "table"),
    ),
    # A directory's structure identifies this one, and no file's content: see corpus_files.py.
    "directories": Layout(
        "a directory of texts for each class",
        lambda document: False,
        class_directories.parse_whole_text,
        has_example_per_line=False,
    ),
}


def find_matching_layouts(document: Document) -> list[str]:
    """Return the names of the layouts that `document` matches, except superseded ones."""
    matches: list[str] = []
    for name, layout in LAYOUTS.items():
        if set(matches).isdisjoint(layout.superseded_by) and layout.matches(document):
            matches.append(name)
    return matches


def detect_layout(document: Document) -> str:
    """Return the name of the only layout that `document` matches, or raise a UserError."""
    document.validate_has_text()
    matches = find_matching_layouts(document)
    if len(matches) == 1:
        return matches[0]
    subject = f"{document.path}, which starts with {format_excerpt(document.sample_lines[0])},"
    if matches:
        options = " or ".join(f"--layout {name}" for name in matches)
        raise UserError(
            f"{subject} matches {len(matches)} layouts. Pass {options}.",
            code="ambiguous_layout",
            path=document.path,
            option="--layout",
        )
    raise UserError(
        f"{subject} matches no layout in docs/labelling.md. For plain text, use tutorial 02, 03 or "
        f"11.\nTo select a layout, pass --layout with one of: {format_list(list(LAYOUTS))}.",
        code="unknown_layout",
        path=document.path,
        option="--layout",
    )
