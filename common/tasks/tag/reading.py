"""From a file or a directory to examples. Training, predict and score all read through this."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from ...errors import UserError, log_count
from ...parsers.read_options import ReadOptions
from ...parsers.tables import EXCEL
from ...parsers.tagged_text.class_directories import parse_whole_text
from ...parsers.tagged_text.columns import describe_columns
from ...parsers.tagged_text.corpus_files import CorpusFiles, find_corpus_files
from ...parsers.tagged_text.document import Document, Example, FieldSelection, LabeledText, Sentence
from ...parsers.tagged_text.document_markers import DocumentMarkers
from ...parsers.tagged_text.layouts import LAYOUTS, detect_layout

_LAYOUTS_WITH_TARGETS = ("seq", "conllu", "jsonl", "columns", "table")
_MIN_FILES_AS_DOCUMENTS = 10  # fewer files of a split are taken for shards
_MAX_MULTI_LABEL_FRACTION = 0.1


class CorpusReader:
    """Parses `files` in one `layout`.

    Args:
        path: The file or directory that the user named.
        files: Its files.
        first_document: The decoded file that decided the layout. It also decides the encoding.
        layout: A key of LAYOUTS.
        fields: The columns or keys to read. The parser of the first file completes them.
    """

    def __init__(
        self,
        path: Path,
        files: CorpusFiles,
        first_document: Document,
        layout: str,
        fields: FieldSelection,
    ) -> None:
        self.path = path
        self.files = files
        self.layout = layout
        self.fields = fields
        self._first_document = first_document

    @property
    def encoding(self) -> str | None:
        """The encoding of the first file, or None for a workbook."""
        return None if self._first_document.encoding == EXCEL else self._first_document.encoding

    def iter_examples(self, paths: list[Path]) -> Iterator[Example]:
        """Yield the examples of `paths`, and log the skipped lines after each file."""
        if self.files.classes:
            yield from self._read_class_files(paths)
            return
        for path in paths:
            document = self._open(path)
            document.validate_has_text()
            markers = DocumentMarkers(document)
            file_id = str(path) if len(paths) >= _MIN_FILES_AS_DOCUMENTS else ""
            for example in LAYOUTS[self.layout].parse(document, self.fields):
                document_id = example.document_id or markers.get_document_id(example.line)
                if not document_id and isinstance(example, Sentence):
                    document_id = file_id
                yield example._replace(document_id=document_id) if document_id else example
            document.skip_log.log_summary()

    def describe_layout(self) -> str:
        """Return a phrase for the log that names the layout and the selected columns."""
        description = LAYOUTS[self.layout].description
        if self.layout == "columns":
            return f"{description}, {describe_columns(self._first_document, self.fields)}"
        if self.fields.text:
            return f"{description}, with the texts in {self.fields.text!r}"
        return description

    def _open(self, path: Path) -> Document:
        if path == self._first_document.path:
            return self._first_document
        return Document(path, self._first_document.read_options, self.encoding)

    def _read_class_files(self, paths: list[Path]) -> list[LabeledText]:
        examples, distinct_files = [], set()
        for path in paths:
            [example] = parse_whole_text(self._open(path), self.fields)
            if example.text:
                examples.append(example._replace(label=self.files.classes[path]))
                distinct_files.add((path.name, example.text))
        log_count(f"Empty files skipped in {self.path}", len(paths) - len(examples))
        copy_count = len(examples) - len(distinct_files)
        if copy_count > _MAX_MULTI_LABEL_FRACTION * len(examples):
            raise UserError(
                f"{copy_count:,} files of {self.path} are copies of a file in another directory. "
                "A text cannot have two classes: keep one copy of each.",
                code="label_count_mismatch",
                path=self.path,
            )
        return examples


def open_training_corpus(
    path: Path, read_options: ReadOptions, text_column: str | None, target: str | None
) -> CorpusReader:
    """Detect the layout of `path`. `text_column` and `target` are --text and --target.

    The `fields.target` of the result is None if `target` asks for word segmentation.
    """
    files = find_corpus_files(path, read_options, target)
    document = Document(select_first_file(files, files.by_split["train"]), read_options)
    layout = "directories" if files.classes else read_options.layout
    if not layout and text_column and not LAYOUTS["jsonl"].matches(document):
        layout = "table"
    layout = layout or detect_layout(document)
    if target == "words" and layout not in ("table", "directories"):
        target = None
    validate_options_apply(path, layout, read_options, text_column, target)
    return CorpusReader(path, files, document, layout, FieldSelection(text_column, target))


def select_first_file(files: CorpusFiles, paths: list[Path]) -> Path:
    """Return the file that decides the encoding. Of many short texts, that is the longest."""
    return max(paths, key=lambda path: path.stat().st_size) if files.classes else paths[0]


def validate_options_apply(
    path: Path,
    layout: str,
    read_options: ReadOptions,
    text_column: str | None = None,
    target: str | None = None,
) -> None:
    """Raise a UserError if the user gave an option that the `layout` of `path` would ignore."""
    for option, value, layouts in (
        ("--target", target, _LAYOUTS_WITH_TARGETS),
        ("--text", text_column, ("jsonl", "table")),
        ("--missing", " ".join(read_options.missing or ()), ("table",)),
    ):
        if value and layout not in layouts:
            raise UserError(
                f"{option} {value} does not apply to {path}, whose layout is {layout}. Remove it.",
                code="option_conflict",
                path=path,
                option=option,
            )
