"""Finding the files of each split of a corpus, and the layouts that a directory's structure has."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ...errors import UserError
from ..directories import (
    PathsBySplit,
    find_split_files,
    group_files_by_split,
    list_data_files,
    log_unused_files,
)
from ..read_options import ReadOptions
from ..skip_log import SkipLog
from .class_directories import find_file_classes
from .document import Document
from .layouts import find_matching_layouts
from .tag_files import find_tag_file

_SAMPLE_FILE_COUNT = 9


class CorpusFiles(NamedTuple):
    by_split: PathsBySplit  # "train", and "valid" and "test" if they exist
    classes: dict[Path, str]  # the class of each file, in the `directories` layout; else empty


def find_corpus_files(path: Path, read_options: ReadOptions, target: str | None) -> CorpusFiles:
    """Return the files under `path`, and log those that are skipped. `target` is --target."""
    layout = read_options.layout
    skip_log = SkipLog(path, "file")
    files = list_data_files(path, skip_log) if path.is_dir() else []

    tag_files = {file: find_tag_file(file, target) or find_tag_file(file) for file in files}
    sentence_files = [file for file in files if tag_files[file]]
    if sentence_files and layout in (None, "seq"):
        splits = group_files_by_split(path, sentence_files) or {"train": sentence_files}
        used_files = {file for split in splits.values() for file in split}
        used_files.update(filter(None, [tag_files[file] for file in used_files]))
        log_unused_files(path, files, used_files, "as not a split's sentences or labels", skip_log)
        return CorpusFiles(splits, {})

    class_splits = find_file_classes(path, files) if layout in (None, "directories") else {}
    classes = {file: label for split in class_splits.values() for file, label in split.items()}
    if classes and (layout or _has_plain_texts(path, classes, read_options)):
        log_unused_files(path, files, set(classes), "as not in a class's directory", skip_log)
        return CorpusFiles({name: list(split) for name, split in class_splits.items()}, classes)
    if layout == "directories":
        raise UserError(
            f"{path} is not a directory with a subdirectory of texts for each class.",
            code="layout_mismatch",
            path=path,
            option="--layout",
        )
    return CorpusFiles(find_split_files(path), {})


def _has_plain_texts(directory: Path, classes: dict[Path, str], read_options: ReadOptions) -> bool:
    """Return whether the subdirectories are classes, and not groups of annotated files."""
    if len(set(classes.values())) < 2:
        return False
    sample = list(classes)[:: len(classes) // _SAMPLE_FILE_COUNT + 1]
    counts = Counter(name for file in sample for name in _find_layouts(file, read_options))
    layouts = [name for name, count in counts.items() if count > len(sample) / 2]
    if layouts == ["words"]:
        raise UserError(
            f"{directory} has subdirectories of word-segmented text. Pass --layout directories to "
            "learn their names as classes, or --layout words to learn word segmentation.",
            code="ambiguous_layout",
            path=directory,
            option="--layout",
        )
    return not layouts


def _find_layouts(path: Path, read_options: ReadOptions) -> list[str]:
    """Return the layouts of `path`. A few lines of prose may match `table` by their commas."""
    document = Document(path, read_options)
    is_table = document.has_table_suffix or ".tsv" in path.suffixes
    return [name for name in find_matching_layouts(document) if name != "table" or is_table]
