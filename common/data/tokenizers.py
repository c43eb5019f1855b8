"""Tokenizers for a line of text, and the heuristics that choose one for a dataset."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import Callable, Iterator, Sequence

import regex

from ..parsers.text import iter_nonblank_lines, iter_numbered_lines

UNK_TOKEN = "<unk>"
PATTERNS = {
    "spaces": r"\S+",  # for pre-tokenized text, such as Penn Treebank
    "characters": r".",  # after each run of whitespace has become one space
    "verbatim": r".",  # characters, with indentation and blank lines
    # Case-sensitive words. A punctuation token includes its adjacent spaces, so it is lossless.
    "prose": r"\w+(?:['’-]\w+)*| ?[^\w ] ?",
    # Lower-cased words. It is never chosen for new data, but stored models name it.
    "words": r"[\p{L}\p{N}_]+(?:['-][\p{L}\p{N}_]+)*|\S",
}
_PROSE_TOKEN = regex.compile(PATTERNS["prose"])
_WORD_TOKEN = regex.compile(PATTERNS["words"])
_UNSPACED_LETTER = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"  # Thai, kana, Chinese
_TRAILING_PUNCTUATION = re.compile(r"\w[.,!?;](\s|$)")


def _tokenize_characters(line: str) -> list[str]:
    return list(" ".join(line.split()))


def _tokenize_prose(line: str) -> list[str]:
    # The surrounding spaces make a punctuation token the same at a line's end as inside it.
    return _PROSE_TOKEN.findall(" ".join(["", *line.split(), ""]))


def _tokenize_words(line: str) -> list[str]:
    return _WORD_TOKEN.findall(line.lower().replace("’", "'"))


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {
    "spaces": str.split,
    "characters": _tokenize_characters,
    "verbatim": list,
    "prose": _tokenize_prose,
    "words": _tokenize_words,
}


def iter_lines(text: str, tokenizer: str) -> Iterator[str]:
    """Yield the lines of `text` that `tokenizer`, a key of TOKENIZERS, reads."""
    if tokenizer == "verbatim":
        return (line for _, line in iter_numbered_lines(text))
    return iter_nonblank_lines(text)


def is_unsegmented(text: str) -> bool:
    """Return whether `text` is in a script without word spacing, and has not been segmented.

    Segmented Chinese has a space after about every second character.
    """
    letter_count = len(regex.findall(_UNSPACED_LETTER, text))
    space_count = len(regex.findall(f"{_UNSPACED_LETTER} (?={_UNSPACED_LETTER})", text))
    return letter_count > len(text) / 5 and space_count <= letter_count / 5


def choose_tokenizer(texts: Sequence[str], task: str, unit: str | None = None) -> str:
    """Return the key in TOKENIZERS that suits `texts`: "characters", "spaces" or "prose".

    Args:
        texts: Whole documents for "language", and one string per example for the other tasks.
        task: The task that reads `texts`. Each has its own condition for character tokens:
            "language": the text is unsegmented, or is a list of distinct words.
            "seq2seq": at least half of the examples contain no space.
            "tag": the script has no word spacing, even if the text has been segmented.
        unit: "char" or "word", from --unit. It overrides that condition for "language", and
            "char" selects "verbatim".
    """
    if task == "language":
        return _choose_for_document("\n".join(texts), unit)
    if task == "seq2seq":
        return _choose_for_short_texts(texts)
    if task == "tag":
        return "characters" if is_unsegmented("".join("".join(texts).split())) else "prose"
    raise ValueError(f"task must be 'language', 'seq2seq' or 'tag', not {task!r}")


def _choose_for_document(text: str, unit: str | None) -> str:
    if unit == "char":
        return "verbatim"
    sample = "\n".join(islice(iter_nonblank_lines(text), 20_000))[:500_000]
    if not unit and is_unsegmented(sample):
        return "characters"
    if UNK_TOKEN in text:  # the text is pre-tokenized
        return "spaces"
    if not unit and _is_word_list(sample):
        return "characters"
    return "prose"


def _is_word_list(text: str) -> bool:
    """Return whether most words of `text` occur only once, as in a list of names."""
    counts = Counter(re.findall(r"\S+", text.lower()))
    singleton_count = sum(count == 1 for count in counts.values())
    return singleton_count > 0.7 * sum(counts.values())


def _choose_for_short_texts(texts: Sequence[str]) -> str:
    sample = texts[:: len(texts) // 5000 + 1]
    multiword_count = sum(" " in text for text in sample)
    if multiword_count <= len(sample) / 2:
        return "characters"
    punctuated_count = sum(bool(_TRAILING_PUNCTUATION.search(text)) for text in sample)
    return "prose" if punctuated_count > len(sample) / 50 else "spaces"
