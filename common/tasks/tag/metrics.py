"""The metrics and the dictionary baseline that a run's transcript and birnn score both print."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Dict, Iterable, List, Sequence

from ...parsers.names import get_natural_sort_key
from ...parsers.tagged_text.document import Sentence
from .spans import DictionaryBaseline, Span, compute_f1, extract_spans

_MAX_PRINTED_SPAN_TYPES = 20

Dictionary = Dict[str, List[List[str]]]  # by span type or plain tag: the tokens of each entry


def get_score_name(objective: str) -> str:
    return "F1" if objective in ("words", "spans") else "accuracy"


def get_scored_spans(objective: str, tags: Sequence[str]) -> list[Span]:
    """Return the spans of `tags`. For accuracy each tag is a span, which makes F1 equal it."""
    if get_score_name(objective) == "F1":
        return extract_spans(tags)
    return [Span(index, index + 1, tag) for index, tag in enumerate(tags)]


def compute_score(
    objective: str, sentences: Sequence[Sentence], predictions: Sequence[Sequence[str]]
) -> float:
    """Return the F1 or the accuracy of `predictions`, which has the labels of each sentence."""
    predicted_spans = (get_scored_spans(objective, tags) for tags in predictions)
    return compute_f1(_get_target_spans(objective, sentences), predicted_spans)


def find_majority_label(sentences: Iterable[Sentence]) -> str:
    """Return the most frequent tag or class. The first in natural order wins a tie."""
    counts = Counter(tag for sentence in sentences for tag in sentence.tags)
    return max(sorted(counts, key=get_natural_sort_key), key=counts.__getitem__)


def build_dictionary(objective: str, train: Iterable[Sentence], min_count: int) -> Dictionary:
    """Return the spans that occur `min_count` times in `train`, each under its commonest type."""
    type_counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for sentence in train:
        for start, end, span_type in get_scored_spans(objective, sentence.tags):
            type_counts[tuple(sentence.tokens[start:end])][span_type] += 1
    dictionary: Dictionary = {}
    for tokens, counts in type_counts.items():
        if sum(counts.values()) >= min_count:
            [(span_type, _)] = counts.most_common(1)
            dictionary.setdefault(span_type, []).append(list(tokens))
    return dictionary


def predict_with_dictionary(
    objective: str, dictionary: Dictionary, majority_label: str, sentences: Iterable[Sentence]
) -> list[list[Span]]:
    """Return the spans that forward maximum matching finds in each of `sentences`."""
    # An unmatched token is a one-character word, is outside all spans, or gets the commonest tag.
    default_type = {"words": "", "spans": None, "tags": majority_label}[objective]
    baseline = DictionaryBaseline(dictionary)
    return [baseline.predict_spans(sentence.tokens, default_type) for sentence in sentences]


def score_spans(
    objective: str, sentences: Sequence[Sentence], predicted_spans: Sequence[Sequence[Span]]
) -> float:
    """Return the metric of `objective` for the `predicted_spans` of each of `sentences`."""
    return compute_f1(_get_target_spans(objective, sentences), predicted_spans)


def print_f1_by_type(
    metric_name: str, sentences: Sequence[Sentence], predictions: Sequence[Sequence[str]]
) -> None:
    """Print a line for each span type, unless there is one type or there are very many."""
    target_spans = _get_target_spans("spans", sentences)
    span_types = {span.span_type for spans in target_spans for span in spans}
    if 1 < len(span_types) <= _MAX_PRINTED_SPAN_TYPES:
        predicted_spans = [extract_spans(tags) for tags in predictions]
        for span_type in sorted(span_types, key=get_natural_sort_key):
            score = compute_f1(target_spans, predicted_spans, span_type)
            print(f"{metric_name} of {span_type}: {score:.4f}")


def _get_target_spans(objective: str, sentences: Iterable[Sentence]) -> list[list[Span]]:
    return [get_scored_spans(objective, sentence.tags) for sentence in sentences]
