"""The error rates of predicted sequences, and their names."""

from __future__ import annotations

from collections import Counter
from typing import Callable, Iterable, List, Sequence

from ...data.tokenizers import UNK_TOKEN, is_unsegmented
from .reading import References

Tokenizer = Callable[[str], List[str]]

BASELINE_NAME = "the commonest target"


def compute_edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the Levenshtein distance between the token sequences `first` and `second`."""
    row = list(range(len(second) + 1))
    for prefix_length, first_token in enumerate(first, 1):
        previous_row, row = row, [prefix_length]
        for index, second_token in enumerate(second):
            substitution_cost = previous_row[index] + (0 if first_token == second_token else 1)
            deletion_cost = previous_row[index + 1] + 1
            insertion_cost = row[index] + 1
            row.append(min(substitution_cost, deletion_cost, insertion_cost))
    return row[-1]


def tokenize_for_comparison(text: str, tokenize: Tokenizer) -> list[str]:
    """Tokenize `text`, ignoring the spaces around punctuation. <unk> is a single token."""
    return [token.strip() for token in tokenize(text.replace(UNK_TOKEN, "\ufffd"))]


def compute_error_rates(
    predictions: Sequence[str], references: References, tokenize: Tokenizer
) -> tuple[float, float]:
    """Return the sequence and token error rates of `predictions`, one for each source.

    Each prediction is compared with the target that has the smallest edit distance from it.
    """
    sequence_error_count = token_error_count = token_count = 0
    for prediction, targets in zip(predictions, references.values()):
        predicted_tokens = tokenize_for_comparison(prediction, tokenize)
        distance, length = min(
            (compute_edit_distance(predicted_tokens, tokens), len(tokens))
            for tokens in (tokenize_for_comparison(target, tokenize) for target in targets)
        )
        sequence_error_count += 1 if distance else 0
        token_error_count += distance
        token_count += length
    return sequence_error_count / len(predictions), token_error_count / token_count


def find_modal_target(targets: Iterable[str]) -> str:
    """Return the most frequent of `targets`; in a tie, the first."""
    [(target, _)] = Counter(targets).most_common(1)
    return target


def infer_unit_names(sources: Sequence[str], target_tokenizer: str) -> list[str]:
    """Return what metric names call a sequence and a target token."""
    sample = sources[:2000]
    is_mostly_alphabetic = sum(source.isalpha() for source in sample) > len(sample) / 2
    is_lexicon = is_mostly_alphabetic and not is_unsegmented("".join(sample))
    sequence_name = "word" if is_lexicon else "sentence"
    if target_tokenizer == "characters":
        return [sequence_name, "character"]
    return [sequence_name, "phoneme" if is_lexicon else "word"]
