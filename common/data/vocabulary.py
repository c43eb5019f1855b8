"""Conversion between text and token ids."""

from __future__ import annotations

from typing import Iterable, Sequence

import regex

from .tokenizers import TOKENIZERS, UNK_TOKEN

EOS_TOKEN = "<eos>"
# A rarer token of a user's data becomes <unk>: it may be private, and the model must learn <unk>.
MIN_TOKEN_COUNT = 2
_BOUNDARY = "\0"  # marks token boundaries while decoding; the parsers reject text that contains it


def _normalize_token(token: str) -> str:
    return token.strip().lower()


class Vocabulary:
    """A tokenizer, and the ids of its known tokens.

    Args:
        tokens: The tokens in id order, including EOS_TOKEN and UNK_TOKEN.
        tokenizer: A key of TOKENIZERS.
    """

    def __init__(self, tokens: list[str], tokenizer: str) -> None:
        self.tokens = tokens
        self.tokenizer = tokenizer
        self.tokenize = TOKENIZERS[tokenizer]
        self.ignored_padding = "" if tokenizer == "verbatim" else " "  # at either end of a line
        self._ids = {token: token_id for token_id, token in enumerate(tokens)}
        self.eos_id = self._ids[EOS_TOKEN]
        self.unk_id = self._ids[UNK_TOKEN]
        self._normalized_ids = self._ids
        if tokenizer == "prose":  # reversed, so that the first variant of a token takes precedence
            self._normalized_ids = {
                _normalize_token(token): self._ids[token] for token in reversed(tokens)
            }

    def __len__(self) -> int:
        return len(self.tokens)

    def lookup(self, token: str) -> int:
        """Return the id of `token`, else of a variant in case or spacing, else `unk_id`."""
        token_id = self._ids.get(token)
        if token_id is None:
            return self._normalized_ids.get(_normalize_token(token), self.unk_id)
        return token_id

    def encode(self, line: str) -> list[int]:
        """Return the token ids of `line`, without a final <eos>."""
        return [self.lookup(token) for token in self.tokenize(line)]

    def count_unknown(self, text: str, ids: Sequence[int]) -> int:
        """Count the out-of-vocabulary tokens in `ids`, except each literal <unk> in its `text`."""
        literal_count = text.count(UNK_TOKEN) if self.tokenizer == "spaces" else 0
        return ids.count(self.unk_id) - literal_count

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of `ids`, with a newline for each <eos>."""
        text = _BOUNDARY.join(self.tokens[token_id] for token_id in ids).replace(EOS_TOKEN, "\n")
        if self.tokenizer == "prose":
            between_words = rf"(?<=\w|{UNK_TOKEN}){_BOUNDARY}(?=\w|{UNK_TOKEN})"
            between_spaces = f" {_BOUNDARY} "  # two punctuation tokens that include the same space
            text = regex.sub(f"{between_words}|{between_spaces}", " ", text)
        separator = " " if self.tokenizer in ("spaces", "words") else ""
        lines = text.replace(_BOUNDARY, separator).split("\n")
        return "\n".join(line.strip(self.ignored_padding) for line in lines)
