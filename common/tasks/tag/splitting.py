"""Holding out the validation and test splits that a corpus lacks."""

from __future__ import annotations

from pathlib import Path
from typing import Dict, List, Sequence

import numpy as np

from ...data.splits import TEST_FRACTION, create_missing_splits, hold_out, warn_on_overlap
from ...errors import UserError, log_info
from ...parsers.tagged_text.document import Sentence

MIN_SENTENCE_COUNT = 20
HELD_OUT_FRACTION = 0.1
_MIN_DOCUMENT_COUNT = 3  # one for each split

Splits = Dict[str, List[Sentence]]  # by name: "train", "valid" and "test"
_Group = List[Sentence]  # sentences that stay in one split


def complete_splits(splits: Splits, path: Path, stratify: bool) -> Splits:
    """Hold out each missing split, by class if `stratify`.

    A document stays in one split, because its sentences share names and topics. So do duplicates.
    """
    train = splits["train"]
    if len(train) < MIN_SENTENCE_COUNT:
        raise UserError(
            f"{path} has {len(train)} training sentences; at least {MIN_SENTENCE_COUNT} are "
            "needed. docs/labelling.md lists the layouts.",
            code="too_few_examples",
            path=path,
        )
    if not splits.get("test") or not splits.get("valid"):
        splits = _hold_out_groups(splits, _group_by_document(train, path), stratify)
    if not splits["test"] or not splits["valid"]:
        raise UserError(
            f"{path} needs a class with at least 3 distinct texts or documents: one each for the "
            "training, validation and test splits.",
            code="too_few_examples",
            path=path,
        )
    train_keys, test_keys = (
        _get_keys([[row] for row in splits[name]]) for name in ("train", "test")
    )
    warn_on_overlap(train_keys, test_keys, "sentences")
    return splits


def _group_by_document(sentences: list[Sentence], path: Path) -> list[_Group]:
    """Return the marked documents. A sentence outside them is a group of its own."""
    documents: dict[object, _Group] = {}
    for index, sentence in enumerate(sentences):
        documents.setdefault(sentence.document_id or index, []).append(sentence)
    if len(documents) < _MIN_DOCUMENT_COUNT:
        log_info(f"{path} marks too few documents to hold one out, so it is split by sentence.")
        return [[sentence] for sentence in sentences]
    if len(documents) < len(sentences):
        log_info(f"Split {path} by document: it has {len(documents):,}.")
    return list(documents.values())


def _hold_out_groups(splits: Splits, train_groups: list[_Group], stratify: bool) -> Splits:
    has_group_classes = stratify and all(
        sentence.tags == group[0].tags for group in train_groups for sentence in group
    )

    def divide(groups: list[_Group], fraction: float) -> tuple[list[_Group], list[_Group]]:
        classes = np.array([group[0].tags[0] for group in groups]) if has_group_classes else None
        kept, held_out = hold_out(_get_keys(groups), fraction, classes)
        return [groups[index] for index in kept], [groups[index] for index in held_out]

    groups_by_split = {name: [split] for name, split in splits.items() if split}
    groups_by_split["train"] = train_groups
    fractions = {
        "test": TEST_FRACTION if stratify else HELD_OUT_FRACTION,
        "valid": HELD_OUT_FRACTION,
    }
    return {
        name: [sentence for group in groups for sentence in group]
        for name, groups in create_missing_splits(groups_by_split, fractions, divide).items()
    }


def _get_keys(groups: Sequence[_Group]) -> np.ndarray:
    """Return the text of each of `groups`, [groups]."""
    texts = ["\n".join(" ".join(sentence.tokens) for sentence in group) for group in groups]
    return np.array(texts, object)
