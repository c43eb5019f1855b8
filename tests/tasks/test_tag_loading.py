"""Loading a tagger's training data: directories, offsets, splits, vocabularies and limits."""

import json
from collections import Counter

from common.parsers.tagged_text.document import Sentence
from common.tasks import tag
from common.tasks.tag import loading
from common.tasks.tag.vocabularies import BigramEncoder
from helpers import expect_error
from tagging_data import (
    format_conllu_rows,
    generate_bio_lines,
    generate_sentences,
    load_dataset,
    write_lines,
)

import numpy as np
import openpyxl
import pytest

TEXTS = [" ".join(words) for words in generate_sentences("the food was so very cold".split(), 30)]


def get_all_sentences(data):
    return [*data.train, *data.valid, *data.test]


def write_records(path, records):
    return write_lines(path, map(json.dumps, records))


def write_class_files(directory, labels, texts=TEXTS):
    for label in labels:
        for index, text in enumerate(texts):
            write_lines(directory / label / f"{index}.txt", [text, f"is {label}"])


def test_load_pairs_sentence_and_tag_files(tmp_path):
    for split in ("train", "test"):
        names = [f"{split}{index}" for index in range(30)]
        write_lines(tmp_path / split / "seq.in", [f"fly to {name}" for name in names])
        write_lines(tmp_path / split / "seq.out", ["O O B-city"] * 30)
        write_lines(tmp_path / split / "label", ["book", "ask"] * 15)
    data = load_dataset(tmp_path)
    assert [sentence[:2] for sentence in data.test] == [
        (["fly", "to", name], ["O", "O", "B-city"]) for name in names
    ]
    intents = load_dataset(tmp_path, target="label")
    assert [sentence.tags for sentence in intents.test] == [["book"], ["ask"]] * 15


@pytest.mark.parametrize(
    ("tag_lines", "code", "line"),
    [(["O B-x"], "line_count_mismatch", None), (["O B-x", "O O O"], "tag_count_mismatch", 2)],
    ids=["lines", "tags"],
)
def test_load_rejects_misaligned_tag_file(tmp_path, tag_lines, code, line):
    tag_path = write_lines(tmp_path / "seq.out", tag_lines)
    with expect_error(code, path=tag_path, line=line):
        load_dataset(write_lines(tmp_path / "seq.in", ["to Oslo", "to Rome"]))


def test_load_class_directories_with_splits(tmp_path, capsys):
    write_class_files(tmp_path / "reviews" / "train", ["neg", "pos", "unsup"])
    write_class_files(tmp_path / "reviews" / "test", ["neg", "pos"], ["new one"])
    write_lines(tmp_path / "reviews" / "train" / "urls.txt", ["none"])
    data = load_dataset(tmp_path)
    assert len(data.train) + len(data.valid) == 60
    assert [sentence[:2] for sentence in data.test] == [
        (["new", "one", "is", label], [label]) for label in ("neg", "pos")
    ]
    assert "Skipped 31 " in capsys.readouterr().err


@pytest.mark.parametrize("labels", [["dev", "sales"], ["bus", "train"]], ids=["dev", "train"])
def test_load_class_directory_named_like_split(tmp_path, labels):
    write_class_files(tmp_path, labels)
    assert load_dataset(tmp_path).spec.labels == labels


def test_load_prefers_split_files_to_subdirectories(tmp_path):
    write_class_files(tmp_path, ["logs", "notes"], TEXTS[:2])
    for name in ("train.txt", "test.txt"):
        write_lines(tmp_path / name, generate_bio_lines(20))
    assert load_dataset(tmp_path).spec.reads == "spans"


def test_load_subdirectories_of_tagged_files_are_not_classes(tmp_path):
    for seed, genre in enumerate(["news", "web"]):
        write_lines(tmp_path / genre / "a.bio", generate_bio_lines(20, seed))
    assert load_dataset(tmp_path).spec.reads == "spans"


@pytest.mark.parametrize(
    ("labels", "text", "code"),
    [
        pytest.param(["a", "b"], "It is {0}.", "label_count_mismatch", id="multilabel"),
        pytest.param(["a", "b"], "我们 去 北京 {0}", "ambiguous_layout", id="segmented"),
        pytest.param(["train", "test"], "It is {0}.", "unknown_layout", id="splits"),
    ],
)
def test_load_rejects_directories_that_are_not_classes(tmp_path, labels, text, code):
    for label in labels:
        for index in range(15):
            write_lines(tmp_path / label / f"{index}.txt", [text.format(index)])
    with expect_error(code):
        load_dataset(tmp_path)


def test_load_offsets_tokenizes_without_the_spans(tmp_path, capsys):
    records = [{"text": "Ann's Oslo-based firm.", "label": [[0, 3, "PER"], [5, 10, "LOC"]]}] * 20
    records.append(
        {"text": "Annie in New York", "label": [[0, 3, "P"], [9, 17, "L"], [13, 17, "P"]]}
    )
    data = load_dataset(write_records(tmp_path / "a.jsonl", records))
    assert {" ".join(map("/".join, zip(*row[:2]))) for row in get_all_sentences(data)} == {
        "Ann/B-PER '/O s/O Oslo/B-LOC -/O based/O firm/O ./O",
        "Annie/B-P in/O New/B-L York/I-L",
    }
    stderr = capsys.readouterr().err
    assert "longer one: 1." in stderr and "whole words: 1." in stderr


@pytest.mark.parametrize("text", ["我去北京了", "나는서울에"], ids=["chinese", "korean"])
def test_load_offsets_tags_characters(tmp_path, text):
    path = write_records(tmp_path / "a.jsonl", [{"text": text, "label": [[2, 4, "LOC"]]}] * 20)
    assert load_dataset(path).test[0][:2] == (list(text), ["O", "O", "B-LOC", "I-LOC", "O"])


@pytest.mark.parametrize(
    "spans", [[[1, 4, "LOC"]], [[0, 8, "LOC"], [4, 8, "LOC"]]], ids=["shifted", "nested"]
)
def test_load_rejects_offsets_that_mostly_fit_no_tags(tmp_path, spans):
    with expect_error("invalid_span", line=1):
        load_dataset(
            write_records(tmp_path / "a.jsonl", [{"text": "New York", "label": spans}] * 20)
        )


def format_document(layout, name):
    """Return the lines of a document whose 4 distinct sentences all start with `name`."""
    verbs = ["won", "lost", "left", "came"]
    if layout == "jsonl":
        record = {"doc_id": name, "tags": ["B-PER", "O"]}
        return [json.dumps({**record, "tokens": [name, verb]}) for verb in verbs]
    if layout == "table":
        return [f"{name},{name} {verb} it all in time,{verb}" for verb in verbs]
    lines = {"docstart": ["-DOCSTART- O"], "conllu": ["# newdoc"]}.get(layout, [])
    for verb in verbs:
        rows = [(1, name, "B-PER"), (2, verb, "O")]
        prefix = f"{name} " if layout == "column" else ""
        token_rows = [f"{prefix}{word} {label}" for _, word, label in rows]
        lines += [*(format_conllu_rows(rows) if layout == "conllu" else token_rows), ""]
    return lines


@pytest.mark.parametrize("layout", ["docstart", "conllu", "column", "jsonl", "table", "files"])
def test_load_keeps_each_document_in_one_split(tmp_path, layout):
    lines = {"column": ["doc_id word tag"], "table": ["doc_id,text,label"]}.get(layout, [])
    for index in range(20):
        lines += format_document(layout, f"name{index}")
        if layout == "files":
            write_lines(tmp_path / f"{index}.txt", lines)
            lines = []
    path = tmp_path / ("a.csv" if layout == "table" else "a.txt")
    data = load_dataset(write_lines(path, lines) if lines else tmp_path)
    for split in (data.train, data.valid, data.test):
        assert set(Counter(sentence.tokens[0] for sentence in split).values()) == {4}
    assert len(data.test) == (16 if layout == "table" else 8)


def test_spec_lists_no_word_that_occurs_once(tmp_path):
    lines = [f"call/O Ann/B-PER on/O 555{index:04}/B-PHONE" for index in range(40)]
    path = write_lines(tmp_path / "a.txt", lines)

    def dump_spec(min_count):
        data = load_dataset(path, min_count=min_count)
        return json.dumps(tag.TunedTaggerSpec.fit(data.spec, data.train, 99, min_count).to_json())

    assert "555" not in dump_spec(2)
    assert json.loads(dump_spec(2))["dictionary"] == {"PER": [["Ann"]]}
    assert dump_spec(1).count('"555') == 2 * 32  # in the vocabulary and in the dictionary


def test_spec_omits_bigrams_that_occur_once():
    vocabulary = [*tag.SPECIAL_TOKENS, *"abc"]
    base = tag.TaggerSpec("tags", "character", vocabulary, ["x", "y"])
    train = [Sentence(list(text), []) for text in ("ab", "abc")]
    spec = tag.TunedTaggerSpec.fit(base, train, max_bigrams=99, min_count=2)
    assert [[vocabulary[index] for index in divmod(key, 5)] for key in spec.pairs] == [
        ["<eos>", "a"],
        ["a", "b"],
    ]
    [[bigram_ids]] = spec.build_extra_inputs(train[1:], np.array([[2, 3, 4]]))
    assert bigram_ids.tolist() == [1, 2, 0]


def test_bigram_encoder_without_keys_returns_zero():
    assert BigramEncoder([], 5).encode(np.array([[2, 3]])).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("labels", "missing", "expected"),
    [
        pytest.param(["EU", "NA", ""], None, ["EU", "NA"], id="region"),
        pytest.param(["EU", "US", "NA"], ["NA"], ["EU", "US"], id="missing_option"),
        pytest.param(["0", "1", "NA"], None, ["0", "1"], id="numeric_classes"),
        pytest.param(["a", "NULL", "b"], None, ["a", "b"], id="null"),
        pytest.param(["a", "NULL", ""], ["none"], ["a", "NULL"], id="missing_none"),
    ],
)
def test_load_table_distinguishes_classes_from_missing_labels(tmp_path, labels, missing, expected):
    rows = [f"{text} {index},{label}" for index, label in enumerate(labels) for text in TEXTS]
    path = write_lines(tmp_path / "a.csv", ["text,label", *rows])
    assert load_dataset(path, missing=missing).spec.labels == expected


def test_load_reads_selected_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for sheet, labels in ((workbook.active, "ab"), (workbook.create_sheet("new"), "xy")):
        for row in [("text", "label"), *zip(TEXTS, labels * 15)]:
            sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    spec = load_dataset(tmp_path / "a.xlsx", sheet="new").spec
    assert (spec.labels, spec.sheet) == (["x", "y"], "new")


def test_load_rejects_missing_option_outside_tables(tmp_path):
    with expect_error("option_conflict", option="--missing"):
        load_dataset(write_lines(tmp_path / "a.bio", generate_bio_lines(20)), missing=["X"])


def test_load_counts_only_texts_longer_than_max_length(tmp_path, capsys):
    lines = [f"__label__{index % 2} a b {index}" for index in range(30)] + ["__label__0 a b c d"]
    data = load_dataset(write_lines(tmp_path / "a.txt", lines), max_length=3)
    assert "--max-length 3: 1." in capsys.readouterr().err
    assert ["a", "c", "d"] in [sentence.tokens for sentence in get_all_sentences(data)]


def format_sentences(count):
    return [f"w{index}/A x/B" for index in range(count)]


def format_tags(count):
    return [f"w/T{index} x/T0 y/T0 z/T0" for index in range(count)]


def format_classes(count):
    return [f"__label__{index} w{index} {word}" for index in range(count) for word in "abc"]


@pytest.mark.parametrize(
    ("format_lines", "layout", "valid_count", "invalid_count", "code"),
    [
        pytest.param(format_sentences, None, 20, 19, "too_few_examples", id="sentences"),
        pytest.param(format_tags, "slashes", 1_000, 1_001, "size_limit_exceeded", id="tags"),
        pytest.param(
            format_classes, "fasttext", 10_000, 10_001, "size_limit_exceeded", id="classes"
        ),
    ],
)
def test_load_limit_is_inclusive(tmp_path, format_lines, layout, valid_count, invalid_count, code):
    lines = format_lines(valid_count)
    data = load_dataset(write_lines(tmp_path / "a.txt", lines), layout=layout)
    assert len(get_all_sentences(data)) == len(lines)
    with expect_error(code):
        load_dataset(write_lines(tmp_path / "a.txt", format_lines(invalid_count)), layout=layout)


def test_load_token_limit_is_inclusive(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MAX_TOKENS_PER_SPLIT", 60)
    data = load_dataset(write_lines(tmp_path / "a.txt", format_sentences(30)))
    assert len(get_all_sentences(data)) == 30
    with expect_error("size_limit_exceeded"):
        load_dataset(write_lines(tmp_path / "a.txt", [*format_sentences(30), "x/B"]))
