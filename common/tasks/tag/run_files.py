"""Opening the files of predict and score: what a trained run decides about their layout."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Sequence

from ...data.tokenizers import is_unsegmented
from ...parsers.directories import select_scored_split
from ...parsers.read_options import ReadOptions
from ...parsers.tagged_text import columns, inline, labeled_lines, table
from ...parsers.tagged_text.corpus_files import find_corpus_files
from ...parsers.tagged_text.document import Document, FieldSelection
from ...parsers.tagged_text.layouts import LAYOUTS, detect_layout
from ..base import validate_layout
from .reading import CorpusReader, select_first_file, validate_options_apply

PLAIN_TEXT = "text"  # the value of --layout for one unlabeled text per line
_INLINE_SEPARATORS = {"slashes": "/", "underscores": "_"}


class TrainingFormat(NamedTuple):
    """How a run's training data was read. The fields are those of TaggerSpec."""

    reads: str
    labels: Sequence[str]
    layout: str | None
    text_column: str | None
    target_column: str | None
    encoding: str | None
    sheet: str | None
    missing: Sequence[str] | None

    def open_document(self, path: Path, read_options: ReadOptions) -> Document:
        options = read_options._replace(missing=read_options.missing or self.missing)
        return Document(path, options, self.encoding, self.sheet)

    def select_fields(self, layout: str, requires_labels: bool) -> FieldSelection:
        """Return the run's columns. In another layout, its labels identify the target."""
        is_same_layout = layout == self.layout
        text_column = self.text_column if is_same_layout or not requires_labels else None
        target = self.target_column if is_same_layout and requires_labels else None
        return FieldSelection(text_column, target, requires_labels, frozenset(self.labels))


def detect_prediction_layout(document: Document, run: TrainingFormat) -> str:
    """Return the layout of an input of birnn predict.

    It is PLAIN_TEXT unless the file has the run's labels or column, or a syntax that prose has not.
    """
    if not document.sample_lines:
        return PLAIN_TEXT
    layout = _detect_by_labels(document, run)
    if layout:
        return layout
    if document.has_table_suffix:
        return (
            "columns" if run.reads != "sentences" and columns.has_token_rows(document) else "table"
        )
    column = run.text_column  # a number if the training table had no header
    if column and not column.isdecimal() and table.has_named_column(document, column):
        return "table"
    return PLAIN_TEXT


def open_scored_corpus(
    path: Path, read_options: ReadOptions, run: TrainingFormat
) -> tuple[CorpusReader, list[Path]]:
    """Return a reader for the labeled data at `path`, and the files of the split to score."""
    validate_layout(read_options, list(LAYOUTS))
    if run.layout == "directories" and path.is_dir() and not read_options.layout:
        read_options = read_options._replace(layout="directories")
    files = find_corpus_files(
        path, read_options, run.target_column if run.layout == "seq" else None
    )
    paths = select_scored_split(path, files.by_split)
    document = run.open_document(select_first_file(files, paths), read_options)
    layout = "directories" if files.classes else read_options.layout
    layout = layout or _detect_scored_layout(document, run)
    validate_options_apply(path, layout, read_options)
    fields = run.select_fields(layout, requires_labels=True)
    return CorpusReader(path, files, document, layout, fields), paths


def _detect_scored_layout(document: Document, run: TrainingFormat) -> str:
    document.validate_has_text()
    layout = _detect_by_labels(document, run)
    if layout:
        return layout
    if run.layout in LAYOUTS and LAYOUTS[run.layout].matches(document):
        return run.layout
    if run.layout == "words" and not is_unsegmented(document.sample):
        return "words"  # in a script that needed --layout words
    return detect_layout(document)


def _detect_by_labels(document: Document, run: TrainingFormat) -> str | None:
    """Return the layout in which `document` has the run's labels, or that its syntax shows."""
    for layout in ("seq", "conllu", "jsonl"):
        if LAYOUTS[layout].matches(document):
            return layout
    fields = FieldSelection(labels=frozenset(run.labels))
    if run.reads == "sentences":
        if labeled_lines.has_run_fasttext_labels(document, fields):
            return "fasttext"
        if run.layout == "label-first" and labeled_lines.has_run_labels_first(document, fields):
            return "label-first"
        return "table" if table.has_run_classes(document, fields) else None
    for layout, separator in _INLINE_SEPARATORS.items():
        # With --target words, the run's labels were this layout's token boundaries.
        has_boundaries = run.reads == "words" and run.layout == layout
        if inline.has_run_tags(separator, document, fields) or (
            has_boundaries and inline.has_inline_tags(separator, document)
        ):
            return layout
    return "columns" if columns.has_run_tags(document, fields) else None
