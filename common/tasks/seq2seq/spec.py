"""A seq2seq model's spec: the encoding of sources and targets, and batched decoding."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, Tuple

import numpy as np

from ...data.batching import pad_sequences, predict_in_batches
from ...data.tokenizers import PATTERNS, TOKENIZERS, UNK_TOKEN, choose_tokenizer
from ...data.vocabulary import EOS_TOKEN, Vocabulary
from ...errors import UserError, log_count
from ...parsers.directories import select_scored_split
from ...parsers.files import read_text
from ...parsers.names import format_list
from ...parsers.pairs import PairColumns, SideSelectors, parse_lexicon, parse_sources
from ...parsers.read_options import ReadOptions
from ...parsers.skip_log import SkipLog
from ...parsers.text import count_lines, iter_nonblank_lines
from ...tf1 import tf
from ..base import InputBatch, Spec, build_dataclass, print_baseline, validate_layout
from ..text_inputs import load_text_inputs
from . import metrics
from .reading import (
    ParsedPairs,
    References,
    find_pair_files,
    group_by_source,
    read_pairs,
    strip_stress,
)

SPECIAL_TOKENS = ["<pad>", "<go>", EOS_TOKEN, UNK_TOKEN]
PAD, GO, EOS, UNK = range(len(SPECIAL_TOKENS))
MAX_LENGTH = 200  # tokens in a source or a target
MAX_VOCABULARY_SIZE = 20_000
_TEXTS_PER_BATCH = 256
_LAYOUTS = ("text", "columns", "lexicon")
_SAMPLE_LINE_COUNT = 1_000

# Maps source ids, [batch, time], and their lengths, [batch], to the predicted ids,
# [batch, target_time], and each sequence's probability, [batch].
Decoder = Callable[[np.ndarray, np.ndarray], Tuple[np.ndarray, np.ndarray]]


@dataclass
class TextEncoder:
    """The tokenizer and vocabulary of the sources or the targets. The fields are JSON keys.

    Attributes:
        tokens: The vocabulary in id order, starting with SPECIAL_TOKENS.
        separator: The string with which a consumer of an export joins tokens.
        lower: Whether text is lower-cased first.
        tokeniser: A key of TOKENIZERS.
    """

    tokens: list[str]
    separator: str
    lower: bool
    tokeniser: str

    def __post_init__(self) -> None:
        self._vocabulary = Vocabulary(self.tokens, self.tokeniser)

    @classmethod
    def from_texts(cls, texts: Sequence[str], lower: bool, min_count: int) -> TextEncoder:
        """Choose a tokenizer for `texts`, and keep the top tokens that occur `min_count` times."""
        tokenizer = choose_tokenizer(texts, "seq2seq")
        tokenize = TOKENIZERS[tokenizer]
        counts = Counter(token for text in texts for token in tokenize(text))
        frequent_tokens = {
            token for token, count in counts.most_common(MAX_VOCABULARY_SIZE) if count >= min_count
        }
        tokens = SPECIAL_TOKENS + sorted(frequent_tokens - set(SPECIAL_TOKENS))
        return cls(tokens, " " if tokenizer == "spaces" else "", lower, tokenizer)

    def tokenize(self, text: str) -> list[str]:
        return self._vocabulary.tokenize(text.lower() if self.lower else text)

    def encode(self, texts: Sequence[str], add_eos: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the padded ids of `texts`, [batch, max_length], and their lengths, [batch]."""
        suffix = [EOS] if add_eos else []
        lookup = self._vocabulary.lookup
        sequences = [[lookup(token) for token in self.tokenize(text)] + suffix for text in texts]
        return pad_sequences(sequences, PAD)

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of one sequence of `ids`, without <pad> and <eos>."""
        return self._vocabulary.decode(token_id for token_id in ids if token_id not in (PAD, EOS))

    def mask_unknown(self, text: str) -> str:
        """Return `text` with <unk> for each out-of-vocabulary token."""
        [ids], _ = self.encode([text])
        return self.decode(ids)


@dataclass
class Translator(Spec):
    """The model.json of a seq2seq model.

    Attributes:
        source: The encoder of the sources.
        target: The encoder of the targets.
        longest_target: The maximum token count of a training target, without <eos>.
        encoding: The encoding of the first data file.
        source_place: The 0-based index of the source column in a tab-separated file.
        column_count: That file's number of columns, or 0.
        column_names: Its header's names for the source and the target. Each may be None.
        layout: The layout of the first data file: "columns", "lexicon" or "parallel".
        unit_names: What metric names call a sequence and a target token.
        modal_target: The most frequent training target, which is the baseline.
    """

    task = "seq2seq"
    inputs = ["source", "source_lengths"]
    outputs = ["predictions", "probability"]
    _strips_stress = False  # true for a model of the built-in CMUdict

    source: TextEncoder
    target: TextEncoder
    longest_target: int
    encoding: str | None = None
    source_place: int = 0
    column_count: int = 0
    column_names: list[str | None] = field(default_factory=lambda: [None, None])
    layout: str | None = None
    unit_names: list[str] | None = None
    modal_target: str | None = None

    def to_json(self) -> dict[str, Any]:
        spec_json = super().to_json()
        for encoder_json in (spec_json["source"], spec_json["target"]):
            encoder_json["token_pattern"] = PATTERNS[encoder_json["tokeniser"]]
        return spec_json

    @classmethod
    def from_json(cls, spec_json: dict[str, Any]) -> Translator:
        source = build_dataclass(TextEncoder, spec_json["source"])
        target = build_dataclass(TextEncoder, spec_json["target"])
        return build_dataclass(cls, spec_json, source=source, target=target)

    def inherit_options(self, options: Mapping[str, Any]) -> None:
        """Adopt --source and --target, unless a header named the columns."""
        self._strips_stress = not options.get("data")
        self.column_names = [
            name or options.get(side) for name, side in zip(self.column_names, ("source", "target"))
        ]

    @property
    def _columns(self) -> PairColumns:
        return PairColumns(SideSelectors(*self.column_names), self.source_place, self.column_count)

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        validate_layout(read_options, _LAYOUTS)

        def load_file(path: Path) -> InputBatch:
            text = read_text(path, read_options.encoding, self.encoding).text
            layout = read_options.layout or self._detect_layout(path, text)
            lines = parse_sources(path, text, layout, self._columns, read_options.id or ())
            return self._load_texts(lines.sources)._replace(
                id_columns=lines.id_columns,
                line_numbers=lines.line_numbers,
                line_count=count_lines(text),
            )

        return load_text_inputs(names, self._load_texts, load_file)

    def _detect_layout(self, path: Path, text: str) -> str:
        """Return the element of _LAYOUTS for `text`, the contents of a new file at `path`."""
        has_tabs = ["\t" in line.rstrip() for line in iter_nonblank_lines(text)]
        # In a parallel file, a tab may be part of a sentence.
        if sum(has_tabs) > (len(has_tabs) / 2 if self.layout == "parallel" else 0):
            return "columns"
        maps_words_to_tokens = self.source.tokeniser == "characters" != self.target.tokeniser
        if self.layout != "lexicon" and not maps_words_to_tokens:
            return "text"

        # The file is a lexicon if most lines continue, after their first word, with target tokens.
        lines = (line for line in iter_nonblank_lines(text) if not line.startswith((";;;", "# ")))
        sample = list(islice(lines, _SAMPLE_LINE_COUNT))
        entries = parse_lexicon("\n".join(sample), SkipLog(path))
        if self._strips_stress:
            entries = strip_stress(entries)
        labelled_count = sum(
            np.mean(self.target.encode([entry.target])[0] != UNK) > 0.5 for entry in entries
        )
        return "lexicon" if labelled_count > len(sample) / 2 else "text"

    def _load_texts(self, texts: list[str]) -> InputBatch:
        errors = {}
        partly_unknown_count = 0
        for index, text in enumerate(texts):
            [ids], _ = self.source.encode([text])
            if len(ids) > MAX_LENGTH:
                errors[index] = f"the input has {len(ids):,} tokens; the limit is {MAX_LENGTH}"
            elif not len(ids):
                errors[index] = "the input is empty"
            elif (ids == UNK).all():
                tokens = format_list([repr(token) for token in self.source.tokenize(text)])
                errors[index] = f"all {len(ids)} input tokens are out of vocabulary: {tokens}"
            elif UNK in ids:
                partly_unknown_count += 1
        log_count("Inputs with an out-of-vocabulary token", partly_unknown_count)
        values = [UNK_TOKEN if index in errors else text for index, text in enumerate(texts)]
        return InputBatch(texts, values, errors)

    def translate(self, decoder: Decoder, texts: Sequence[str]) -> list[tuple[str, float]]:
        """Return the text that `decoder` predicts for each of `texts`, and its probability."""

        def translate_batch(batch: list[str]) -> Iterable[tuple[str, float]]:
            predicted_ids, probabilities = decoder(*self.source.encode(batch))
            return zip(map(self.target.decode, predicted_ids), probabilities)

        return predict_in_batches(translate_batch, texts, max_batch_size=_TEXTS_PER_BATCH)

    def predict(self, session: tf.Session, values: Sequence[str]) -> list[Sequence[str]]:
        """Return the predicted text and its probability for each source text in `values`."""
        return format_translations(self.translate(self._create_decoder(session), values))

    def _create_decoder(self, session: tf.Session) -> Decoder:
        return session.make_callable(
            fetches=[f"{name}:0" for name in self.outputs],
            feed_list=[f"{name}:0" for name in self.inputs],
        )

    def get_output_header(self) -> list[str]:
        return ["input", "prediction", "probability"]

    def score(self, session: tf.Session, path: Path, read_options: ReadOptions) -> None:
        references = self._read_references(path, read_options)
        sequence_name, token_name = self.unit_names or metrics.infer_unit_names(
            list(references), self.target.tokeniser
        )
        decoder = self._create_decoder(session)
        sequence_error, token_error = self.compute_error_rates(decoder, references)
        print(f"{sequence_name}s: {len(references)}")
        print(f"{sequence_name} error: {sequence_error:.2%}")
        print(f"{token_name} error: {token_error:.2%}")

        baseline_name, modal_target = metrics.BASELINE_NAME, self.modal_target
        if modal_target is None:
            baseline_name = "the file's commonest target"
            modal_target = metrics.find_modal_target(chain.from_iterable(references.values()))
        baseline = self.compute_baseline_error(modal_target, references)
        metric_name = f"{token_name} error"
        print_baseline(metric_name, baseline_name, f"{baseline:.2%}", token_error < baseline)

    def _read_references(self, path: Path, read_options: ReadOptions) -> References:
        """Read the pairs of the scored split at `path`."""
        validate_layout(read_options, _LAYOUTS)

        def detect_labelled_layout(file: Path, text: str) -> str:
            layout = read_options.layout or self._detect_layout(file, text)
            if layout == "text":
                raise UserError(
                    f"{file} has no targets. Each line must be a source, a tab and a target. For "
                    "parallel files, pass their directory.",
                    code="unknown_layout",
                    path=file,
                )
            return layout

        columns, encodings = self._columns, (read_options.encoding, self.encoding)
        contents = [
            read_pairs(files, columns.names, *encodings, columns, detect_labelled_layout)
            for files in select_scored_split(path, find_pair_files(path, columns.names))
        ]
        if self._strips_stress:
            contents = [content._replace(pairs=strip_stress(content.pairs)) for content in contents]
        self.validate_lengths(contents)
        references = group_by_source(contents)
        if not references:
            raise UserError(f"{path} contains no pairs.", code="too_few_examples", path=path)
        return references

    def validate_lengths(self, contents: Iterable[ParsedPairs]) -> None:
        """Raise UserError at the first source or target in `contents` that exceeds MAX_LENGTH."""
        for content in contents:
            for *texts, line in content.pairs:
                for path, encoder, text in zip(content.files, (self.source, self.target), texts):
                    length = len(encoder.tokenize(text))
                    if length > MAX_LENGTH:
                        raise UserError(
                            f"{path}, line {line}: a text has {length:,} tokens; the limit is "
                            f"{MAX_LENGTH}. Shorten or remove it.",
                            code="size_limit_exceeded",
                            path=path,
                            line=line,
                        )

    def compute_error_rates(self, decoder: Decoder, references: References) -> tuple[float, float]:
        """Return the sequence and token error rates of `decoder` on `references`."""
        predictions = [text for text, _ in self.translate(decoder, list(references))]
        return metrics.compute_error_rates(predictions, references, self.target.tokenize)

    def compute_baseline_error(self, target: str, references: References) -> float:
        """Return the token error rate on `references` of always predicting `target`."""
        predictions = [target] * len(references)
        return metrics.compute_error_rates(predictions, references, self.target.tokenize)[1]


def format_translations(translations: Sequence[tuple[str, float]]) -> list[Sequence[str]]:
    """Return the result of `Translator.translate` as two columns: text, and probability."""
    return [
        [text for text, _ in translations],
        [f"{probability:.4f}" for _, probability in translations],
    ]
