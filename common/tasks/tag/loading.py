"""From HKCanCor or --data to a dataset: three splits of sentences, and the spec fitted to them."""

from __future__ import annotations

import math
from itertools import chain, islice
from typing import Iterable, Iterator, NamedTuple

import numpy as np

from ...data.splits import hold_out
from ...datasets.download import fetch_dataset
from ...datasets.registry import HKCANCOR
from ...errors import UserError, log_info
from ...parsers.files import validate_path_exists, validate_size_limit
from ...parsers.names import get_natural_sort_key
from ...parsers.read_options import ReadOptions
from ...parsers.tagged_text.chat import parse_conversations
from ...parsers.tagged_text.document import AnnotatedText, Example, LabeledText, Sentence
from ..classes import get_class_labels
from . import metrics
from .conversion import (
    ExampleConverter,
    split_long_sentences,
    tag_characters,
    validate_example_types,
)
from .dataset import TaggingDataset
from .options import LayoutOptions
from .reading import CorpusReader, open_training_corpus
from .schemes import infer_objective, infer_unit
from .spans import extract_spans
from .spec import TaggerSpec
from .splitting import HELD_OUT_FRACTION, MIN_SENTENCE_COUNT, Splits, complete_splits
from .tokenization import Tokenizer, choose_unit
from .vocabularies import build_vocabulary

MAX_TOKENS_PER_SPLIT = 20_000_000
_PREVIEW_EXAMPLE_COUNT = 50
_OBJECTIVE_DESCRIPTIONS = {
    "words": "word segmentation",
    "spans": "span labeling",
    "tags": "token tagging",
    "sentences": "text classification",
}


class _Corpus(NamedTuple):
    splits: Splits
    tokenizer: Tokenizer


def load(
    options: LayoutOptions, max_length: int, max_tokens: int = 0, text_column: str | None = None
) -> TaggingDataset:
    """Load `options.data`, or HKCanCor if it is unset.

    Args:
        options: The path, and the overrides of how it is read.
        max_length: The maximum number of tokens in a training sentence. A longer one is divided,
            or, for text classification, truncated.
        max_tokens: Read about this many training tokens, and a fifth as many for each other
            split. 0 means all.
        text_column: The column or JSON key of the texts. None means that it is inferred.
    """
    reader = None
    if options.data:
        path, read_options = (
            validate_path_exists(options.data),
            ReadOptions.from_mapping(vars(options)),
        )
        reader = open_training_corpus(path, read_options, text_column, options.target)
        splits, tokenizer = _load_user_corpus(reader, options.target, max_length, max_tokens)
    elif options.target or text_column:
        raise UserError(
            "--target and --text need --data PATH.", code="missing_option", option="--data"
        )
    else:
        splits, tokenizer = _load_hkcancor(max_tokens)
    dictionary = None
    if tokenizer.objective != "sentences":
        splits["train"] = list(split_long_sentences(splits["train"], max_length))
        dictionary = metrics.build_dictionary(
            tokenizer.objective, splits["train"], options.min_count
        )
        options.warn_unused(["token_dropout"], "it applies only to text classification")

    labels = {tag for split in splits.values() for sentence in split for tag in sentence.tags}
    spec = TaggerSpec(
        reads=tokenizer.objective,
        unit=tokenizer.unit,
        vocabulary=build_vocabulary(splits["train"], options.min_count),
        labels=sorted(labels, key=get_natural_sort_key),
        longest=tokenizer.max_length,
        has_offsets=tokenizer.has_offsets,
        text_column=reader.fields.text if reader else None,
        target_column=reader.fields.target if reader else None,
        encoding=reader.encoding if reader else None,
        layout=reader.layout if reader else None,
        sheet=options.sheet,
        missing=list(options.missing) if options.missing else None,
        majority_label=metrics.find_majority_label(splits["train"]),
        dictionary=dictionary,
    )
    if reader:
        log_info(
            f"Read {len(splits['train']):,} training, {len(splits['valid']):,} validation and "
            f"{len(splits['test']):,} test sentences, with {len(labels):,} labels. "
            f"A token is a {tokenizer.unit}."
        )
    return TaggingDataset(splits, spec)


def _load_hkcancor(max_tokens: int) -> _Corpus:
    """Hold out whole conversations, so that the test split has unseen speakers and topics."""
    text = (fetch_dataset(HKCANCOR) / "hkcancor.cha").read_text("utf-8")
    conversations = parse_conversations(text)
    remaining, test = hold_out(np.arange(len(conversations)), HELD_OUT_FRACTION)
    train, valid = (remaining[indices] for indices in hold_out(remaining, HELD_OUT_FRACTION))
    splits = {}
    for name, indices in (("train", train), ("valid", valid), ("test", test)):
        utterances = (words for index in indices for words in conversations[index] if words)
        splits[name] = _take_sentences(
            map(tag_characters, utterances), name, max_tokens, "HKCanCor"
        )
    return _Corpus(splits, Tokenizer("words", "character"))


def _load_user_corpus(
    reader: CorpusReader, target: str | None, max_length: int, max_tokens: int
) -> _Corpus:
    """Load classes, character offsets or tags, whichever the first training example has."""
    examples = {name: reader.iter_examples(paths) for name, paths in reader.files.by_split.items()}
    preview = list(islice(examples["train"], _PREVIEW_EXAMPLE_COUNT))
    examples["train"] = chain(preview, examples["train"])
    converter = ExampleConverter(reader.path)
    if preview and isinstance(preview[0], LabeledText):
        splits, tokenizer = _load_labeled_texts(reader, converter, examples, max_length, max_tokens)
    elif preview and isinstance(preview[0], AnnotatedText):
        texts = [text for text, *_ in validate_example_types(preview, AnnotatedText, reader.path)]
        tokenizer = Tokenizer("spans", choose_unit(texts, has_offsets=True), has_offsets=True)
        splits = {
            name: _take_sentences(
                converter.convert_annotated(split, tokenizer), name, max_tokens, reader.path
            )
            for name, split in examples.items()
        }
        infer_objective(splits, reader.path)  # only to validate the tags
    else:
        is_segmentation = _is_segmentation(reader, target, preview)
        splits = {
            name: _take_sentences(
                converter.convert_tagged(split, is_segmentation), name, max_tokens, reader.path
            )
            for name, split in examples.items()
        }
        objective = "words" if is_segmentation else infer_objective(splits, reader.path)
        tokenizer = Tokenizer(objective, infer_unit(splits["train"]))
    converter.report_changes()

    objective = tokenizer.objective
    splits = complete_splits(splits, reader.path, stratify=objective == "sentences")
    if objective == "spans" and not any(extract_spans(tags) for _, tags, *_ in splits["test"]):
        log_info("The test split contains no span, so its F1 is 0 for any model.")
    description = _OBJECTIVE_DESCRIPTIONS[objective]
    log_info(f"Read {reader.path} as {reader.describe_layout()}, for {description}.")
    return _Corpus(splits, tokenizer)


def _load_labeled_texts(
    reader: CorpusReader,
    converter: ExampleConverter,
    examples: dict[str, Iterator[Example]],
    max_length: int,
    max_tokens: int,
) -> _Corpus:
    texts_by_split = {
        name: list(validate_example_types(split, LabeledText, reader.path))
        for name, split in examples.items()
    }
    train = texts_by_split["train"]
    get_class_labels(reader.path, np.array([text.label for text in train]))  # only to validate them
    tokenizer = Tokenizer("sentences", choose_unit([text for text, *_ in train]), max_length)
    splits = {}
    for name, texts in texts_by_split.items():
        if max_tokens:  # shuffle before taking a prefix, because tables are often sorted by class
            texts = [texts[index] for index in np.random.RandomState(0).permutation(len(texts))]
        sentences = converter.convert_labeled(texts, tokenizer)
        splits[name] = _take_sentences(sentences, name, max_tokens, reader.path)
    return _Corpus(splits, tokenizer)


def _is_segmentation(reader: CorpusReader, target: str | None, preview: list[Example]) -> bool:
    """Return whether to learn the token boundaries instead of the tags. `target` is --target."""
    if target == "words" or reader.layout == "words":
        return True
    if reader.layout != "conllu" or target:
        return False
    if choose_unit(["".join(tokens) for tokens, *_ in preview]) == "character":
        log_info("To learn the parts of speech instead of word segmentation, pass --target upos.")
        return True
    return False


def _take_sentences(
    sentences: Iterable[Sentence], split_name: str, max_tokens: int, source: object
) -> list[Sentence]:
    """Return the leading `sentences` that reach the split's part of `max_tokens` (see `load`)."""
    token_limit = max_tokens if split_name == "train" else math.ceil(max_tokens / 5)
    selected = []
    token_count = 0
    for sentence in sentences:
        selected.append(sentence)
        token_count += len(sentence.tokens)
        validate_size_limit(source, token_count, MAX_TOKENS_PER_SPLIT, "tokens or more")
        if 0 < token_limit <= token_count and len(selected) >= MIN_SENTENCE_COUNT:
            break
    return selected
