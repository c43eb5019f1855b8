"""Reading the pairs in a file or a directory, for training and for birnn score."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Dict, Iterable, List, NamedTuple

from ...parsers import parallel
from ...parsers.directories import find_split_files
from ...parsers.files import read_text
from ...parsers.pairs import Pair, PairColumns, SideSelectors, detect_training_layout, parse_pairs

References = Dict[str, List[str]]  # the correct targets of each source


class PairFiles(NamedTuple):
    """The files of the sources and of the targets. They are one file, unless they are parallel."""

    source: Path
    target: Path


class ParsedPairs(NamedTuple):
    """The contents of `files`, and how they were read."""

    files: PairFiles
    pairs: list[Pair]
    layout: str  # "columns", "lexicon" or "parallel"
    encoding: str = "utf-8"
    columns: PairColumns = PairColumns()


def find_pair_files(path: Path, selectors: SideSelectors) -> dict[str, list[PairFiles]]:
    """Return the files of each split under `path`. `selectors` chooses among languages."""
    parallel_files = parallel.find_file_pairs(path, selectors) if path.is_dir() else {}
    if parallel_files:
        return {split: list(map(PairFiles._make, pairs)) for split, pairs in parallel_files.items()}
    return {
        split: [PairFiles(file, file) for file in files]
        for split, files in find_split_files(path).items()
    }


def read_pairs(
    files: PairFiles,
    selectors: SideSelectors,
    encoding: str | None,
    stored_encoding: str | None = None,
    stored_columns: PairColumns | None = None,
    detect_layout: Callable[[Path, str], str] = detect_training_layout,
) -> ParsedPairs:
    """Read `files`. `detect_layout` maps a single file and its text to "columns" or "lexicon"."""
    if files.source != files.target:
        pairs, encoding = parallel.read_file_pair(*files, encoding)
        return ParsedPairs(files, pairs, "parallel", encoding)
    text, encoding = read_text(files.source, encoding, stored_encoding)
    layout = detect_layout(files.source, text)
    pairs, columns = parse_pairs(files.source, text, layout, selectors, stored_columns)
    return ParsedPairs(files, pairs, layout, encoding, columns)


def strip_stress(pairs: Iterable[Pair]) -> list[Pair]:
    """Remove the digits that mark stress in CMUdict's phonemes."""
    return [Pair(word, re.sub(r"\d", "", phonemes), line) for word, phonemes, line in pairs]


def group_by_source(contents: Iterable[ParsedPairs]) -> References:
    """Return the distinct targets of each lower-cased source in `contents`."""
    references: References = {}
    for content in contents:
        for source, target, _ in content.pairs:
            targets = references.setdefault(source.lower(), [])
            if target not in targets:
                targets.append(target)
    return references
