"""The cells that birnn predict prints for a tagged sentence."""

from __future__ import annotations

from .spans import extract_spans
from .tokenization import Tokenizer, find_space_offsets, locate_tokens

OUTPUT_HEADERS = {  # by objective
    "words": ["input", "prediction"],
    "spans": ["input", "prediction", "spans"],
    "tags": ["input", "prediction"],
    "sentences": ["input", "prediction", "probability"],
}


def format_tags(tokenizer: Tokenizer, text: str, tokens: list[str], tags: list[str]) -> list[str]:
    """Return the cells that follow `text`, whose `tokens` have `tags`."""
    if tokenizer.objective == "words":
        return [_format_segmentation(text, tokens, tags)]
    cells = [" ".join(f"{token}/{tag}" for token, tag in zip(tokens, tags))]
    if tokenizer.objective == "spans":
        cells.append(_format_mentions(tokenizer, text, tokens, tags))
    return cells


def _format_segmentation(text: str, characters: list[str], tags: list[str]) -> str:
    """Join `characters`, with a space at each word end in `tags` and at each space in `text`."""
    word_ends = {span.end for span in extract_spans(tags)}
    word_ends.update(find_space_offsets(text))
    return "".join(
        character + " " if offset in word_ends else character
        for offset, character in enumerate(characters, 1)
    ).rstrip()


def _format_mentions(tokenizer: Tokenizer, text: str, tokens: list[str], tags: list[str]) -> str:
    """List the spans. A model trained on character offsets quotes them as `text` spells them."""
    spans = extract_spans(tags)
    if tokenizer.has_offsets:
        starts, ends = locate_tokens(text, tokens)
        mentions = [text[starts[start] : ends[end - 1]] for start, end, _ in spans]
    else:
        mentions = [tokenizer.detokenize(tokens[start:end]) for start, end, _ in spans]
    return " | ".join(
        f"{span.span_type}: {mention}".lstrip(": ") for span, mention in zip(spans, mentions)
    )
