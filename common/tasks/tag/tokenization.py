"""From raw text to tokens, and back."""

from __future__ import annotations

from itertools import accumulate
from typing import Callable, Iterable, NamedTuple, Sequence

import regex

from ...data.tokenizers import choose_tokenizer

_CHARACTER = regex.compile(r"\S")
_WORD = regex.compile(r"\w+(?:['’-]\w+)*|\S")
_WORD_PART = regex.compile(r"\w+|\S")  # a span may end inside "Ann's" or "Oslo-based"
_HANGUL = regex.compile(r"\p{Hangul}")
_LEADING_PUNCTUATION = '(["“‘'
_TRAILING_PUNCTUATION = '.,;:!?)]"”’'
_SAMPLE_TEXT_COUNT = 500


class Tokenizer(NamedTuple):
    """Splits text in NFC into tokens like those of a model's training data."""

    objective: str  # TaggerSpec.reads
    unit: str  # "character" or "word"
    max_length: int = 0  # for text classification: the length to truncate a text to
    has_offsets: bool = False  # whether the training spans were character offsets into raw text
    is_known: Callable[[str], bool] = bool  # whether a word is in the vocabulary

    @property
    def pattern(self) -> regex.Pattern[str]:
        """Matches a token, in text classification and with `has_offsets`."""
        if self.unit == "character":
            return _CHARACTER
        return _WORD_PART if self.has_offsets else _WORD

    def tokenize(self, text: str) -> list[str]:
        if self.objective == "sentences":
            return self.truncate(self.pattern.findall(text.lower()))
        if self.unit == "character":
            return list("".join(text.split()))
        if self.has_offsets:
            return [token for word in text.split() for token in self.pattern.findall(word)]
        # The training data was pre-tokenized, but raw text has punctuation attached to its words.
        return [
            token
            for word in text.split()
            for token in ([word] if self.is_known(word) else _split_punctuation(word))
        ]

    def truncate(self, tokens: list[str]) -> list[str]:
        """Remove the middle of `tokens`: the two final LSTM states depend most on the ends."""
        if len(tokens) <= self.max_length:
            return tokens
        head_length = self.max_length // 2
        return tokens[:head_length] + tokens[head_length - self.max_length :]

    def detokenize(self, tokens: Iterable[str]) -> str:
        separator = "" if self.unit == "character" else " "
        return separator.join(tokens)


def choose_unit(texts: Sequence[str], has_offsets: bool = False) -> str:
    """Return "character" if `texts` are in a script without word spacing, and otherwise "word".

    With `has_offsets`, Korean counts as one: its particles attach to the word that ends a span.
    """
    sample = texts[:: len(texts) // _SAMPLE_TEXT_COUNT + 1]
    if has_offsets and len(_HANGUL.findall("".join(sample))) > sum(map(len, sample)) / 3:
        return "character"
    return "character" if choose_tokenizer(sample, "tag") == "characters" else "word"


def locate_tokens(text: str, tokens: Iterable[str]) -> tuple[list[int], list[int]]:
    """Return the start and the exclusive end in `text` of each of its `tokens`."""
    starts, ends = [], [0]
    for token in tokens:
        starts.append(text.index(token, ends[-1]))
        ends.append(starts[-1] + len(token))
    return starts, ends[1:]


def find_space_offsets(text: str) -> tuple[int, ...]:
    """Return, for each inner run of whitespace in `text`, how many other characters precede it."""
    return tuple(accumulate(len(word) for word in text.split()))[:-1]


def _split_punctuation(word: str) -> list[str]:
    """Split each punctuation mark off the ends of `word`."""
    start = len(word) - len(word.lstrip(_LEADING_PUNCTUATION))
    end = max(start, len(word.rstrip(_TRAILING_PUNCTUATION)))
    return [token for token in (*word[:start], word[start:end], *word[end:]) if token]
