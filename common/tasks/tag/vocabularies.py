"""A tagger's vocabularies of tokens, bigrams and characters: fitting them, and looking ids up.

model.json and the exports list them, so they omit rare entries, such as a phone number.
"""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import Iterable, Sequence

import numpy as np

from ...data.vocabulary import EOS_TOKEN, UNK_TOKEN
from ...parsers.tagged_text.document import Sentence

SPECIAL_TOKENS = [EOS_TOKEN, UNK_TOKEN]  # the first also serves as padding
PAD, UNK = range(len(SPECIAL_TOKENS))
MAX_WORD_LENGTH = 12  # for the character CNN; a longer word is truncated in the middle

_MAX_VOCABULARY_SIZE = 30_000
_MAX_UNKNOWN_TOKEN_COUNT = 500
_MIN_WORDS_PER_UNKNOWN_TOKEN = 5
_WORD_CACHE_SIZE = 200_000


def get_unknown_token(word: str) -> str:
    """Return the <unk> variant for `word`, by its initial digit or capital, or else its suffix."""
    if word[0].isdigit():
        return UNK_TOKEN + "0"
    if word[0].isupper():
        return UNK_TOKEN + "A"
    if len(word) > 3:
        return UNK_TOKEN + word[-2:]
    return UNK_TOKEN


def build_vocabulary(train: Sequence[Sentence], min_count: int) -> list[str]:
    """Return the special tokens, the <unk> variants, and the most frequent tokens of `train`.

    A token must occur `min_count` times. The variants come from the tokens that occur once, which
    best resemble unseen words.
    """
    counts = Counter(token for sentence in train for token in sentence.tokens)
    variant_counts = Counter(
        get_unknown_token(token) for token, count in counts.items() if count == 1
    )
    variants = [
        variant
        for variant, count in variant_counts.most_common(_MAX_UNKNOWN_TOKEN_COUNT)
        if count >= _MIN_WORDS_PER_UNKNOWN_TOKEN
    ]
    frequent_tokens = [
        token for token, count in counts.most_common(_MAX_VOCABULARY_SIZE) if count >= min_count
    ]
    return list(dict.fromkeys([*SPECIAL_TOKENS, *variants, *frequent_tokens]))  # deduplicated


def build_alphabet(train: Sequence[Sentence]) -> list[str]:
    """Return the character vocabulary. Characters that occur once train the embedding of <unk>."""
    counts = Counter("".join(token for sentence in train for token in sentence.tokens))
    return [*SPECIAL_TOKENS, *(character for character, count in counts.most_common() if count > 1)]


def build_bigram_vocabulary(
    train_ids: Iterable[np.ndarray], vocabulary_size: int, max_size: int, min_count: int
) -> list[int]:
    """Return the sorted keys of the most frequent bigrams. Two characters may be a whole name.

    Args:
        train_ids: The token ids of each training sentence.
        vocabulary_size: The number of token ids.
        max_size: The maximum number of keys.
        min_count: The minimum count of a bigram in `train_ids`.
    """
    keys = np.concatenate([_compute_bigram_keys(ids, vocabulary_size) for ids in train_ids])
    distinct_keys, counts = np.unique(keys, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:max_size]
    return sorted(distinct_keys[order[counts[order] >= min_count]].tolist())


class TokenEncoder:
    """Maps tokens to their indices in `vocabulary`."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._ids = {token: index for index, token in enumerate(vocabulary)}

    def is_known(self, token: str) -> bool:
        return self._look_up(token) != UNK

    def encode(self, tokens: Iterable[str]) -> np.ndarray:
        """Return the ids of `tokens`, [time]. Lookup falls back to lower case, then to <unk>."""
        return np.array([self._get_id(token) for token in tokens], np.int32)

    def _get_id(self, token: str) -> int:
        token_id = self._look_up(token)
        return self._look_up(get_unknown_token(token)) if token_id == UNK else token_id

    def _look_up(self, token: str) -> int:
        return self._ids[token] if token in self._ids else self._ids.get(token.strip().lower(), UNK)


class BigramEncoder:
    """Maps token ids to bigram ids, given the `keys` of `build_bigram_vocabulary`."""

    def __init__(self, keys: Sequence[int], vocabulary_size: int) -> None:
        self._keys = np.array([*keys, -1])  # a search beyond the last key finds -1
        self._vocabulary_size = vocabulary_size

    def encode(self, token_ids: np.ndarray) -> np.ndarray:
        """Return each bigram's 1-based index in `keys`, or 0 if it is out of vocabulary."""
        keys = _compute_bigram_keys(token_ids, self._vocabulary_size)
        indices = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[indices] == keys, indices + 1, 0).astype(np.int32)


class CharacterEncoder:
    """Maps words to the indices of their characters in `alphabet`."""

    def __init__(self, alphabet: Sequence[str]) -> None:
        self._ids = {character: index for index, character in enumerate(alphabet)}
        self._encode_word_cached = lru_cache(maxsize=_WORD_CACHE_SIZE)(self._encode_word)

    def encode(self, words: Iterable[str]) -> list[list[int]]:
        """Return the character ids of `words`, [time, MAX_WORD_LENGTH]."""
        return list(map(self._encode_word_cached, words))

    def _encode_word(self, word: str) -> list[int]:
        if len(word) > MAX_WORD_LENGTH:
            word = word[: MAX_WORD_LENGTH // 2] + word[-MAX_WORD_LENGTH // 2 :]
        ids = [self._ids.get(character, UNK) for character in word]
        return ids + [PAD] * (MAX_WORD_LENGTH - len(ids))


def _compute_bigram_keys(token_ids: np.ndarray, vocabulary_size: int) -> np.ndarray:
    """Return a unique integer for each token and its predecessor, along the last axis."""
    previous_ids = np.roll(token_ids, 1, axis=-1)
    previous_ids[..., 0] = PAD
    return previous_ids * vocabulary_size + token_ids
