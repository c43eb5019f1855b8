"""Loading CMUdict or the user's files as training, validation and test pairs."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...data.splits import create_missing_splits, hold_out, warn_on_overlap
from ...data.vocabulary import MIN_TOKEN_COUNT
from ...datasets.download import fetch_dataset
from ...datasets.registry import CMUDICT
from ...errors import UserError, log_info
from ...options import TrainingOptions, option
from ...parsers.files import validate_path_exists
from ...parsers.pairs import SideSelectors, parse_lexicon
from ...parsers.skip_log import SkipLog
from . import metrics
from .dataset import Pairs
from .reading import (
    PairFiles,
    ParsedPairs,
    References,
    find_pair_files,
    group_by_source,
    read_pairs,
    strip_stress,
)
from .spec import SPECIAL_TOKENS, TextEncoder, Translator

_MIN_SOURCES = 20
_HELD_OUT_FRACTIONS = {"valid": 0.05, "test": 0.1}


class PairOptions(TrainingOptions):
    """The options of a tutorial whose --data is pairs of texts."""

    source: str | None = option(
        None, "the source column, or the source files' language (default: inferred)", metavar="NAME"
    )
    target: str | None = option(
        None, "the target column, or the target files' language (default: inferred)", metavar="NAME"
    )


def load(options: PairOptions, max_sources: int = 0) -> Pairs:
    """Load the pairs in `options.data`, or CMUdict.

    A nonzero `max_sources` limits the training sources, and the held-out ones to a tenth as many.
    """
    contents = _read_splits(options) if options.data else {"train": [_read_cmudict()]}
    splits = {name: group_by_source(split_contents) for name, split_contents in contents.items()}
    splits = {name: references for name, references in splits.items() if references}
    sources = list(splits.get("train", {}))
    if len(sources) < _MIN_SOURCES:
        raise UserError(
            f"{options.data} has {len(sources)} distinct sources; at least {_MIN_SOURCES} are "
            "required. Each line must be a source, a tab and a target.",
            code="too_few_examples",
            path=options.data,
        )
    splits = _complete_splits(splits, max_sources)

    train = [(source, target) for source, targets in splits["train"].items() for target in targets]
    train_sources = [source for source, _ in train]
    train_targets = [target for _, target in train]
    source_encoder, target_encoder = _create_encoders(options, train_sources, train_targets)
    first_content = contents["train"][0]
    unit_names = metrics.infer_unit_names(sources, target_encoder.tokeniser)
    spec = Translator(
        reads="pairs",
        source=source_encoder,
        target=target_encoder,
        longest_target=max(len(target_encoder.tokenize(target)) for target in train_targets),
        encoding=first_content.encoding,
        layout=first_content.layout,
        source_place=first_content.columns.source_index,
        column_count=first_content.columns.column_count,
        column_names=list(first_content.columns.names),
        unit_names=unit_names,
        modal_target=target_encoder.mask_unknown(metrics.find_modal_target(train_targets)),
    )

    if options.data:
        for split_contents in contents.values():
            spec.validate_lengths(split_contents)
        log_info(f"Read {len(train):,} training pairs and {len(splits['test']):,} test sources.")
        test_sources = list(splits["test"])
        warn_on_overlap(np.array(train_sources, object), np.array(test_sources, object), "sources")
    return Pairs(train, splits["valid"], splits["test"], spec, *unit_names)


def _read_splits(options: PairOptions) -> dict[str, list[ParsedPairs]]:
    selectors = SideSelectors(options.source, options.target)
    files_by_split = find_pair_files(validate_path_exists(str(options.data)), selectors)
    return {
        split: [read_pairs(files, selectors, options.encoding) for files in split_files]
        for split, split_files in files_by_split.items()
    }


def _read_cmudict() -> ParsedPairs:
    """Read CMUdict without the digits that mark stress."""
    path = fetch_dataset(CMUDICT) / "cmudict.dict"
    entries = parse_lexicon(path.read_text(encoding="utf-8"), SkipLog(path))
    return ParsedPairs(PairFiles(path, path), strip_stress(entries), "lexicon")


def _create_encoders(
    options: PairOptions, sources: list[str], targets: list[str]
) -> tuple[TextEncoder, TextEncoder]:
    """Return the encoders of the training `sources` and `targets`, or those of the resumed run."""
    resumed_spec = options.load_resumed_spec()
    if resumed_spec:
        spec = Translator.from_json(resumed_spec)
        return spec.source, spec.target
    min_count = MIN_TOKEN_COUNT if options.data else 1
    encoders = (
        TextEncoder.from_texts(sources, lower=True, min_count=min_count),
        TextEncoder.from_texts(targets, lower=False, min_count=min_count),
    )
    for side, encoder in zip(("sources", "targets"), encoders):
        if encoder.tokens == SPECIAL_TOKENS:
            raise UserError(
                f"no token occurs twice in the training {side} of {options.data}. Use more pairs.",
                code="empty_vocabulary",
                path=options.data,
            )
    return encoders


def _complete_splits(splits: dict[str, References], max_sources: int) -> dict[str, References]:
    """Add the missing splits, and shuffle the training sources and limit them to `max_sources`."""
    divide = partial(_divide_sources, max_sources=max_sources)
    missing_names = [name for name in _HELD_OUT_FRACTIONS if name not in splits]
    if not missing_names:
        kept, held_out = divide(splits["train"], 0)  # hold_out takes one source even at fraction 0
        return {**splits, "train": {**kept, **held_out}}

    # Hold out the missing splits together. If both are missing, a third of that is for validation.
    fraction = round(sum(_HELD_OUT_FRACTIONS[name] for name in missing_names), 2)
    splits = create_missing_splits(splits, {missing_names[-1]: fraction}, divide)
    if "valid" not in splits:
        entries = list(splits["test"].items())
        valid_count = len(entries) // 3
        splits["valid"], splits["test"] = dict(entries[:valid_count]), dict(entries[valid_count:])
    return splits


def _divide_sources(
    references: References, fraction: float, max_sources: int
) -> tuple[References, References]:
    """Split by source, so that no target of a held-out source is in the training data."""
    entries = list(references.items())
    kept, held_out = hold_out(np.arange(len(entries)), fraction)
    if max_sources:
        kept, held_out = kept[:max_sources], held_out[: max(3, max_sources // 10)]
    return dict(entries[index] for index in kept), dict(entries[index] for index in held_out)
