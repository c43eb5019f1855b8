"""A language model's splits, and its unigram baseline."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

import numpy as np

from ...data.vocabulary import Vocabulary
from ...errors import UserError
from ...reader import create_zero_state
from ...tf1 import tf
from ..base import REFERENCE_EXAMPLE_COUNT, Dataset
from ..causality import require_no_look_ahead
from .scoring import print_unigram_baseline, smooth_counts
from .spec import LanguageModelSpec


@dataclass
class Corpus(Dataset):
    """The int32 token ids of each split, [tokens], with <eos> after every line."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    vocabulary: Vocabulary
    spec: LanguageModelSpec

    reference_predictions = ()  # no columns to compare: the scripts evaluate the inference graph

    def get_reference_inputs(self) -> np.ndarray:
        return self.test[:REFERENCE_EXAMPLE_COUNT]

    def check_model(self, session: tf.Session) -> None:
        op_names = {op.name for op in session.graph.get_operations()}
        if "log_probabilities" not in op_names:
            return
        tokens = np.resize(self.train[:REFERENCE_EXAMPLE_COUNT], [1, REFERENCE_EXAMPLE_COUNT])
        perturbed_tokens = tokens.copy()
        perturbed_tokens[0, -1] = (tokens[0, -1] + 1) % len(self.vocabulary)
        feed = {"tokens:0": tokens}
        if "state" in op_names:
            feed["state:0"] = create_zero_state(session, 1)
        require_no_look_ahead(session, "log_probabilities:0", feed, {"tokens:0": perturbed_tokens})
        if "state" not in op_names:
            raise UserError(
                "the inference graph has no state input: build_network() must run its cells "
                "through its `unroll` argument.",
                code="missing_state",
            )

    def get_arrays(self) -> Iterable[np.ndarray]:
        return self.train, self.valid, self.test

    @property
    def start(self) -> int:
        """The id of the token that precedes a text, so that its first token can be scored."""
        return self.vocabulary.eos_id

    def frequencies(self) -> np.ndarray:
        """Return the training split's additively smoothed unigram distribution, [vocabulary]."""
        return smooth_counts(np.bincount(self.train, minlength=len(self.vocabulary)))

    def print_baseline(self, metric_name: str, token_ids: np.ndarray, perplexity: float) -> None:
        """Print the unigram perplexity of `token_ids`, and compare the model's `perplexity`."""
        print_unigram_baseline(metric_name, self.frequencies()[token_ids], perplexity)
