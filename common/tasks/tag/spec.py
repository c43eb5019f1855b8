"""A tagger's model.json, and how it runs the model: sentences in, labels out."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

import numpy as np

from ...data.batching import pad_sequences, predict_in_batches
from ...data.vocabulary import MIN_TOKEN_COUNT
from ...parsers.read_options import ReadOptions
from ...parsers.tagged_text.document import Sentence
from ...tf1 import tf
from ..base import InputBatch, Spec, build_dataclass
from ..classes import format_top_classes
from . import scoring, vocabularies
from .formatting import OUTPUT_HEADERS, format_tags
from .inputs import load_inputs
from .metrics import Dictionary
from .run_files import TrainingFormat
from .schemes import infer_allowed_transitions
from .tokenization import Tokenizer
from .vocabularies import PAD

_SENTENCES_PER_CHUNK = 2_000
_MAX_TOKENS_PER_BATCH = 10_000
_MAX_VITERBI_SCORES = 10_000_000  # each Viterbi step computes [batch, tags, tags] scores

# Maps the arrays of `spec.inputs` to `spec.outputs[0]`: label probabilities, or a CRF's tag ids.
ModelFunction = Callable[..., np.ndarray]


@dataclass
class TaggerSpec(Spec):
    """The spec of the plain Bi-LSTM (--no-crf), whose only inputs are token ids and lengths.

    `reads` is the objective:
        "words": word segmentation, as a BMES tag for each character.
        "spans": span labeling, such as named entity recognition.
        "tags": an independent tag for each token, such as its part of speech.
        "sentences": text classification.
    """

    task = "tag"
    inputs = ["tokens", "lengths"]
    outputs = ["probabilities"]

    unit: str  # of a token: "character" or "word"
    vocabulary: list[str]
    labels: list[str]
    longest: int = 0  # for text classification: --max-length, the length to truncate a text to
    has_offsets: bool = False  # whether the training spans were character offsets into raw text
    # How the training files were read. All are None for the built-in dataset.
    text_column: str | None = None
    target_column: str | None = None
    encoding: str | None = None
    layout: str | None = None
    sheet: str | None = None
    missing: list[str] | None = None
    # The baselines of birnn score. The dictionary omits rare spans; a classifier has none.
    majority_label: str | None = None
    dictionary: Dictionary | None = None

    def __post_init__(self) -> None:
        self._token_encoder = vocabularies.TokenEncoder(self.vocabulary)
        self.tokenizer = Tokenizer(
            self.reads, self.unit, self.longest, self.has_offsets, self._token_encoder.is_known
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> TaggerSpec:
        return build_dataclass(TunedTaggerSpec if "pairs" in stored else TaggerSpec, stored)

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "token_pattern": self.tokenizer.pattern.pattern}

    def encode_tokens(self, tokens: Iterable[str]) -> np.ndarray:
        """Return the ids of `tokens`, [time]."""
        return self._token_encoder.encode(tokens)

    def build_extra_inputs(
        self, sentences: Sequence[Sentence], token_ids: np.ndarray
    ) -> list[np.ndarray]:
        """Return the arrays of `inputs[2:]` for `sentences`, whose ids are [batch, time]."""
        return []

    def run_model(
        self, model: ModelFunction, sentences: Sequence[Sentence]
    ) -> Iterator[np.ndarray]:
        """Yield the output of `model` for each of `sentences`, without padding.

        Its shape is [time, labels] for probabilities, [time] for a CRF's tag ids, and [1, labels]
        for text classification.
        """
        has_crf = self.outputs == ["tags"]
        for start in range(0, len(sentences), _SENTENCES_PER_CHUNK):
            yield from predict_in_batches(
                partial(self._run_batch, model),
                sentences[start : start + _SENTENCES_PER_CHUNK],
                get_length=lambda sentence: len(sentence.tokens),
                max_batch_size=_MAX_VITERBI_SCORES // len(self.labels) ** 2 if has_crf else 0,
                max_tokens=_MAX_TOKENS_PER_BATCH,
            )

    def predict_labels(
        self, model: ModelFunction, sentences: Sequence[Sentence]
    ) -> list[list[str]]:
        """Return the most probable tags of each of `sentences`, or a list of its one class."""
        predictions = []
        for output in self.run_model(model, sentences):
            label_ids = output if self.outputs == ["tags"] else output.argmax(axis=1)
            predictions.append([self.labels[index] for index in label_ids.tolist()])
        return predictions

    def predict_cells(
        self, model: ModelFunction, values: Sequence[tuple[str, Sentence]]
    ) -> list[Sequence[str]]:
        """Return the columns that birnn predict prints for `values`: texts and their sentences."""
        sentences = [sentence for _, sentence in values]
        if self.reads == "sentences":  # one by one, because [texts, classes] may not fit in memory
            rows = [
                [cell for [cell] in format_top_classes(probabilities, self.labels)]
                for probabilities in self.run_model(model, sentences)
            ]
        else:
            rows = [
                format_tags(self.tokenizer, text, sentence.tokens, tags)
                for (text, sentence), tags in zip(values, self.predict_labels(model, sentences))
            ]
        return list(zip(*rows))

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        return load_inputs(names, read_options, self._get_training_format(), self.tokenizer)

    def predict(
        self, session: tf.Session, values: Sequence[tuple[str, Sentence]]
    ) -> list[Sequence[str]]:
        return self.predict_cells(self._make_model_function(session), values)

    def get_output_header(self) -> list[str]:
        return OUTPUT_HEADERS[self.reads]

    def score(self, session: tf.Session, path: Path, read_options: ReadOptions) -> None:
        run = self._get_training_format()
        sentences = scoring.load_scored_sentences(path, read_options, run, self.tokenizer)
        predictions = self.predict_labels(self._make_model_function(session), sentences)
        scoring.print_scores(
            path, run, self.dictionary, self.majority_label, sentences, predictions
        )

    def _get_training_format(self) -> TrainingFormat:
        return TrainingFormat(*(getattr(self, name) for name in TrainingFormat._fields))

    def _make_model_function(self, session: tf.Session) -> ModelFunction:
        return session.make_callable(f"{self.outputs[0]}:0", [f"{name}:0" for name in self.inputs])

    def _run_batch(self, model: ModelFunction, sentences: list[Sentence]) -> list[np.ndarray]:
        rows = [self.encode_tokens(sentence.tokens) for sentence in sentences]
        token_ids, lengths = pad_sequences(rows, PAD)
        outputs = model(token_ids, lengths, *self.build_extra_inputs(sentences, token_ids))
        if self.reads == "sentences":
            return list(outputs[:, None])
        return [output[:length] for output, length in zip(outputs, lengths)]


@dataclass
class TunedTaggerSpec(TaggerSpec):
    """The spec of the default model, which adds bigrams, a character CNN and a CRF."""

    pairs: list[int] = field(default_factory=list)  # the bigram vocabulary, as sorted keys
    # The character vocabulary. It is empty without a character CNN.
    alphabet: list[str] = field(default_factory=list)
    # The result of `infer_allowed_transitions`. It is empty without a CRF.
    allowed: list[list[bool]] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        base: TaggerSpec,
        train: Sequence[Sentence],
        max_bigrams: int,
        min_count: int = MIN_TOKEN_COUNT,
    ) -> TunedTaggerSpec:
        """Extend `base` with the bigrams, the characters and the tag scheme of `train`."""
        train_ids = (base.encode_tokens(sentence.tokens) for sentence in train)
        pairs = vocabularies.build_bigram_vocabulary(
            train_ids, len(base.vocabulary), max_bigrams, min_count
        )
        has_character_cnn = base.unit == "word" and base.reads != "sentences"
        has_crf = base.reads in ("words", "spans")
        return cls(
            **asdict(base),
            pairs=pairs,
            alphabet=vocabularies.build_alphabet(train) if has_character_cnn else [],
            allowed=infer_allowed_transitions(base.labels, train) if has_crf else [],
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._bigram_encoder = vocabularies.BigramEncoder(self.pairs, len(self.vocabulary))
        self._character_encoder = vocabularies.CharacterEncoder(self.alphabet)

    @property
    def inputs(self) -> list[str]:  # type: ignore[override]
        letters = ["letters"] if self.alphabet else []
        spaces = ["spaces"] if self.reads == "words" else []
        return ["tokens", "lengths", "pairs", *letters, *spaces]

    @property
    def outputs(self) -> list[str]:  # type: ignore[override]
        return ["tags"] if self.allowed else ["probabilities"]

    def build_extra_inputs(
        self, sentences: Sequence[Sentence], token_ids: np.ndarray
    ) -> list[np.ndarray]:
        """Return those of these int32 arrays that `inputs` names.

        pairs: bigram ids, [batch, time].
        letters: character ids, [batch, time, MAX_WORD_LENGTH].
        spaces: 1 at a character that follows a space in the input, [batch, time].
        """
        arrays = [self._bigram_encoder.encode(token_ids)]
        if "letters" in self.inputs:
            rows = [self._character_encoder.encode(sentence.tokens) for sentence in sentences]
            arrays.append(pad_sequences(rows, PAD)[0])
        if "spaces" in self.inputs:
            spaces = np.zeros_like(token_ids)
            for row, sentence in zip(spaces, sentences):
                row[list(sentence.space_offsets)] = 1
            arrays.append(spaces)
        return arrays
