"""What the layouts share: the decoded input file, and the examples that they parse from it."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import AbstractSet, Iterable, Iterator, NamedTuple, Union

from ...errors import UserError
from ..files import DecodedText
from ..names import normalize_name
from ..read_options import INFER_ALL, ReadOptions
from ..skip_log import BLANK, SkipLog
from ..tables import read_table_text
from ..text import get_first_lines, iter_numbered_lines

_TABLE_SUFFIXES = {".csv", ".xlsx", ".xlsm", ".xls", ".ods"}
_SAMPLE_LINE_COUNT = 5_000
_SAMPLE_CHARACTER_COUNT = 500_000
_MIN_MATCH_FRACTION = 0.9
_DOCUMENT_ID_NAME = re.compile(r"doc(ument)? ?(id|key)")


class Sentence(NamedTuple):
    """A tokenized example."""

    tokens: list[str]
    tags: list[str]  # one per token, one class for the whole sentence, or none if unlabeled
    line: int = 0  # the number of its first line in the file
    # For word segmentation: the indices of the characters that follow a space in the input.
    space_offsets: tuple[int, ...] = ()
    document_id: str = ""  # equal for the examples of one document; empty if the file marks none
    id_cells: tuple[str, ...] = ()  # the values of the columns or keys of --id


class LabeledText(NamedTuple):
    """An untokenized example for text classification. The optional fields are as in Sentence."""

    text: str
    label: str  # empty if unlabeled
    line: int = 0
    document_id: str = ""
    id_cells: tuple[str, ...] = ()


class AnnotatedText(NamedTuple):
    """An untokenized example for span labeling. The last two fields are as in Sentence."""

    text: str
    spans: list[tuple[int, int, str]]  # the start, exclusive end and type, in characters of `text`
    line: int
    document_id: str


Example = Union[Sentence, LabeledText, AnnotatedText]


class Line(NamedTuple):
    number: int  # 1-based
    text: str


@dataclass
class FieldSelection:
    """The columns or JSON keys to read.

    A parser stores the names that it infers here, so the first file decides for all the others.
    """

    text: str | None = None  # --text
    target: str | None = None  # --target
    requires_labels: bool = True  # False in birnn predict
    labels: AbstractSet[str] = frozenset()  # a trained run's; they identify its target column

    def has_labels(self, cells: Iterable[object]) -> bool:
        """Return whether more than half of `cells` are among the run's `labels`."""
        flags = [cell in self.labels for cell in cells]
        return sum(flags) > len(flags) / 2


class Document:
    """A decoded input file.

    Layout detection inspects only `sample`. The layout's parser then validates every line of
    `text`, and counts it in `skip_log`.

    Args:
        path: A text file or a workbook.
        read_options: The user's overrides. They take precedence over the next two parameters.
        stored_encoding: The encoding of the training data.
        stored_sheet: The sheet of the training data.

    Attributes:
        text: The content in NFC, with a space for each carriage return inside a line.
        unnormalized_text: The content without NFC, to which character offsets refer.
        sample: The first lines of `text`.
        sample_lines: The non-blank lines of `sample`, stripped.
    """

    def __init__(
        self,
        path: Path,
        read_options: ReadOptions = INFER_ALL,
        stored_encoding: str | None = None,
        stored_sheet: str | None = None,
    ) -> None:
        self.path = path
        self.read_options = read_options
        self.has_table_suffix = bool(_TABLE_SUFFIXES & set(map(str.lower, path.suffixes)))
        text, self.encoding = read_table_text(
            path, read_options, stored_encoding, stored_sheet, normalize=False
        )
        self.unnormalized_text = text.replace("\r", " ")
        self.text = normalize_text(self.unnormalized_text)
        self.decoded = DecodedText(self.text, self.encoding)
        self.sample = get_first_lines(self.text, _SAMPLE_LINE_COUNT)
        if len(self.sample) > _SAMPLE_CHARACTER_COUNT:
            line_end = self.sample.find("\n", _SAMPLE_CHARACTER_COUNT) + 1
            self.sample = self.sample[:line_end] or self.sample
        self.sample_lines = [line.strip() for line in self.sample.split("\n") if line.strip()]
        self.skip_log = SkipLog(path)

    def validate_has_text(self) -> None:
        if not self.text.strip():
            raise UserError(f"{self.path} contains no text.", code="empty_file", path=self.path)

    def iter_nonblank_lines(self, normalize: bool = True) -> Iterator[Line]:
        """Yield the non-blank lines, stripped, and count the blank ones as skipped."""
        for number, text in iter_numbered_lines(self.text if normalize else self.unnormalized_text):
            if text.strip():
                yield Line(number, text.strip())
            else:
                self.skip_log.skip(BLANK, number)

    def make_error(
        self, line: int, message: str, *, code: str, option: str | None = None
    ) -> UserError:
        """Return a UserError whose `message` is prefixed with the path and the `line` number."""
        return UserError(
            f"{self.path}, line {line}: {message}",
            code=code,
            path=self.path,
            line=line,
            option=option,
        )


def normalize_text(text: str) -> str:
    """Return `text` in Unicode's NFC, the form of every token in a vocabulary."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def find_document_id_name(names: Iterable[str]) -> str | None:
    """Return the first of the column or key `names` that denotes a document id, as doc_id does."""
    return next((name for name in names if _DOCUMENT_ID_NAME.fullmatch(normalize_name(name))), None)


def iter_blocks(text: str, skip_log: SkipLog, delimiter: str = "") -> Iterator[list[Line]]:
    """Yield each run of non-blank lines in `text`.

    A line that contains only `delimiter` characters is blank too. Blank lines end sentences, so
    `skip_log` counts them as used.
    """
    lines = (Line(number, line) for number, line in iter_numbered_lines(text))
    for is_blank, block in groupby(lines, lambda line: not line.text.strip().strip(delimiter)):
        if is_blank:
            skip_log.used_count += len(list(block))
        else:
            yield list(block)


def is_mostly_true(values: Iterable[object]) -> bool:
    """Return whether more than 90% of `values` are truthy.

    Detection tolerates a few malformed lines, so that the parser can report their line numbers.
    """
    flags = [bool(value) for value in values]
    return sum(flags) > _MIN_MATCH_FRACTION * len(flags)
