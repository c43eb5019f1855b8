"""A parallel corpus: for each split, line-aligned files of sources and of targets."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import UserError, log_info
from .directories import group_paths_by_split, list_data_files
from .files import read_text
from .names import format_list, split_name
from .pairs import INCOMPLETE_PAIR, Pair, SideSelectors
from .skip_log import BLANK, SkipLog
from .text import count_lines

_SOURCE_WORDS = {"source", "src", "sources"}
_TARGET_WORDS = {"target", "tgt", "trg", "targets"}
_LANGUAGE_SUFFIX = re.compile(r".+[._]([a-z]{2}|eng|deu|fra|spa|zho|cmn|jpn|rus)(\.txt)?")
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zip)$")


def find_file_pairs(
    directory: Path, selectors: SideSelectors
) -> dict[str, list[tuple[Path, Path]]]:
    """Return the (source file, target file) pairs of each split in `directory`.

    `selectors` chooses among languages. The result is empty if no file name indicates a side.
    """
    skip_log = SkipLog(directory, "file")
    files = list_data_files(directory, skip_log)
    source_files, target_files = _group_files_by_side(directory, files, selectors)
    if not source_files and not target_files:
        return {}
    sources_by_split = group_paths_by_split(source_files) or {"train": source_files}
    targets_by_split = group_paths_by_split(target_files) or {"train": target_files}
    if _count_files(sources_by_split) != _count_files(targets_by_split):
        names = format_list([file.name for file in source_files + target_files])
        raise UserError(
            f"{directory} needs one target file for each source file, but has {names}.",
            code="unpaired_files",
            path=directory,
        )
    file_pairs = {
        split: list(zip(sources, targets_by_split[split]))
        for split, sources in sources_by_split.items()
    }

    used_files = {file for pairs in file_pairs.values() for pair in pairs for file in pair}
    for file in files:
        if file not in used_files:
            skip_log.skip("as not a source or target file of a split", file.name)
    skip_log.used_count = len(used_files)
    skip_log.log_summary()
    return file_pairs


def _count_files(files_by_split: dict[str, list[Path]]) -> dict[str, int]:
    return {split: len(files) for split, files in files_by_split.items()}


def _group_files_by_side(
    directory: Path, files: list[Path], selectors: SideSelectors
) -> tuple[list[Path], list[Path]]:
    """Return the source and the target files, by a word such as "src" or by a language suffix."""
    source_files = [file for file in files if _SOURCE_WORDS & set(split_name(file.name))]
    target_files = [file for file in files if _TARGET_WORDS & set(split_name(file.name))]
    if source_files and target_files:
        return source_files, target_files

    files_by_language: dict[str, list[Path]] = {}
    for file in files:
        match = _LANGUAGE_SUFFIX.fullmatch(_COMPRESSION_SUFFIX.sub("", file.name))
        if match:
            files_by_language.setdefault(match[1], []).append(file)
    if len(files_by_language) < 2:
        return source_files, target_files
    languages = list(files_by_language)
    other_languages = [language for language in languages if language != selectors.source]
    target = selectors.target or (other_languages[0] if len(other_languages) == 1 else None)
    if selectors.source not in languages or target not in other_languages:
        raise UserError(
            f"{directory} has files in the languages {format_list(languages)}. Select the "
            f"direction, as in --source {languages[0]} --target {languages[1]}.",
            code="missing_option",
            path=directory,
            option="--source",
        )
    return files_by_language[str(selectors.source)], files_by_language[str(target)]


def read_file_pair(
    source_file: Path, target_file: Path, encoding: str | None
) -> tuple[list[Pair], str]:
    """Return the aligned lines of `source_file` and `target_file`, and the former's encoding.

    If `encoding` is None, it is detected for each file.
    """
    source_text, source_encoding = read_text(source_file, encoding)
    target_text, _ = read_text(target_file, encoding)
    source_count, target_count = count_lines(source_text), count_lines(target_text)
    # The longer file may only end with blank lines.
    last_text_line = max(count_lines(text.rstrip()) for text in (source_text, target_text))
    if last_text_line > min(source_count, target_count):
        raise UserError(
            f"{source_file} has {source_count:,} lines, but {target_file.name} has "
            f"{target_count:,}.",
            code="line_count_mismatch",
            path=source_file,
        )
    log_info(f"Read the sources from {source_file}, and the targets from {target_file.name}.")
    skip_log = SkipLog(source_file)
    pairs = []
    line_pairs = zip(source_text.split("\n")[:source_count], target_text.split("\n"))
    for line_number, lines in enumerate(line_pairs, 1):
        source, target = (" ".join(line.split()) for line in lines)
        if source and target:
            pairs.append(Pair(source, target, line_number))
        else:
            skip_log.skip(INCOMPLETE_PAIR if source or target else BLANK, line_number)
    skip_log.used_count = len(pairs)
    skip_log.log_summary()
    return pairs, source_encoding
