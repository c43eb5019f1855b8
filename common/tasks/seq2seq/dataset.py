"""A seq2seq model's splits: training batches, error rates and examples."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Callable, Iterable

import numpy as np

from ... import plots
from ...data.batching import BatchesByLength
from ..base import REFERENCE_EXAMPLE_COUNT, Dataset, print_baseline
from . import metrics
from .reading import References
from .spec import Decoder, Translator, format_translations

_EXAMPLE_COUNT = 5
_PLOTTED_SOURCE_LENGTH = 10
_MAX_LOGITS_PER_UPDATE = 25_000_000  # training allocates about four arrays of this size
_LOGITS_PER_QUICK_EPOCH = 200_000_000
_LSTM_COST_IN_LOGITS = 1_000  # per token, the LSTMs take as long as this many logits


@dataclass
class Pairs(Dataset):
    """The splits of a seq2seq dataset, as text.

    Attributes:
        train: The (source, target) pairs.
        valid: The validation sources, with their targets.
        test: The test sources, with their targets.
        spec: The encoders of both sides.
        whole: What metric names call a sequence: "word" or "sentence".
        token: What they call a target token: "phoneme", "word" or "character".
    """

    train: list[tuple[str, str]]
    valid: References
    test: References
    spec: Translator
    whole: str
    token: str

    def get_arrays(self) -> Iterable[np.ndarray]:
        text = repr((self.train, self.valid, self.test))
        return [np.frombuffer(text.encode(), np.uint8)]

    def _compute_source_lengths(self) -> np.ndarray:
        return np.array([len(self.spec.source.tokenize(source)) for source, _ in self.train])

    def _compute_target_lengths(self) -> np.ndarray:
        """Return the token count of each training target, including <eos>."""
        return np.array([len(self.spec.target.tokenize(target)) + 1 for _, target in self.train])

    def batches(
        self, batch_size: int, max_tokens: int, seed: int, sort_targets: bool = False
    ) -> BatchesByLength:
        """Return the stream of training batches, each with sources of similar length.

        Args:
            batch_size: The maximum number of pairs in a batch.
            max_tokens: The approximate limit on a batch's source tokens, and on its target tokens.
                A large target vocabulary lowers it. 0 means no limit.
            seed: The seed of each epoch's shuffle.
            sort_targets: Whether a batch's targets must have similar lengths too.
        """
        max_tokens = min(max_tokens, _MAX_LOGITS_PER_UPDATE // len(self.spec.target.tokens))
        lengths, target_lengths = self._compute_source_lengths(), self._compute_target_lengths()
        pair_lengths = np.maximum(lengths, target_lengths)
        if max_tokens and batch_size * pair_lengths.max() > max_tokens:
            lengths = pair_lengths
        second_lengths = target_lengths if sort_targets else None
        return BatchesByLength(lengths, batch_size, seed, max_tokens, second_lengths)

    def quick_updates(self, batches: BatchesByLength) -> int:
        """Estimate how many updates on `batches` take a few seconds."""
        tokens_per_update = self._compute_target_lengths().sum() / batches.per_pass
        cost_per_token = len(self.spec.target.tokens) + _LSTM_COST_IN_LOGITS
        return int(_LOGITS_PER_QUICK_EPOCH / tokens_per_update / cost_per_token) + 1

    def batch(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Encode the training pairs at the indices `rows`.

        Returns:
            The padded source ids, [batch, source_time]; their lengths, [batch]; the padded target
            ids, which end in <eos>, [batch, target_time]; and their lengths, [batch].
        """
        pairs = [self.train[row] for row in rows]
        sources = self.spec.source.encode([source for source, _ in pairs])
        targets = self.spec.target.encode([target for _, target in pairs], add_eos=True)
        return (*sources, *targets)

    def get_reference_inputs(self) -> list[str]:
        return list(self.test)[:REFERENCE_EXAMPLE_COUNT]

    def record_predictions(self, decoder: Decoder) -> None:
        """Store `decoder`'s output for a few test sources, which birnn predict must reproduce."""
        translations = self.spec.translate(decoder, self.get_reference_inputs())
        self.reference_predictions = format_translations(translations)

    def error_rates(self, decoder: Decoder, references: References) -> tuple[float, float]:
        """Return the sequence and token error rates of `decoder` on `references`."""
        return self.spec.compute_error_rates(decoder, references)

    def _tokenize_target(self, target: str) -> list[str]:
        return metrics.tokenize_for_comparison(target, self.spec.target.tokenize)

    def print_examples(self, decoder: Decoder, file: IO[str] | None = None) -> None:
        """Print `decoder`'s predictions for a few test sources to `file`, with any correction."""
        sources = list(self.test)[:_EXAMPLE_COUNT]
        for source, (prediction, _) in zip(sources, self.spec.translate(decoder, sources)):
            targets = self.test[source]
            is_correct = self._tokenize_target(prediction) in map(self._tokenize_target, targets)
            correction = "" if is_correct else f" (right: {targets[0]})"
            print(f"example: {source} -> {prediction}{correction}", file=file)

    def draw_attention(
        self, path: Path, decoder: Decoder, attention: Callable[..., np.ndarray]
    ) -> None:
        """Plot the attention weights of the prediction for one test source.

        Args:
            path: The image file to write.
            decoder: Makes the prediction.
            attention: Maps source ids, their lengths and target ids to weights,
                [batch, target_time, source_time].
        """
        tokenize = self.spec.source.tokenize
        source = min(self.test, key=lambda text: abs(len(tokenize(text)) - _PLOTTED_SOURCE_LENGTH))
        source_ids, lengths = self.spec.source.encode([source])
        predicted_ids, _ = decoder(source_ids, lengths)
        [weights] = attention(source_ids, lengths, predicted_ids)
        predicted_tokens = [self.spec.target.tokens[token_id] for token_id in predicted_ids[0]]
        panels = {"attention weights": weights}
        plots.heatmaps(
            path, panels, "source", "prediction", tokenize(source), predicted_tokens, limit=1
        )

    def print_baseline(self, token_error: float) -> None:
        """Print the most frequent target's test error, and compare the model's `token_error`."""
        modal_target = self.spec.target.mask_unknown(
            metrics.find_modal_target(target for _, target in self.train)
        )
        baseline = self.spec.compute_baseline_error(modal_target, self.test)
        metric_name = f"test {self.token} error"
        is_beaten = token_error < baseline
        print_baseline(metric_name, metrics.BASELINE_NAME, f"{baseline:.2%}", is_beaten)
