"""What a tagger's spec reads and prints for birnn predict and score, with a stub for its model."""

import json
from types import SimpleNamespace

from common.parsers.read_options import ReadOptions
from common.tasks import tag
from common.tasks.classes import MAX_CLASSES
from common.tasks.tag.inputs import MAX_CLASSIFIED_TEXT_LENGTH, MAX_TAGGED_TEXT_LENGTH
from helpers import expect_error, parse_metrics
from tagging_data import format_conllu_rows, write_lines

import numpy as np
import pytest

VOCABULARY = [*tag.SPECIAL_TOKENS, "Ann", "Bob", "left", "good", "bad", *"我们去"]


def create_tagger(**fields):
    defaults = {"reads": "spans", "unit": "word", "labels": ["B-PER", "O"], "layout": "columns"}
    return tag.TaggerSpec(vocabulary=VOCABULARY, **{**defaults, **fields})


def create_classifier(**fields):
    defaults = {"labels": ["NA", "pos"], "layout": "table", "text_column": "text", "longest": 9}
    return create_tagger(reads="sentences", **{**defaults, **fields})


def create_session(spec, *positive_tokens):
    """Return a stub whose model predicts label 0 for `positive_tokens`, and otherwise label 1."""

    def run_model(token_ids, lengths):
        is_positive = np.isin(token_ids, spec.encode_tokens(positive_tokens))
        if spec.reads == "sentences":
            is_positive = is_positive.any(axis=1)
        return np.eye(len(spec.labels))[1 - is_positive]

    return SimpleNamespace(make_callable=lambda fetch, feed_list: run_model)


def load_file(spec, path, lines, **options):
    [batch] = spec.load_inputs([str(write_lines(path, lines))], ReadOptions(**options))
    return batch


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(["Ann won", "Bob lost", "Cy won", "", "Di lost", "Ed won"], id="two_words"),
        pytest.param(["Ann", "left", "", "Bob", "left", ""], id="one_word"),
        pytest.param(["Ann/Bob left/right", "", "good/bad Bob/Ann"], id="slashes"),
        pytest.param(["text", "good, really", "", "bad, text, too"], id="commas"),
        pytest.param(["pos good", "pos bad", "NA good"] * 5, id="starts_with_label"),
        pytest.param(["", " "], id="blank"),
    ],
)
@pytest.mark.parametrize("create_spec", [create_tagger, create_classifier])
def test_load_inputs_keeps_plain_text_line_by_line(tmp_path, create_spec, lines):
    batch = load_file(create_spec(), tmp_path / "a.txt", lines)
    assert batch.line_count == len(lines)
    expected = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    assert list(zip(batch.line_numbers, batch.names)) == expected


@pytest.mark.parametrize(
    ("lines", "layout", "line_numbers"),
    [
        pytest.param(["Ann B-PER", "left O", "", "Bob B-PER"], None, (), id="columns"),
        pytest.param(["Ann/B-PER left/O", "", "Bob/B-PER"], None, [1, 3], id="slashes"),
        pytest.param(['{"text": "Ann left"}', "", '{"text": "Bob"}'], None, [1, 3], id="jsonl"),
        pytest.param(["Ann", "left", "", "Bob"], "columns", (), id="named_untagged"),
        pytest.param(
            ["Ann N", "left V", "", "Bob N", "", "a N", "b V"], "columns", (), id="named_other_tags"
        ),
    ],
)
def test_load_inputs_parses_tagged_file(tmp_path, lines, layout, line_numbers):
    lines = lines + ["", *lines] * (layout is not None)
    batch = load_file(create_tagger(), tmp_path / "a.txt", lines, layout=layout)
    assert (batch.names[:2], batch.line_numbers) == (["Ann left", "Bob"], line_numbers)


@pytest.mark.parametrize(
    ("name", "lines", "fields"),
    [
        pytest.param("a.csv", ["text,label", '"{0}",pos', '"{1}",'], {}, id="csv"),
        pytest.param("a.csv", ["text", '"{0}"', '"{1}"'], {}, id="single_column"),
        pytest.param("a.txt", ["id\ttext", "1\t{0}", "2\t{1}"], {}, id="unlabeled_tsv"),
        pytest.param("a.txt", ["pos\t{0}", "NA\t{1}"], {"text_column": "2"}, id="headerless"),
        pytest.param(
            "a.txt",
            ["y\tnote", "pos\t{0}", "NA\t{1}"],
            {"text_column": None},
            id="no_stored_column",
        ),
        pytest.param("a.txt", ["__label__pos {0}", "__label__NA {1}"], {}, id="fasttext"),
        pytest.param("a.txt", ["pos {0}", "NA {1}"], {"layout": "label-first"}, id="label_first"),
        pytest.param("a.txt", ['{{"text": "{0}", "y": 1}}', '{{"text": "{1}"}}'], {}, id="jsonl"),
    ],
)
def test_load_inputs_returns_every_labeled_text(tmp_path, name, lines, fields):
    texts = ["so good, really", "bad, and cold"]
    lines = [line.format(*texts) for line in lines]
    assert load_file(create_classifier(**fields), tmp_path / name, lines).names == texts


def test_load_inputs_layout_text_overrides_labels(tmp_path):
    lines = ["Ann B-PER", "left O"]
    assert load_file(create_tagger(), tmp_path / "a.txt", lines, layout="text").names == lines


def test_load_inputs_rejects_layout_of_other_task():
    with expect_error("option_not_applicable", option="--layout"):
        create_tagger().load_inputs(["Ann"], ReadOptions(layout="wide"))


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.csv", ["key,text", "007,good", "1.50,", "x,bad"]),
        (
            "a.jsonl",
            ['{"key": "007", "text": "good"}', '{"key": "1.50"}', '{"key": "x", "text": "bad"}'],
        ),
    ],
    ids=["table", "jsonl"],
)
def test_load_inputs_carries_id_of_every_row(tmp_path, name, lines):
    batch = load_file(create_classifier(), tmp_path / name, lines, id=["key"])
    assert (batch.id_columns, list(batch.errors)) == ([("007", "1.50", "x")], [1])


def test_load_inputs_reads_each_file_of_directory_as_one_text(tmp_path):
    paths = [write_lines(tmp_path / name, ["good", "bad"]) for name in ("NA/1.txt", "pos/2.txt")]
    [batch] = create_classifier(layout="directories").load_inputs([str(tmp_path)], ReadOptions())
    assert batch.names == list(map(str, paths))
    assert [sentence.tokens for _, sentence in batch.values] == [["good", "bad"]] * 2


@pytest.mark.parametrize(
    ("create_spec", "limit"),
    [(create_tagger, MAX_TAGGED_TEXT_LENGTH), (create_classifier, MAX_CLASSIFIED_TEXT_LENGTH)],
)
def test_load_inputs_length_limit_is_inclusive(tmp_path, create_spec, limit):
    lines = [f"good{' ' * (length - 7)}bad" for length in (limit, limit + 1)]
    batch = load_file(create_spec(), tmp_path / "a.txt", lines, layout="text")
    assert (list(batch.errors), batch.values[0][1].tokens) == ([1], ["good", "bad"])


def test_tokenizer_keeps_punctuation_of_word_known_in_lower_case():
    spec = tag.TaggerSpec("tags", "word", [*tag.SPECIAL_TOKENS, "st."], ["N", "V"])
    assert spec.tokenizer.tokenize("St. (Ann).") == ["St.", "(", "Ann", ")", "."]


def test_predict_quotes_offset_spans_from_text():
    spec = create_tagger(labels=["I-PER", "O"], has_offsets=True)
    [batch] = spec.load_inputs(["Ann-Bob left"], ReadOptions())
    columns = spec.predict(create_session(spec, "Ann", "-", "Bob"), batch.values)
    assert dict(zip(spec.get_output_header()[1:], columns)) == {
        "prediction": ("Ann/I-PER -/I-PER Bob/I-PER left/O",),
        "spans": ("PER: Ann-Bob",),
    }


def test_predict_batches_texts_for_maximum_class_count():
    labels = list(map(str, range(MAX_CLASSES)))
    spec = tag.TunedTaggerSpec("sentences", "word", VOCABULARY, labels, longest=9)
    batch_sizes = []

    def run_model(token_ids, *_):
        batch_sizes.append(len(token_ids))
        return (token_ids[:, :1] == np.arange(MAX_CLASSES)).astype(float)

    [batch] = spec.load_inputs(["bad", "good"], ReadOptions())
    assert spec.predict_cells(run_model, batch.values) == [("6", "5"), ("1.0000", "1.0000")]
    assert batch_sizes == [2]


def score_file(capsys, spec, path, lines, *positive_tokens):
    spec.score(create_session(spec, *positive_tokens), write_lines(path, lines), ReadOptions())
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(["Ann N B-PER", "left V O", "", "Bob N B-PER", "Cy N B-PER"], id="columns"),
        pytest.param(["Ann/B-PER left/O", "Bob/B-PER Cy/B-PER"], id="slashes"),
        pytest.param(
            [
                json.dumps({"text": "Ann left", "label": [[0, 3, "PER"]]}),
                json.dumps({"text": "Bob Cy", "label": [[0, 3, "PER"], [4, 6, "PER"]]}),
            ],
            id="offsets",
        ),
    ],
)
def test_score_prints_f1_and_stored_dictionary(tmp_path, capsys, lines):
    spec = create_tagger(dictionary={"PER": [["Bob"]]}, majority_label="O")
    assert parse_metrics(score_file(capsys, spec, tmp_path / "a.txt", lines, "Ann", "Bob")) == {
        "sentences": "2",
        "F1": "0.8000",  # precision 1 and recall 2/3
        "F1 of the stored dictionary": "0.5000",  # 1 and 1/3
    }


def test_score_without_stored_dictionary_builds_it_from_other_half(tmp_path, capsys):
    lines = ["Ann/B-PER Bob/B-PER", "Ann/B-PER Cy/B-PER"]
    metrics = parse_metrics(score_file(capsys, create_tagger(), tmp_path / "a.txt", lines, "Ann"))
    assert metrics["F1 of a dictionary of the file's other half"] == "0.6667"


@pytest.mark.parametrize(
    "lines", [["我们 去", "我 去"], ["我们/r 去/v", "我/r 去/v"], ["我/B 们/E 去/S", "我/S 去/S"]]
)
def test_score_segmentation_reads_boundaries_or_tags(tmp_path, capsys, lines):
    spec = create_tagger(reads="words", unit="character", labels=["B", "S", "E"], layout=None)
    metrics = parse_metrics(score_file(capsys, spec, tmp_path / "a.txt", lines))
    assert metrics["F1"] == "0.6667"  # 3 of 5 predicted words, and of 4 true ones


def test_score_finds_conllu_column_by_labels(tmp_path, capsys):
    rows = format_conllu_rows([(1, "Ann", "PROPN"), (2, "left", "VERB")])
    lines = [row.replace("N\t_", "N\tNNP").replace("B\t_", "B\tVBD") for row in rows]
    spec = create_tagger(reads="tags", labels=["NNP", "VBD"], layout="conllu")
    assert (
        parse_metrics(score_file(capsys, spec, tmp_path / "a.txt", lines))["accuracy"] == "0.5000"
    )


@pytest.mark.parametrize("target_column", ["mood", None], ids=["stored", "by_labels"])
def test_score_prints_confusion_matrix_for_classes(tmp_path, capsys, target_column):
    spec = create_classifier(target_column=target_column, majority_label="NA")
    lines = ["text,mood", "so bad,NA", "not bad,pos", "good,pos", "unseen,pos", "good,"]
    output = score_file(capsys, spec, tmp_path / "a.csv", lines, "bad")
    metrics = parse_metrics(output)
    assert (metrics["accuracy"], metrics["accuracy of the commonest class"]) == ("0.7500", "0.2500")
    assert [row.split("\t")[-2:] for row in output.splitlines()[-2:]] == [["1", "0"], ["1", "2"]]


@pytest.mark.parametrize(
    ("spec", "lines", "code"),
    [
        pytest.param(create_tagger(), ["Ann/N left/V"], "unknown_labels", id="other_tags"),
        pytest.param(create_tagger(), ["Ann left early."], "unknown_layout", id="plain_text"),
        pytest.param(create_tagger(), ["__label__a Ann"], "mixed_label_types", id="classes"),
        pytest.param(
            create_tagger(unit="character"), ["我们/B-PER 北京/O"], "layout_mismatch", id="unit"
        ),
    ],
)
def test_score_rejects_file_of_other_kind(tmp_path, capsys, spec, lines, code):
    with expect_error(code, path=tmp_path / "a.txt"):
        score_file(capsys, spec, tmp_path / "a.txt", lines)
