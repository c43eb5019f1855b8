"""A tagger's dataset: training batches, metrics, the baseline and the test report."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Iterable, Mapping, Sequence

import numpy as np

from ... import plots
from ...data.batching import pad_sequences
from ...errors import log_info
from ...parsers.tagged_text.document import Sentence
from ...run_context import RunContext
from ..base import REFERENCE_EXAMPLE_COUNT, Dataset, print_baseline
from ..classes import report_classification
from . import metrics
from .augmentation import generate_augmented_sentences
from .formatting import format_tags
from .spec import ModelFunction, TaggerSpec
from .vocabularies import PAD, get_unknown_token

_MAX_PLOTTED_TOKENS = 30
_MAX_TICK_LABELS = 30
_PLOTTED_SENTENCE_LENGTH = 20
_LOGGED_SENTENCE_COUNT = 3
_LOGGED_SENTENCE_LENGTH = 12


class TaggingDataset(Dataset):
    """The "train", "valid" and "test" sentences of `splits`, encoded by `spec`.

    In its methods, `predictions` is the result of `spec.predict_labels`: a list of labels for each
    sentence.
    """

    def __init__(self, splits: Mapping[str, list[Sentence]], spec: TaggerSpec) -> None:
        self.train = splits["train"]
        self.valid = splits["valid"]
        self.test = splits["test"]
        self.spec = spec
        self._label_ids = {label: index for index, label in enumerate(spec.labels)}
        # The sentences that batches are drawn from: `train`, then any augmented copies.
        self._examples = list(self.train)
        self._example_ids = [spec.encode_tokens(sentence.tokens) for sentence in self.train]
        # Both are indexed by token id.
        self._token_counts = np.bincount(
            np.concatenate(self._example_ids), minlength=len(spec.vocabulary)
        )
        self._unknown_ids = spec.encode_tokens(map(get_unknown_token, spec.vocabulary))

    @property
    def score_name(self) -> str:
        return metrics.get_score_name(self.spec.reads)

    @property
    def train_lengths(self) -> np.ndarray:
        """The length of each training sentence, including the augmented copies."""
        return np.array([len(token_ids) for token_ids in self._example_ids])

    def get_arrays(self) -> Iterable[np.ndarray]:
        splits = [
            [(sentence.tokens, sentence.tags) for sentence in split]
            for split in (self.train, self.valid, self.test)
        ]
        return [np.frombuffer(ascii(splits).encode(), np.uint8)]

    def augment_training_data(self, min_sentences: int, seed: int) -> None:
        """For span labeling, extend the training data to `min_sentences` by mention replacement.

        The copies appear only in batches. They affect neither `train` nor the baseline.
        """
        count = min_sentences - len(self.train)
        if self.spec.reads == "spans" and count > 0:
            copies = generate_augmented_sentences(self.train, count, seed)
            self._examples += copies
            self._example_ids += [self.spec.encode_tokens(sentence.tokens) for sentence in copies]
            log_info(f"Added {count:,} training sentences by mention replacement.")

    def build_batch(
        self, indices: np.ndarray, token_dropout: float, seed: Sequence[int]
    ) -> tuple[np.ndarray, ...]:
        """Build a padded training batch, with word dropout.

        A token that occurs n times in training becomes <unk> with probability 1 / (1 + n).
        Otherwise the model would first see <unk> at test time.

        Args:
            indices: The sentences' indices in `train_lengths`, [batch].
            token_dropout: The minimum of that probability in text classification, which overfits
                easily.
            seed: The seed of the dropout mask.

        Returns:
            The arrays of `spec.inputs`, then the label ids: [batch, time], or [batch] for text
            classification.
        """
        sentences = [self._examples[index] for index in indices]
        token_ids, lengths = pad_sequences([self._example_ids[index] for index in indices], PAD)
        labels, _ = pad_sequences([self._encode_labels(tags) for _, tags, *_ in sentences], PAD)
        dropout_rates = 1 / (1 + self._token_counts[token_ids])
        if self.spec.reads == "sentences":
            dropout_rates = np.maximum(dropout_rates, token_dropout)
            labels = labels[:, 0]
        is_dropped = np.random.RandomState(seed).rand(*token_ids.shape) < dropout_rates
        token_ids = np.where(is_dropped, self._unknown_ids[token_ids], token_ids)
        return (token_ids, lengths, *self.spec.build_extra_inputs(sentences, token_ids), labels)

    def compute_score(
        self, split: Sequence[Sentence], predictions: Sequence[Sequence[str]]
    ) -> float:
        """Return the metric `score_name` of the `predictions` for `split`."""
        return metrics.compute_score(self.spec.reads, split, predictions)

    def get_reference_inputs(self) -> list[tuple[str, Sentence]]:
        sentences = self.test[:REFERENCE_EXAMPLE_COUNT]
        detokenize = self.spec.tokenizer.detokenize
        return [(detokenize(sentence.tokens), sentence) for sentence in sentences]

    def record_predictions(self, model: ModelFunction, predictions: list[list[str]]) -> None:
        """Store the first test `predictions` of `model`, which birnn predict must reproduce."""
        values = self.get_reference_inputs()
        if self.spec.reads == "sentences":
            self.reference_predictions = self.spec.predict_cells(model, values)
            return
        rows = [
            format_tags(self.spec.tokenizer, text, sentence.tokens, tags)
            for (text, sentence), tags in zip(values, predictions)
        ]
        self.reference_predictions = list(zip(*rows))

    def report_results(
        self, run: RunContext, model: ModelFunction, predictions: list[list[str]]
    ) -> None:
        """Print the baseline and the per-label scores of the test `predictions`.

        It also stores the test score in `run`, and writes mistakes.txt and the plots.
        """
        score = self.compute_score(self.test, predictions)
        run.results[f"test_{self.score_name.lower()}"] = score
        if self.spec.reads != "sentences":
            self._print_dictionary_baseline(score)
        if self.score_name == "F1":
            metrics.print_f1_by_type("test F1", self.test, predictions)
        else:
            train_ids = self._encode_labels(tag for _, tags, *_ in self.train for tag in tags)
            target_ids = self._encode_labels(tag for _, tags, *_ in self.test for tag in tags)
            predicted_ids = self._encode_labels(tag for tags in predictions for tag in tags)
            report_classification(run, self.spec.labels, train_ids, target_ids, predicted_ids)
        self._write_errors(run.folder / "mistakes.txt", predictions)
        if self.spec.reads == "words":
            self._plot_tags(run.folder / "tags.png", model)

    def log_examples(self, predictions: list[list[str]]) -> None:
        """Log the `predictions` for a few test sentences of a readable length."""
        examples = sorted(
            zip(self.test, predictions),
            key=lambda example: abs(len(example[0].tokens) - _LOGGED_SENTENCE_LENGTH),
        )
        for sentence, tags in examples[:_LOGGED_SENTENCE_COUNT]:
            log_info(f"example: {self._format_example(sentence.tokens, tags)}")

    def plot_transitions(self, path: Path, scores: np.ndarray) -> None:
        """Plot the row-wise softmax of a CRF's transition `scores`, [tags + 1, tags + 1]."""
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        names = [*self.spec.labels, "start/stop"] if len(weights) <= _MAX_TICK_LABELS else []
        plots.heatmaps(path, {"transitions": weights}, "next tag", "tag", names, names)

    def _encode_labels(self, labels: Iterable[str]) -> np.ndarray:
        return np.array([self._label_ids[label] for label in labels])

    def _print_dictionary_baseline(self, model_score: float) -> None:
        """Unlike the dictionary that the spec stores, this one has every training span."""
        objective = self.spec.reads
        dictionary = metrics.build_dictionary(objective, self.train, min_count=1)
        majority_label = metrics.find_majority_label(self.train)
        spans = metrics.predict_with_dictionary(objective, dictionary, majority_label, self.test)
        score = metrics.score_spans(objective, self.test, spans)
        metric = f"test {self.score_name}"
        print_baseline(metric, "a dictionary", f"{score:.4f}", model_score > score)

    def _format_example(self, tokens: list[str], tags: list[str]) -> str:
        text = self.spec.tokenizer.detokenize(tokens)
        if self.spec.reads == "sentences":
            return f"{tags[0]}: {text}"
        return format_tags(self.spec.tokenizer, text, tokens, tags)[-1]

    def _write_errors(self, path: Path, predictions: list[list[str]]) -> None:
        get_spans = partial(metrics.get_scored_spans, self.spec.reads)
        with path.open("w", encoding="utf-8") as file:
            for (tokens, target_tags, *_), predicted_tags in zip(self.test, predictions):
                if get_spans(target_tags) != get_spans(predicted_tags):
                    file.write(f"true:  {self._format_example(tokens, target_tags)}\n")
                    file.write(f"model: {self._format_example(tokens, predicted_tags)}\n\n")

    def _plot_tags(self, path: Path, model: ModelFunction) -> None:
        """Plot the target tags and the output of `model` for one medium-length test sentence."""
        example = min(
            self.test, key=lambda sentence: abs(len(sentence.tokens) - _PLOTTED_SENTENCE_LENGTH)
        )
        [output] = self.spec.run_model(model, [example])
        one_hot = np.eye(len(self.spec.labels))
        if self.spec.outputs == ["tags"]:
            output = one_hot[output]
        steps = slice(_MAX_PLOTTED_TOKENS)
        panels = {
            "target tags": one_hot[self._encode_labels(example.tags)][steps].T,
            f"predicted {self.spec.outputs[0]}": output[steps].T,
        }
        tokens = example.tokens[steps]
        plots.heatmaps(path, panels, "test sentence", "tag", tokens, self.spec.labels, limit=1)
