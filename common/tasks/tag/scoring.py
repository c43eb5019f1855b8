"""birnn score: reading labeled data as the run read its own, and printing the metrics."""

from __future__ import annotations

from itertools import chain, islice
from pathlib import Path
from typing import Sequence

from ...errors import UserError, log_info
from ...parsers.names import format_list, get_natural_sort_key
from ...parsers.read_options import ReadOptions
from ...parsers.tagged_text.document import AnnotatedText, Sentence
from ...parsers.tagged_text.tags import parse_tag
from ..base import print_baseline
from ..classes import print_class_scores
from . import metrics
from .conversion import ExampleConverter
from .run_files import TrainingFormat, open_scored_corpus
from .tokenization import Tokenizer

_PREVIEW_EXAMPLE_COUNT = 50
_MAX_MEAN_CHARACTER_TOKEN_LENGTH = 1.3  # a corpus of characters may keep a number as one token


def load_scored_sentences(
    path: Path, read_options: ReadOptions, run: TrainingFormat, tokenizer: Tokenizer
) -> list[Sentence]:
    """Return the sentences of `path`, or of its test split, tokenized as in training."""
    reader, paths = open_scored_corpus(path, read_options, run)
    remaining = reader.iter_examples(paths)
    preview = list(islice(remaining, _PREVIEW_EXAMPLE_COUNT))
    examples, converter = chain(preview, remaining), ExampleConverter(path)
    if run.reads == "sentences":
        sentences = list(converter.convert_labeled(examples, tokenizer))
    elif preview and isinstance(preview[0], AnnotatedText):
        sentences = list(converter.convert_annotated(examples, tokenizer))
    else:
        tags = (tag for example in preview if isinstance(example, Sentence) for tag in example.tags)
        is_segmentation = run.reads == "words" and not reader.fields.has_labels(tags)
        sentences = list(converter.convert_tagged(examples, is_segmentation))
    converter.report_changes()
    if not sentences:
        raise UserError(f"{path} has no labeled example.", code="no_data_rows", path=path)
    if tokenizer.unit == "character":
        _validate_character_tokens(path, sentences)
    return sentences


def print_scores(
    path: Path,
    run: TrainingFormat,
    dictionary: metrics.Dictionary | None,
    majority_label: str | None,
    sentences: Sequence[Sentence],
    predictions: Sequence[Sequence[str]],
) -> None:
    """Print the metrics of `predictions`, and of the run's `dictionary` or `majority_label`."""
    score_name = metrics.get_score_name(run.reads)
    score = metrics.compute_score(run.reads, sentences, predictions)
    if run.reads != "sentences":
        _validate_label_types(path, run, sentences)
        print(f"sentences: {len(sentences)}")
        if score_name == "F1":
            print(f"F1: {score:.4f}")
        name, baseline = _score_dictionary(run.reads, dictionary, majority_label, sentences)
        print_baseline(score_name, name, f"{baseline:.4f}", score > baseline)
    if score_name == "F1":
        metrics.print_f1_by_type(score_name, sentences, predictions)
    else:
        targets = [tag for sentence in sentences for tag in sentence.tags]
        print_class_scores(path, run.labels, targets, [*chain(*predictions)], majority_label)


def _score_dictionary(
    objective: str,
    dictionary: metrics.Dictionary | None,
    majority_label: str | None,
    sentences: Sequence[Sentence],
) -> tuple[str, float]:
    """Return the baseline's name and score. Without the run's `dictionary`, cross-validate one."""
    majority_label = majority_label or metrics.find_majority_label(sentences)
    if dictionary is not None:
        name, folds = "the stored dictionary", [(dictionary, sentences)]
    else:
        halves = sentences[: len(sentences) // 2], sentences[len(sentences) // 2 :]
        dictionaries = [metrics.build_dictionary(objective, half, min_count=1) for half in halves]
        name, folds = "a dictionary of the file's other half", list(zip(dictionaries[::-1], halves))
    spans = []
    for fold_dictionary, fold in folds:
        spans += metrics.predict_with_dictionary(objective, fold_dictionary, majority_label, fold)
    return name, metrics.score_spans(objective, sentences, spans)


def _validate_character_tokens(path: Path, sentences: Sequence[Sentence]) -> None:
    lengths = [len(token) for sentence in sentences for token in sentence.tokens]
    if sum(lengths) > _MAX_MEAN_CHARACTER_TOKEN_LENGTH * len(lengths):
        raise UserError(
            f"{path} has a tag for each word, but this model tags characters.",
            code="layout_mismatch",
            path=path,
        )


def _validate_label_types(path: Path, run: TrainingFormat, sentences: Sequence[Sentence]) -> None:
    """Raise a UserError if the run has none of the span types or plain tags of `sentences`."""

    def get_types(tags: set[str]) -> set[str]:
        if run.reads == "tags":
            return tags
        return {parse_tag(tag).span_type for tag in tags if parse_tag(tag).prefix != "O"}

    types = get_types({tag for sentence in sentences for tag in sentence.tags})
    unknown_types = sorted(types - get_types(set(run.labels)), key=get_natural_sort_key)
    if unknown_types and len(unknown_types) == len(types):
        raise UserError(
            f"{path} has the labels {format_list(unknown_types)}, but the model's are "
            f"{format_list(run.labels)}.",
            code="unknown_labels",
            path=path,
        )
    if unknown_types and run.reads == "spans":
        log_info(f"The model lacks these types, so they are errors: {format_list(unknown_types)}.")
