"""Listing a directory's data files, and assigning them to the train, valid and test splits."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Dict, Iterable, List, Mapping, Sequence, TypeVar

from ..errors import UserError, log_info
from .names import format_list, get_natural_sort_key, split_name
from .skip_log import SkipLog

PathsBySplit = Dict[str, List[Path]]
SplitData = TypeVar("SplitData")

_SPLIT_KEYWORDS = {
    "train": "train training trainset trainingset trn 训练 训练集",
    "valid": "valid validation validset val dev devel development devset testa 验证 验证集 开发集",
    "test": "test testing testset tst testb 测试 测试集",
}
_SPLIT_BY_KEYWORD = {
    keyword: split for split, keywords in _SPLIT_KEYWORDS.items() for keyword in keywords.split()
}
_STOP_WORDS = {"data", "dataset", "set", "file"}
_README_NAME = re.compile(r"(?i)(read.?me|licen[sc]e|copying|changelog|contributing|citation)\b.*")
_NON_TEXT_NAME = re.compile(r"(?i).*\.(py|ipynb|sh|pl|pdf|docx?|png|jpe?g|gif|npz|pkl|bin)")
# In order of precedence: a dataset may ship a description, or a second format, beside its tables.
_TABLE_SUFFIXES = [{".csv", ".tsv", ".xlsx"}, {".txt", ".data", ".dat"}]
_HIDDEN_PREFIXES = (".", "__MACOSX", "Thumbs.db", "desktop.ini")


def filter_visible_paths(paths: Iterable[Path]) -> list[Path]:
    """Return `paths` sorted, without run directories, hidden files and OS metadata."""
    return sorted(
        path
        for path in paths
        if not path.name.startswith(_HIDDEN_PREFIXES) and not (path / "run.json").is_file()
    )


def _sort_naturally(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: get_natural_sort_key(path.name))


def _tokenize_name(name: str) -> list[str]:
    """Return the words of `name` without its numbers, which only distinguish a split's shards."""
    name = re.sub(r"(?i)test[-_ ]?([ab])(?![a-z])", lambda match: f"test{match[1].lower()}", name)
    return [word for word in split_name(name) if not word.isdecimal()]


def _detect_split(path: Path) -> str | None:
    """Return the split of the last keyword in the name: train_test_split_dev.txt is "valid"."""
    keywords = [word for word in _tokenize_name(path.name) if word in _SPLIT_BY_KEYWORD]
    return _SPLIT_BY_KEYWORD[keywords[-1]] if keywords else None


def _get_other_words(name: str) -> list[str]:
    """Return the words of `name` that are neither split keywords nor stop words."""
    words = _tokenize_name(name)
    return [word for word in words if word not in _SPLIT_BY_KEYWORD and word not in _STOP_WORDS]


def _is_bare_split_name(path: Path) -> bool:
    """Return whether the stem names nothing but a split, as train.txt and dev_set.tsv.gz do."""
    return not _get_other_words(path.name.partition(".")[0])


def _has_split_naming(splits: PathsBySplit, path_count: int) -> bool:
    """Return whether the keywords denote splits, unlike that of a chapter "The Night Train"."""
    train, held_out = splits["train"], splits["valid"] + splits["test"]
    if not train:
        return 0 < len(held_out) < path_count and all(map(_is_bare_split_name, held_out))
    if all(map(_is_bare_split_name, train)) or len(train) == path_count == 1:
        return True
    if any(_get_other_words(train[0].name) == _get_other_words(path.name) for path in held_out):
        return True
    has_spaces = any(" " in path.name for path in train + held_out)
    return bool(held_out) and not has_spaces and 2 * len(train + held_out) > path_count


def group_paths_by_split(paths: list[Path]) -> PathsBySplit:
    """Group files or directories by the split in their names, each group in natural order.

    The result is empty if the names of `paths` denote no splits. Paths without a split keyword
    are omitted, unless none is named for training: they are then the training split.
    """
    paths = _sort_naturally(paths)
    splits = {
        split: [path for path in paths if _detect_split(path) == split] for split in _SPLIT_KEYWORDS
    }
    if not _has_split_naming(splits, len(paths)):
        return {}
    for split, shards in splits.items():
        for shard in shards[1:]:
            if _tokenize_name(shard.name) != _tokenize_name(shards[0].name):
                raise UserError(
                    f"{shards[0]} and {shard.name} are both named as the {split} split. Keep one.",
                    code="ambiguous_split_files",
                    path=shard,
                )
    splits["train"] = splits["train"] or [path for path in paths if not _detect_split(path)]
    return {split: shards for split, shards in splits.items() if shards}


def list_data_files(directory: Path, skip_log: SkipLog) -> list[Path]:
    """Recursively list the files of `directory` that may contain text, in natural order.

    READMEs and files with a non-text suffix are recorded in `skip_log`.
    """
    files = []
    for path in _sort_naturally(filter_visible_paths(directory.iterdir())):
        if path.is_dir():
            files += list_data_files(path, skip_log)
        elif _README_NAME.fullmatch(path.name):
            skip_log.skip("as a README or a licence", path.name)
        elif _NON_TEXT_NAME.fullmatch(path.name):
            skip_log.skip("as not a text file", path.name)
        else:
            files.append(path)
    return files


def find_split_files(path: Path) -> PathsBySplit:
    """Return the text files of each split under `path`, and log those that are skipped.

    A single file is the training split. In a directory, a split is a file, a series of numbered
    shards or a subdirectory.
    """
    if not path.is_dir():
        return {"train": [path]}
    skip_log = SkipLog(path, "file")
    files = list_data_files(path, skip_log)
    if not files:
        raise UserError(f"{path} contains no text files.", code="no_data_files", path=path)
    # A treebank also ships its sentences as .txt, and a book may ship its index as .csv.
    treebank_files = [file for file in files if ".conllu" in file.suffixes]
    text_files = [file for file in files if ".txt" in file.name.lower()]
    preferred_files = treebank_files or text_files or files
    splits = group_files_by_split(path, preferred_files) or group_files_by_split(
        path, treebank_files or files
    )
    reason = "as not in a train, valid or test split" if splits else "as another file type"
    splits = splits or {"train": preferred_files}
    used_files = {file for split_files in splits.values() for file in split_files}
    log_unused_files(path, files, used_files, reason, skip_log)
    return splits


def find_split_tables(
    path: Path, split_names: Sequence[str] = ("train", "valid", "test")
) -> dict[str, Path]:
    """Return the table of each of `split_names` under `path`, and log the other files.

    The result always has "train", which is `path` itself if that is a file.

    Raises:
        UserError: The directory has no table, or several for one split.
    """
    if not path.is_dir():
        return {"train": path}
    skip_log = SkipLog(path, "file")
    files = list_data_files(path, skip_log)
    if not files:
        raise UserError(f"{path} contains no tables.", code="no_data_files", path=path)
    preferred_files = _filter_tables(files) or files
    splits = group_files_by_split(path, preferred_files) or group_files_by_split(path, files)
    tables = {}
    for split, (table, *other_tables) in (splits or {"train": preferred_files}).items():
        if split not in split_names:
            continue
        if other_tables:
            names = format_list([file.name for file in (table, *other_tables)])
            raise UserError(
                f"{path} has several tables for the {split} split: {names}. Pass one of them, or "
                "keep one each, as in train.csv and test.csv.",
                code="ambiguous_split_files",
                path=path,
            )
        tables[split] = table
    reason = f"as not the table of a split ({', '.join(split_names)})"
    log_unused_files(path, files, set(tables.values()), reason, skip_log)
    return tables


def contains_tables(directory: Path) -> bool:
    """Return whether a file under `directory` has the suffix of a table."""
    return bool(_filter_tables(list_data_files(directory, SkipLog(directory, "file"))))


def _filter_tables(files: list[Path]) -> list[Path]:
    """Return the `files` that have a suffix in the first group of _TABLE_SUFFIXES that occurs."""
    for suffixes in _TABLE_SUFFIXES:
        tables = [file for file in files if suffixes & set(map(str.lower, file.suffixes))]
        if tables:
            return tables
    return []


def select_scored_split(path: Path, splits: Mapping[str, SplitData]) -> SplitData:
    """Return the split that birnn score reads: test, or else valid, or else all the data."""
    name = next(name for name in ("test", "valid", "train") if name in splits)
    if len(splits) > 1:
        log_info(f"Scoring the {name} split of {path}.")
    return splits[name]


def log_unused_files(
    directory: Path, files: list[Path], used_files: set[Path], reason: str, skip_log: SkipLog
) -> None:
    """Log the summary of `skip_log`, with `reason` for each of `files` not in `used_files`."""
    for file in files:
        if file not in used_files:
            skip_log.skip(reason, file.relative_to(directory))
    skip_log.used_count = len(used_files)
    skip_log.log_summary()


def group_files_by_split(directory: Path, files: list[Path]) -> PathsBySplit:
    """Group `files` by the split in the name of their top-level entry in `directory`."""
    files_by_entry: dict[Path, list[Path]] = {}
    for file in files:
        entry = directory / file.relative_to(directory).parts[0]
        files_by_entry.setdefault(entry, []).append(file)
    entries = list(files_by_entry)
    if len(entries) == 1 and entries[0].is_dir():  # extracting an archive added a level
        return group_files_by_split(entries[0], files)
    return {
        split: [file for entry in split_entries for file in files_by_entry[entry]]
        for split, split_entries in group_paths_by_split(entries).items()
    }
