"""A language model's spec: its tokenizer and vocabulary."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np

from ...data.tokenizers import PATTERNS
from ...data.vocabulary import Vocabulary
from ...errors import UserError
from ...parsers.directories import find_split_files, select_scored_split
from ...parsers.files import read_text
from ...parsers.read_options import ReadOptions
from ...reader import TOKEN_LOSSES, create_zero_state
from ...tf1 import tf
from ..base import InputBatch, Spec, validate_layout
from . import scoring


@dataclass
class LanguageModelSpec(Spec):
    """The model.json of a language model.

    Attributes:
        tokeniser: A key of TOKENIZERS.
        vocabulary: The tokens in id order.
        encoding: The encoding of the first data file.
        warm_up: How many tokens birnn sample generates and discards before it reads the prompt.
        token_counts: The training count of each token, for the unigram baseline.
    """

    task = "language"
    inputs = ["tokens", "state"]
    outputs = ["log_probabilities", "next_state"]
    score_outputs = [TOKEN_LOSSES]

    tokeniser: str
    vocabulary: list[str]
    encoding: str | None = None
    warm_up: int = 0
    token_counts: list[int] | None = None

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "token_pattern": PATTERNS[self.tokeniser]}

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        raise UserError(
            "birnn predict does not apply to a language model. Use birnn sample or birnn score.",
            code="wrong_task",
        )

    def predict(self, session: tf.Session, values: np.ndarray) -> list[Sequence[str]]:
        """Return the top next-token probability after each token id in `values`, [time]."""
        feed = {"tokens:0": values[None], "state:0": create_zero_state(session, 1)}
        [log_probabilities] = session.run("log_probabilities:0", feed)
        return [[f"{probability:.6g}" for probability in np.exp(log_probabilities.max(axis=1))]]

    def score(
        self, session: tf.Session, path: Path, read_options: ReadOptions, scores_lines: bool = False
    ) -> None:
        """Print the perplexity of the text at `path`, after each line's if `scores_lines`."""
        validate_layout(read_options, ["text"])
        files = select_scored_split(path, find_split_files(path))
        texts = [read_text(file, read_options.encoding, self.encoding).text for file in files]
        scoring.print_scores(
            session, path, texts, self.to_vocabulary(), self.token_counts, scores_lines
        )

    def to_vocabulary(self) -> Vocabulary:
        return Vocabulary(self.vocabulary, self.tokeniser)


def require_language_model(spec: Spec, run_directory: Path) -> LanguageModelSpec:
    """Return `spec`, or raise UserError if the run in `run_directory` has another task."""
    if not isinstance(spec, LanguageModelSpec):
        raise UserError(
            f"{run_directory} is not a language model, which birnn sample and score --lines need.",
            code="wrong_task",
            path=run_directory,
        )
    return spec
