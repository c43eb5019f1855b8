"""The `seq` layout: a sentence on each line of seq.in, and its tags on that line of seq.out."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator

from ...errors import UserError
from ..skip_log import BLANK
from ..text import count_lines, iter_numbered_lines
from .document import Document, Example, FieldSelection, LabeledText, Sentence

# Each name may have a prefix, as train.seq.in does, and the suffix of a compression format.
_TAG_FILE_NAMES = {"seq.in": "seq.out", "words.txt": "tags.txt", "sentences.txt": "labels.txt"}


def find_tag_file(path: Path, target: str | None = None) -> Path | None:
    """Return the file of labels beside the file of sentences `path`, or None if there is none.

    `target`, the value of --target, replaces the default name: ATIS has its intents in "label".
    """
    for text_name, tag_name in _TAG_FILE_NAMES.items():
        if text_name in path.name:
            tag_path = path.parent / path.name.replace(text_name, target or tag_name)
            if tag_path.is_file():
                return tag_path
    return None


def has_tag_file(document: Document) -> bool:
    return find_tag_file(document.path) is not None


def parse_tag_files(document: Document, fields: FieldSelection) -> Iterator[Example]:
    """Yield an example per line. If each line of the other file has one label, it is a class."""
    if not fields.requires_labels:
        for number, line in document.iter_nonblank_lines():
            document.skip_log.used_count += 1
            yield Sentence(line.split(), [], number)
        return
    tag_document = _read_tag_file(document, fields.target)
    has_classes = all(len(line.split()) == 1 for line in tag_document.sample_lines)
    lines = zip(iter_numbered_lines(document.text.rstrip()), tag_document.text.split("\n"))
    for (number, line), tag_line in lines:
        tokens, tags = line.split(), tag_line.split()
        if not tokens and not tags:
            document.skip_log.skip(BLANK, number)
            continue
        if not tokens or len(tags) != (1 if has_classes else len(tokens)):
            raise tag_document.make_error(
                number,
                f"{len(tags)} labels for the {len(tokens)} tokens on that line of "
                f"{document.path.name}. Expected one tag per token, or one class on every line.",
                code="tag_count_mismatch",
            )
        document.skip_log.used_count += 1
        yield (
            LabeledText(line.strip(), tags[0], number)
            if has_classes
            else Sentence(tokens, tags, number)
        )


def _read_tag_file(document: Document, target: str | None) -> Document:
    """Read the labels of `document`, which must have as many lines as it has."""
    tag_path = find_tag_file(document.path, target)
    if not tag_path:
        expected = f"the file {target!r} of --target" if target else "a file of tags"
        raise UserError(
            f"{document.path} lacks {expected} beside it, as seq.in has seq.out.",
            code="path_not_found",
            path=document.path,
            option="--target" if target else "--layout",
        )
    tag_document = Document(tag_path, document.read_options, document.encoding)
    line_count = count_lines(document.text.rstrip())
    tag_line_count = count_lines(tag_document.text.rstrip())
    if line_count != tag_line_count:
        raise UserError(
            f"{document.path} has {line_count:,} lines, but {tag_path.name} has "
            f"{tag_line_count:,}. Each sentence needs a line of labels.",
            code="line_count_mismatch",
            path=tag_path,
        )
    return tag_document
