"""The `directories` layout: a subdirectory for each class, with one text in each file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, Iterator

from ..directories import group_paths_by_split
from .document import Document, FieldSelection, LabeledText

_UNLABELED_DIRECTORY_NAME = re.compile(r"(?i)unsup(ervised)?|unlabell?ed")

ClassesBySplit = Dict[str, Dict[Path, str]]  # by split name, the class of each file


def find_file_classes(directory: Path, files: list[Path]) -> ClassesBySplit:
    """Return the class of each of `files`, which are under `directory`.

    The class directories are directly in `directory`, or in its train, valid and test. Files
    outside them are omitted. The result is empty if there are none.
    """
    files_by_subdirectory = _group_by_subdirectory(directory, files)
    # A class may be named "train" too, so only a directory with subdirectories can be a split.
    parents = {
        path: children
        for path, nested_files in files_by_subdirectory.items()
        for children in [_group_by_subdirectory(path, nested_files)]
        if children
    }
    if len(parents) == len(files_by_subdirectory) == 1:  # extracting an archive added a level
        [(parent, nested_files)] = files_by_subdirectory.items()
        return find_file_classes(parent, nested_files)
    splits = group_paths_by_split(list(parents))
    if splits:
        return {
            name: {file: label for path in paths for file, label in _label_files(parents[path])}
            for name, paths in splits.items()
        }
    own_files = [file for file in files if file.parent == directory]
    if _has_named_splits(own_files) or _has_named_splits(list(files_by_subdirectory)):
        return {}
    classes = dict(_label_files(files_by_subdirectory))
    return {"train": classes} if classes else {}


def parse_whole_text(document: Document, fields: FieldSelection) -> Iterator[LabeledText]:
    """Yield the whole file as one text. The caller knows its class."""
    yield LabeledText(document.text.strip(), "", 1)


def _has_named_splits(paths: list[Path]) -> bool:
    """Return whether one of `paths` is named as the training split, and another as held out."""
    splits = group_paths_by_split(paths)
    # Without such a name, the result's training split is all the other paths.
    return len(splits) > 1 and bool(group_paths_by_split(splits["train"][:1]))


def _group_by_subdirectory(directory: Path, files: list[Path]) -> dict[Path, list[Path]]:
    """Group `files` by the child of `directory` that contains them. Omit its own files."""
    depth = len(directory.parts)
    files_by_name: dict[str, list[Path]] = {}
    for file in files:
        if len(file.parts) > depth + 1:
            files_by_name.setdefault(file.parts[depth], []).append(file)
    return {directory / name: nested_files for name, nested_files in files_by_name.items()}


def _label_files(files_by_directory: dict[Path, list[Path]]) -> Iterator[tuple[Path, str]]:
    for directory, files in files_by_directory.items():
        if not _UNLABELED_DIRECTORY_NAME.fullmatch(directory.name):
            yield from ((file, directory.name) for file in files)
