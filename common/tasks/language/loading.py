"""Loading Penn Treebank or the user's files as a tokenized corpus with a vocabulary."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from ...data.splits import create_missing_splits, hash_rows, warn_on_overlap
from ...data.tokenizers import TOKENIZERS, UNK_TOKEN, choose_tokenizer, iter_lines
from ...data.vocabulary import EOS_TOKEN, MIN_TOKEN_COUNT, Vocabulary
from ...datasets.download import fetch_dataset
from ...datasets.registry import PTB
from ...errors import UserError, log_info
from ...options import TextOptions
from ...parsers.cells import is_number
from ...parsers.directories import find_split_files
from ...parsers.files import read_text, validate_path_exists
from ...parsers.text import iter_nonblank_lines
from .dataset import Corpus
from .spec import LanguageModelSpec

_HELD_OUT_FRACTIONS = {"test": 0.05, "valid": 0.05}
_WARM_UP_TOKENS = 50
_MAX_SHORT_LINE_TOKENS = 8  # a duplicate of a longer line is rarely a coincidence


class _CorpusReader:
    """Tokenizes files into provisional ids, before the vocabulary can be chosen.

    Attributes:
        provisional_ids: The id of each token, in order of first occurrence.
        encoding: The encoding of the first file.
        tokenizer: That of the resumed run, or else the one chosen for the first non-empty file.
    """

    def __init__(self, options: TextOptions, tokenizer: str) -> None:
        self._options = options
        self.provisional_ids: dict[str, int] = defaultdict(lambda: len(self.provisional_ids))
        self.encoding = ""
        self.tokenizer = tokenizer

    def read_files(self, files: list[Path]) -> np.ndarray:
        """Return the concatenated provisional ids of `files`, with <eos> after every line."""
        ids = array("i")  # uses far less memory than a list
        for file in files:
            text, encoding = read_text(file, self._options.encoding)
            self.encoding = self.encoding or encoding
            if not text or text.isspace():
                continue
            if not self.tokenizer:
                if not self._options.unit:
                    _validate_not_numeric(file, text)
                self.tokenizer = choose_tokenizer([text], "language", self._options.unit)
                if self.tokenizer == "verbatim" and not self._options.data:
                    self.tokenizer = "characters"  # Penn Treebank pads each line with spaces
            for line in iter_lines(text, self.tokenizer):
                tokens = [*TOKENIZERS[self.tokenizer](line), EOS_TOKEN]
                ids.extend([self.provisional_ids[token] for token in tokens])
        if not ids:
            raise UserError(f"{files[0]} contains no text.", code="empty_file", path=files[0])
        return np.frombuffer(ids, np.int32)


def load(options: TextOptions) -> Corpus:
    """Load the text in `options.data`, or Penn Treebank, with the training split's vocabulary."""
    path = validate_path_exists(options.data) if options.data else fetch_dataset(PTB)
    files_by_split = find_split_files(path)
    resumed_spec = options.load_resumed_spec() or {}
    reader = _CorpusReader(options, resumed_spec.get("tokeniser", ""))
    splits = {name: reader.read_files(files) for name, files in files_by_split.items()}
    splits = create_missing_splits(splits, _HELD_OUT_FRACTIONS, _hold_out_suffix)

    min_count = MIN_TOKEN_COUNT if options.data else 1  # Penn Treebank's vocabulary is fixed
    tokens = resumed_spec.get("vocabulary") or _select_vocabulary(
        reader.provisional_ids, splits["train"], options.vocab_size, min_count
    )
    vocabulary = Vocabulary(tokens, reader.tokenizer)
    final_ids = np.array([vocabulary.lookup(token) for token in reader.provisional_ids], np.int32)
    train, valid, test = (final_ids[splits[name]] for name in ("train", "valid", "test"))
    if options.data:
        log_info(
            f"Read {len(train):,} training, {len(valid):,} validation and {len(test):,} test "
            f"tokens, with the {reader.tokenizer} tokenizer. The vocabulary size is "
            f"{len(vocabulary):,}; {np.mean(test == vocabulary.unk_id):.1%} of the test tokens are "
            f"{UNK_TOKEN}."
        )
        eos_id = reader.provisional_ids[EOS_TOKEN]
        train_hashes = _hash_long_lines(splits["train"], eos_id)
        warn_on_overlap(train_hashes, _hash_long_lines(splits["test"], eos_id), "lines")
    if options.max_words:
        train = train[: options.max_words]
        evaluation_size = options.max_words // 10 + 1
        valid, test = valid[:evaluation_size], test[:evaluation_size]
    token_counts = np.bincount(train, minlength=len(tokens)).tolist()
    spec = LanguageModelSpec(
        "text", reader.tokenizer, tokens, reader.encoding, _WARM_UP_TOKENS, token_counts
    )
    return Corpus(train, valid, test, vocabulary, spec)


def _validate_not_numeric(file: Path, text: str) -> None:
    sample = "\n".join(islice(iter_nonblank_lines(text), 20_000))[:20_000]
    cells = [cell for cell in re.split(r"[\s,;]+", sample) if cell]
    if sum(is_number(cell) for cell in cells) > 0.7 * len(cells):
        raise UserError(
            f"{file} contains mostly numbers. Use tutorial 07 or 08 for a table, and 12 for a time "
            "series. To read it as text, pass --unit char.",
            code="numeric_text",
            path=file,
            option="--unit",
        )


def _hold_out_suffix(ids: np.ndarray, fraction: float) -> tuple[np.ndarray, np.ndarray]:
    size = max(1, int(len(ids) * fraction))
    return ids[:-size], ids[-size:]


def _select_vocabulary(
    provisional_ids: dict[str, int], train_ids: np.ndarray, max_size: int, min_count: int
) -> list[str]:
    """Return the most frequent tokens first, as in TensorFlow's PTB tutorial."""
    special_tokens = (EOS_TOKEN, UNK_TOKEN)
    for token in special_tokens:
        provisional_ids.setdefault(token, len(provisional_ids))
    counts_by_id = np.bincount(train_ids, minlength=len(provisional_ids)).tolist()
    counts = dict(zip(provisional_ids, counts_by_id))
    ranked_tokens = sorted(counts, key=lambda token: (-counts[token], token))
    frequent_tokens = [
        token
        for token in ranked_tokens
        if token not in special_tokens and counts[token] >= min_count
    ][: max(max_size - len(special_tokens), 0)]
    if not frequent_tokens:
        raise UserError(
            "no token occurs twice in the training text. Use more text, or pass --unit char.",
            code="empty_vocabulary",
            option="--unit",
        )
    selected_tokens = {*special_tokens, *frequent_tokens}
    return [token for token in ranked_tokens if token in selected_tokens]


def _hash_long_lines(ids: np.ndarray, eos_id: int) -> np.ndarray:
    lines = np.split(ids, np.flatnonzero(ids == eos_id) + 1)
    return hash_rows(line for line in lines if len(line) > _MAX_SHORT_LINE_TOKENS)
