"""The inputs of birnn predict: texts and files, tokenized and validated one by one."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, Sequence

from ...data.tokenizers import is_unsegmented
from ...data.vocabulary import UNK_TOKEN
from ...errors import UserError
from ...parsers.directories import list_data_files
from ...parsers.names import format_list
from ...parsers.read_options import ReadOptions
from ...parsers.skip_log import SkipLog
from ...parsers.tagged_text.class_directories import parse_whole_text
from ...parsers.tagged_text.document import Document, Example, LabeledText, Sentence, normalize_text
from ...parsers.tagged_text.layouts import LAYOUTS
from ...parsers.tagged_text.table import has_run_classes
from ...parsers.text import count_lines
from ..base import InputBatch, validate_layout
from ..text_inputs import load_text_inputs
from .reading import validate_options_apply
from .run_files import PLAIN_TEXT, TrainingFormat, detect_prediction_layout
from .tokenization import Tokenizer, find_space_offsets

# In characters. A tagger's LSTM reads every token, but a classifier's only the ends of a text.
MAX_TAGGED_TEXT_LENGTH = 100_000
MAX_CLASSIFIED_TEXT_LENGTH = 10_000_000


def load_inputs(
    arguments: Sequence[str], read_options: ReadOptions, run: TrainingFormat, tokenizer: Tokenizer
) -> Iterator[InputBatch]:
    """Yield batches whose values are (text, Sentence)."""
    validate_layout(read_options, [*LAYOUTS, PLAIN_TEXT])

    def load_texts(texts: list[str]) -> InputBatch:
        return _build_batch([LabeledText(normalize_text(text), "") for text in texts], tokenizer)

    def load_file(path: Path) -> InputBatch:
        if path.is_dir() or read_options.layout == "directories":
            return _load_whole_files(path, read_options, run, tokenizer)
        document = run.open_document(path, read_options)
        layout = read_options.layout or detect_prediction_layout(document, run)
        validate_options_apply(path, layout, read_options)
        examples = _parse_examples(document, layout, run)
        batch = _build_batch(examples, tokenizer)
        if layout != PLAIN_TEXT and not LAYOUTS[layout].has_example_per_line:
            return batch
        line_numbers = [example.line for example in examples]
        return batch._replace(line_numbers=line_numbers, line_count=count_lines(document.text))

    return load_text_inputs(arguments, load_texts, load_file)


def _parse_examples(document: Document, layout: str, run: TrainingFormat) -> list[Example]:
    if layout in (PLAIN_TEXT, "words"):  # a segmenter keeps the spaces of its input
        return [LabeledText(text, "", number) for number, text in document.iter_nonblank_lines()]
    document.validate_has_text()
    fields = run.select_fields(layout, requires_labels=False)
    if layout == "table" and not fields.text and not has_run_classes(document, fields):
        raise UserError(
            f"{document.path} is a table, but this run has no text column. Pass a text file with "
            f"one sentence per line, or --layout {PLAIN_TEXT}.",
            code="layout_mismatch",
            path=document.path,
            option="--layout",
        )
    examples = list(LAYOUTS[layout].parse(document, fields))
    if not LAYOUTS[layout].has_example_per_line:
        document.skip_log.log_summary()
    return examples


def _load_whole_files(
    path: Path, read_options: ReadOptions, run: TrainingFormat, tokenizer: Tokenizer
) -> InputBatch:
    """Read each file under `path` as one text, which its path names in the output."""
    if (read_options.layout or run.layout) != "directories":
        raise UserError(
            f"{path} is a directory. Pass the files in it, or --layout directories to read each "
            "as one text.",
            code="not_a_file",
            path=path,
            option="--layout",
        )
    skip_log = SkipLog(path, "file")
    files = list_data_files(path, skip_log) if path.is_dir() else [path]
    if not files:
        raise UserError(f"{path} contains no text files.", code="no_data_files", path=path)
    skip_log.used_count = len(files)
    skip_log.log_summary()
    fields = run.select_fields("directories", requires_labels=False)
    examples: list[LabeledText] = []
    read_errors = {}
    for index, file in enumerate(files):
        try:
            examples += parse_whole_text(run.open_document(file, read_options), fields)
        except UserError as error:
            examples.append(LabeledText("", ""))
            read_errors[index] = str(error)
    batch = _build_batch(examples, tokenizer)
    return batch._replace(names=list(map(str, files)), errors={**batch.errors, **read_errors})


def _build_batch(examples: Sequence[Example], tokenizer: Tokenizer) -> InputBatch:
    names, values, errors = [], [], {}
    is_classifier = tokenizer.objective == "sentences"
    max_length = MAX_CLASSIFIED_TEXT_LENGTH if is_classifier else MAX_TAGGED_TEXT_LENGTH
    for index, example in enumerate(examples):
        text = (
            tokenizer.detokenize(example.tokens) if isinstance(example, Sentence) else example.text
        )
        names.append(text)
        error: str | None
        if len(text) > max_length:
            error = f"the input has {len(text):,} characters; the limit is {max_length:,}"
        else:
            tokens = _get_tokens(example, text, tokenizer)
            error = _find_input_error(text, tokens, tokenizer)
        if error:
            errors[index] = error
            text, tokens = UNK_TOKEN, [UNK_TOKEN]  # its prediction is discarded
        space_offsets = find_space_offsets(text) if tokenizer.objective == "words" else ()
        values.append((text, Sentence(tokens, [], space_offsets=space_offsets)))
    id_columns = list(zip(*(getattr(example, "id_cells", ()) for example in examples)))
    return InputBatch(names, values, errors, id_columns)


def _get_tokens(example: Example, text: str, tokenizer: Tokenizer) -> list[str]:
    """Return the tokens of `example`, whose text is `text`. A word tagger keeps the file's."""
    is_word_tagger = tokenizer.unit == "word" and tokenizer.objective != "sentences"
    if isinstance(example, Sentence) and is_word_tagger:
        return example.tokens
    return tokenizer.tokenize(text)


def _find_input_error(text: str, tokens: list[str], tokenizer: Tokenizer) -> str | None:
    """Return why the model cannot make a prediction for `text`, or None if it can."""
    if not tokens:
        return "the input has no text"
    if any(map(tokenizer.is_known, tokens)):
        return None
    if tokenizer.unit == "word" and is_unsegmented(text) and max(map(len, tokens)) > 4:
        return "the input is unsegmented, but this model needs spaces between words"
    if tokenizer.objective == "sentences":
        examples = format_list([repr(token) for token in tokens])
        return f"all {len(tokens)} input tokens are out of vocabulary: {examples}"
    return None
