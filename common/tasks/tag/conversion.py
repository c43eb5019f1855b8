"""From a parser's examples to the sentences that a model is trained and scored on."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import Iterable, Iterator, TypeVar

from ...errors import UserError, log_count
from ...parsers.tagged_text.document import AnnotatedText, Example, LabeledText, Sentence
from ...parsers.tagged_text.tags import parse_tag
from .tokenization import Tokenizer, locate_tokens

# In tokens. It applies to every split, because a file may have no sentence breaks.
_MAX_SENTENCE_LENGTH = 1_000
_MAX_ALTERED_SPAN_FRACTION = 0.1
_LABEL_DESCRIPTIONS = {
    Sentence: "a tag for each token",
    LabeledText: "one class for each text",
    AnnotatedText: "character offsets",
}

ExampleType = TypeVar("ExampleType", Sentence, LabeledText, AnnotatedText)


def validate_example_types(
    examples: Iterable[Example], expected_type: type[ExampleType], path: Path
) -> Iterator[ExampleType]:
    for example in examples:
        if not isinstance(example, expected_type):
            raise UserError(
                f"{path}, line {example.line}: expected {_LABEL_DESCRIPTIONS[expected_type]}, got "
                f"{_LABEL_DESCRIPTIONS[type(example)]}.",
                code="mixed_label_types",
                path=path,
            )
        yield example


def split_long_sentences(sentences: Iterable[Sentence], max_length: int) -> Iterator[Sentence]:
    """Divide `sentences` into chunks of at most `max_length` tokens.

    A chunk ends between spans, unless that would make it shorter than half of `max_length`.
    """
    for sentence in sentences:
        tokens, tags = sentence.tokens, sentence.tags
        start = 0
        while start < len(tokens):
            end = start + max_length
            if end < len(tokens):
                for boundary in range(end, start + max_length // 2, -1):
                    if parse_tag(tags[boundary]).prefix not in ("I", "E"):
                        end = boundary
                        break
            yield sentence._replace(tokens=tokens[start:end], tags=tags[start:end])
            start = end


def tag_characters(words: list[str]) -> Sentence:
    """Return the characters of `words` with BMES tags: Begin, Middle or End of a word, or Single.

    Whitespace inside a word divides it.
    """
    words = " ".join(words).split()
    tags = []
    for word in words:
        tags += ["S"] if len(word) == 1 else ["B", *["M"] * (len(word) - 2), "E"]
    return Sentence(list("".join(words)), tags)


class ExampleConverter:
    """Tokenizes and tags the examples of the corpus at `path`, and counts what that alters."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._truncated_count = self._max_length = 0
        self._span_count = 0
        self._extended_span_lines: list[int] = []
        self._overlapping_span_lines: list[int] = []

    def convert_tagged(
        self, examples: Iterable[Example], is_segmentation: bool
    ) -> Iterator[Sentence]:
        """Yield tagged sentences, or BMES-tagged characters if `is_segmentation`."""
        sentences = validate_example_types(examples, Sentence, self._path)
        if is_segmentation:  # in chunks, because the file may be a single long line
            sentences = (
                tag_characters(sentence.tokens[start : start + _MAX_SENTENCE_LENGTH])._replace(
                    line=sentence.line, document_id=sentence.document_id
                )
                for sentence in sentences
                for start in range(0, len(sentence.tokens), _MAX_SENTENCE_LENGTH)
            )
        return split_long_sentences(sentences, _MAX_SENTENCE_LENGTH)

    def convert_labeled(
        self, examples: Iterable[Example], tokenizer: Tokenizer
    ) -> Iterator[Sentence]:
        """Yield each text's tokens, with its class as the only tag."""
        self._max_length = tokenizer.max_length
        longer_tokenizer = tokenizer._replace(max_length=tokenizer.max_length + 1)
        for example in validate_example_types(examples, LabeledText, self._path):
            tokens = longer_tokenizer.tokenize(example.text)
            self._truncated_count += len(tokens) > tokenizer.max_length
            yield Sentence(
                tokenizer.truncate(tokens), [example.label], example.line, (), example.document_id
            )

    def convert_annotated(
        self, examples: Iterable[Example], tokenizer: Tokenizer
    ) -> Iterator[Sentence]:
        """Yield sentences with BIO tags. The tokens do not depend on the spans, as in predict."""
        texts = validate_example_types(examples, AnnotatedText, self._path)
        sentences = (self._tag_spans(text, tokenizer.tokenize(text.text)) for text in texts)
        return split_long_sentences(sentences, _MAX_SENTENCE_LENGTH)

    def report_changes(self) -> None:
        """Log the counts. Raise a UserError if so many spans changed that a score would mislead."""
        for lines, fault, remedy in (
            (self._overlapping_span_lines, "overlap another", "A token has one tag: remove them."),
            (self._extended_span_lines, "start or end inside a word", "Correct the offsets."),
        ):
            if len(lines) > _MAX_ALTERED_SPAN_FRACTION * self._span_count:
                raise UserError(
                    f"{self._path}: {len(lines):,} of {self._span_count:,} spans {fault}, as on "
                    f"line {lines[0]}. {remedy}",
                    code="invalid_span",
                    path=self._path,
                    line=lines[0],
                )
        log_count("Spans omitted for overlapping a longer one", len(self._overlapping_span_lines))
        log_count("Spans extended to whole words", len(self._extended_span_lines))
        log_count(
            f"Texts truncated in the middle to --max-length {self._max_length}",
            self._truncated_count,
        )

    def _tag_spans(self, example: AnnotatedText, tokens: list[str]) -> Sentence:
        starts, ends = locate_tokens(example.text, tokens)
        tags = ["O"] * len(tokens)
        self._span_count += len(example.spans)
        for start, end, span_type in sorted(example.spans, key=lambda span: span[0] - span[1]):
            first, stop = bisect_right(ends, start), bisect_left(starts, end)
            if first == stop:  # it covers only whitespace
                continue
            if set(tags[first:stop]) != {"O"}:
                self._overlapping_span_lines.append(example.line)
                continue
            if starts[first] < start or ends[stop - 1] > end:
                self._extended_span_lines.append(example.line)
            tags[first:stop] = [f"B-{span_type}", *[f"I-{span_type}"] * (stop - first - 1)]
        return Sentence(tokens, tags, example.line, (), example.document_id)
