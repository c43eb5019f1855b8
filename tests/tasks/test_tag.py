"""The tag task and tutorial 13. tests/slow/test_tag_training.py trains more models."""

import json
import random
import re
from itertools import product
from types import SimpleNamespace

from common.parsers.read_options import ReadOptions
from common.parsers.tagged_text.document import Sentence
from common.tasks import tag
from common.tasks.tag.augmentation import generate_augmented_sentences
from common.tasks.tag.schemes import infer_allowed_transitions
from common.tasks.tag.spans import DictionaryBaseline, compute_f1, extract_spans
from common.tf1 import tf
from helpers import (
    assert_error,
    create_session,
    expect_error,
    import_script,
    parse_metrics,
    run_in_process,
)
from tagging_data import (
    ENTITY_TAGS,
    POS_TAGS,
    SMALL_MODEL,
    WORDS,
    generate_bio_lines,
    generate_conllu_lines,
    generate_review_lines,
    generate_sentences,
    load_dataset,
    write_lines,
)

import numpy as np
import pytest


def predict_with_stub(spec, text, tags):
    """Return the cells that birnn predict prints for `text`, if the model outputs `tags`."""

    def run_model(token_ids, lengths):
        assert lengths.tolist() == [len(tags)]
        assert token_ids.min() >= len(tag.SPECIAL_TOKENS)
        return np.eye(len(spec.labels))[[spec.labels.index(name) for name in tags]][None]

    [batch] = spec.load_inputs([text], ReadOptions())
    assert not batch.errors
    session = SimpleNamespace(make_callable=lambda fetch, feed_list: run_model)
    return [cell for [cell] in spec.predict(session, batch.values)]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [  # the results of seqeval's get_entities, with exclusive ends
        pytest.param("B-A I-A O B-A B-A", [(0, 2, "A"), (3, 4, "A"), (4, 5, "A")], id="bio"),
        pytest.param("I-A I-A I-B O I-A", [(0, 2, "A"), (2, 3, "B"), (4, 5, "A")], id="io"),
        pytest.param(
            "B-A E-A E-A S-A I-A",
            [(0, 2, "A"), (2, 3, "A"), (3, 4, "A"), (4, 5, "A")],
            id="invalid_bioes",
        ),
        pytest.param("B-a-b I-a-b S-a-b", [(0, 2, "a-b"), (2, 3, "a-b")], id="hyphenated_type"),
        pytest.param("B M E S B", [(0, 3, ""), (3, 4, ""), (4, 5, "")], id="bmes"),
    ],
)
def test_extract_spans_matches_seqeval(tags, expected):
    assert extract_spans(tags.split()) == expected


def test_compute_f1_matches_seqeval_example():
    targets = ["O O O B-MISC I-MISC I-MISC O", "B-PER I-PER O"]
    predictions = ["O O B-MISC I-MISC I-MISC I-MISC O", "B-PER I-PER O"]
    target_spans = [extract_spans(tags.split()) for tags in targets]
    predicted_spans = [extract_spans(tags.split()) for tags in predictions]
    assert compute_f1(target_spans, predicted_spans) == 0.5
    assert compute_f1(target_spans, predicted_spans, "PER") == 1
    assert compute_f1(target_spans, predicted_spans, "MISC") == 0


def test_dictionary_baseline_takes_longest_match():
    baseline = DictionaryBaseline({"": ["ab", "abc"]})
    assert baseline.predict_spans("abcxab", "") == [(0, 3, ""), (3, 4, ""), (4, 6, "")]
    assert baseline.predict_spans("abcxab", None) == [(0, 3, ""), (4, 6, "")]


@pytest.mark.parametrize("start_prefix", ["B", "I"], ids=["iob2", "iob1"])
def test_augmentation_preserves_context_and_span_types(start_prefix):
    def build_sentence(phrases):
        tokens, tags = [], []
        for phrase in phrases:
            first, *rest = ENTITY_TAGS.get(phrase, "O").split()
            follows_same_type = bool(tags) and tags[-1][1:] == first[1:]
            tokens += phrase.split()
            tags += [first if follows_same_type else first.replace("B", start_prefix), *rest]
        return Sentence(tokens, tags)

    def replace_spans_with_types(sentence):
        tokens = list(sentence.tokens)
        for start, end, span_type in reversed(extract_spans(sentence.tags)):
            assert ENTITY_TAGS[" ".join(tokens[start:end])].endswith(span_type)
            tokens[start:end] = [span_type]
        return tokens

    train = list(map(build_sentence, generate_sentences([*ENTITY_TAGS, "saw", "in"], 50)))
    copies = generate_augmented_sentences(train, 150, seed=0)
    templates = sorted(map(replace_spans_with_types, train * 3))
    assert sorted(map(replace_spans_with_types, copies)) == templates
    assert sum(copy not in train for copy in copies) > 50
    max_length = max(len(sentence.tokens) for sentence in train)
    assert max(len(copy.tokens) for copy in copies) == max_length


@pytest.mark.parametrize(
    ("train", "pattern"),
    [
        pytest.param(
            ["B-x I-x O B-y"] * 20 + ["O I-x"], "(O |B-x (I-x )*|B-y )+", id="bio_with_one_error"
        ),
        pytest.param(["B M E S"], "(S |B (M )*E )+", id="bmes"),
        pytest.param(["B-x E-x O U-y"], "(O |B-x E-x |U-y )+", id="bilou"),
        # As in CoNLL-2003, where B only separates adjacent spans.
        pytest.param(["I-x O I-x B-x"], "(O |I-x |B-x )+", id="iob1"),
        pytest.param(["PER O LOC"], "(O |PER |LOC )+", id="no_prefixes"),
    ],
)
def test_infer_allowed_transitions_matches_scheme(train, pattern):
    labels = sorted({label for tags in train for label in tags.split()})
    sentences = [Sentence([], tags.split()) for tags in train]
    allowed = np.array(infer_allowed_transitions(labels, sentences))
    for path in product(range(len(labels)), repeat=4):
        is_allowed = allowed[(-1, *path), (*path, -1)].all()
        assert is_allowed == bool(re.fullmatch(pattern, "".join(f"{labels[i]} " for i in path)))


@pytest.mark.parametrize("replacement", [r"\2", r"\2-\1"], ids=["bare_type", "type_first"])
def test_load_recognizes_span_tags_without_leading_prefix(tmp_path, replacement):
    def convert_tags(text):
        return re.sub(r"([BI])-(PER|LOC)", replacement, text)

    data = load_dataset(write_lines(tmp_path / "a.txt", map(convert_tags, generate_bio_lines())))
    assert data.score_name == "F1"
    tags = "B-PER I-PER O B-LOC B-PER O B-LOC I-LOC"
    assert extract_spans(convert_tags(tags).split()) == extract_spans(tags.split())


def test_load_layout_option_overrides_detection(tmp_path):
    path = write_lines(tmp_path / "a.txt", map(" ".join, generate_sentences(["so", "very", "a"])))
    assert load_dataset(path, layout="words").spec.reads == "words"


def test_load_chinese_conllu_defaults_to_word_segmentation(tmp_path):
    write_lines(tmp_path / "LICENSE.txt", ["Free to use."])
    write_lines(tmp_path / "zh.conllu", generate_conllu_lines())
    data = load_dataset(tmp_path)
    words = {
        "".join(tokens[start:end])
        for tokens, tags, *_ in data.train
        for start, end, _ in extract_spans(tags)
    }
    assert words == set(WORDS)
    assert predict_with_stub(data.spec, "我们去北京", "BESBE") == ["我们 去 北京"]


def test_load_conllu_target_selects_tag_column(tmp_path):
    data = load_dataset(write_lines(tmp_path / "zh.conllu", generate_conllu_lines()), target="upos")
    assert data.spec.labels == ["NOUN", "PRON", "PROPN", "VERB"]
    assert all(tags == [POS_TAGS[word] for word in words] for words, tags, *_ in data.train)
    cells = predict_with_stub(data.spec, "我们 去 北京", ["PRON", "VERB", "PROPN"])
    assert cells == ["我们/PRON 去/VERB 北京/PROPN"]
    [batch] = data.spec.load_inputs(["我们 去 北京", "我们去北京"], ReadOptions())
    assert list(batch.errors) == [1]  # a word tagger rejects unsegmented text


def test_load_splits_unbroken_file_between_words(tmp_path):
    words = [word for sentence in generate_sentences(WORDS, 3500) for word in sentence]
    tags_by_length = {1: "S", 2: "BE", 3: "BME"}
    lines = ["\t".join(row) for word in words for row in zip(word, tags_by_length[len(word)])]
    data = load_dataset(write_lines(tmp_path / "a.tsv", lines), max_length=10)
    assert max(len(sentence.tokens) for sentence in data.train) == 10
    for sentence in [*data.train, *data.valid, *data.test]:
        assert re.fullmatch("(S|BM*E)+", "".join(sentence.tags))
    assert predict_with_stub(data.spec, "我们去", "BES") == ["我们 去"]


def test_predict_segmentation_keeps_input_spaces():
    spec = tag.TaggerSpec("words", "character", [*tag.SPECIAL_TOKENS, *"我去北京"], list("BES"))
    assert predict_with_stub(spec, "我去北 京", "SSBE") == ["我 去 北 京"]


BIO_LINES = generate_bio_lines()
INVALID_DATASETS = {  # id: (file name, lines, --target, error code, error fields, value in message)
    "empty": ("a.txt", [], None, "empty_file", {}, "a.txt"),
    "unsegmented": (
        "a.txt", list(map("".join, generate_sentences(WORDS))), None,
        "unknown_layout", {"option": "--layout"}, "conllu",
    ),
    "five_sentences": ("a.txt", ["我们 去"] * 5, None, "too_few_examples", {}, " 20 "),
    "missing_tag": (
        "a.bio", [*BIO_LINES, "Bob"], None,
        "too_few_fields", {"line": len(BIO_LINES) + 1}, f"line {len(BIO_LINES) + 1}",
    ),
    "zero_among_span_tags": (
        "a.bio", [*BIO_LINES, "saw SN 0"], None, "invalid_tag", {"line": len(BIO_LINES) + 1}, "'0'",
    ),
    "numeric_tags": (
        "a.txt", ['{"tokens": ["a", "b", "c", "d", "e"], "tags": [0, 0, 0, 1, 2]}'] * 30, None,
        "numeric_tags", {}, "B-PER",
    ),
    "target_number": ("a.bio", BIO_LINES, "4", "column_not_found", {"option": "--target"}, " 3 "),
    "target_name": (
        "a.bio", BIO_LINES, "ner", "column_not_found", {"option": "--target"}, "1, 2, 3",
    ),
    "conllu_target": (
        "a.conllu", generate_conllu_lines(), "lemma",
        "column_not_found", {"option": "--target"}, "words, upos",
    ),
    "table_without_target": (
        "a.csv", generate_review_lines(), None, "missing_target", {"option": "--target"}, "mood",
    ),
    "id_target": ("a.csv", generate_review_lines(), "id", "labels_not_categorical", {}, "200"),
    "numeric_table": (
        "a.csv", ["x,label", *(f"{x},{x % 2}" for x in range(50))], None,
        "no_text_column", {"option": "--text"}, "a.csv",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", INVALID_DATASETS)
def test_load_rejects_invalid_dataset(tmp_path, case):
    name, lines, target, code, fields, value = INVALID_DATASETS[case]
    path = write_lines(tmp_path / name, lines)
    with expect_error(code, path=path, **fields) as error_info:
        load_dataset(path, target=target)
    assert value in str(error_info.value)


def test_tutorial_target_requires_data(tmp_path):
    result = run_in_process("13", "--target", "label", "--out", tmp_path / "run", status=2)
    assert_error(result.error, "missing_option", option="--data")


def test_classifier_final_states_depend_on_both_sentence_ends(graph):
    tutorial = import_script("13")
    spec = tag.TaggerSpec("sentences", "word", [*tag.SPECIAL_TOKENS, *"abc"], ["bad", "good"])
    tokens = tf.constant([[2, 3, 0], [4, 3, 0], [2, 4, 0], [2, 3, 4]])
    inputs = tutorial.Inputs(tokens, tf.constant([2] * 4), None, None, None, [])
    tf.set_random_seed(0)
    logits = tutorial.build_bi_lstm(tutorial.Options(n_hidden=4, pair_rows=11), spec, inputs)(0)
    for disabled_direction in ("fw", "bw"):
        with create_session() as session:
            kernel, _ = tf.trainable_variables(f".*/{disabled_direction}/")
            kernel.load(np.zeros(kernel.shape.as_list()), session)
            original, *edited = session.run(logits)[:, 0]
        # The rows differ from the first in the first token, the last token and the padding.
        assert (abs(np.array(edited) - original) > 1e-6).tolist() == [True, True, False]


def test_conv_classifier_sums_token_logits_without_padding(graph):
    tutorial = import_script("13")
    spec = tag.TunedTaggerSpec("sentences", "word", [*tag.SPECIAL_TOKENS, *"abc"], ["bad", "good"])
    tokens = tf.constant([[2, 0, 0], [3, 0, 0], [2, 3, 4]])
    inputs = tutorial.Inputs(tokens, tf.constant([1, 1, 2]), None, tf.zeros_like(tokens), None, [])
    logits = tutorial.build_conv_classifier(tutorial.Options(), spec, inputs)(0)
    with create_session() as session:
        tf.trainable_variables(".*bias")[0].load([1, -1], session)
        first, second, both = session.run(logits)
    np.testing.assert_allclose(both, (first + second) / np.sqrt(2), atol=1e-5)


def generate_drug_lines():
    """Return 300 sentences of words that hardly repeat. Those that start with "xy" are drugs."""
    rng = random.Random(0)
    lines = []
    for _ in range(300):
        for prefix, entity_tag in rng.choices([("xy", "B-DRUG"), ("zw", "O")], k=4):
            # The suffix, which selects the <unk> variant, is uninformative.
            lines.append(f"{prefix}{''.join(rng.choices('abcdefgh', k=5))} SN {entity_tag}")
        lines.append("")
    return lines


@pytest.mark.usefixtures("no_plots")
def test_tutorial_labels_seen_and_unseen_spans(train_tutorial, tmp_path):
    directory = tmp_path / "ner"
    directory.mkdir()
    write_lines(directory / "train.bio", generate_bio_lines(187) + generate_drug_lines())
    write_lines(directory / "dev.bio", generate_bio_lines(20, seed=1))
    write_lines(directory / "test.bio", generate_bio_lines(33, seed=2))
    run = train_tutorial("13", directory, *SMALL_MODEL)
    metrics = parse_metrics(run.stdout)
    assert (metrics["test sentences"], metrics["test F1 of LOC"]) == ("33", "1.0000")
    assert f" {600 - 187 - 300} " in run.stderr  # augmentation fills up to --min-sentences

    seen_row, unseen_row, *file_rows = run.predict(
        "Ann Lee saw New York.", "zwhhhhh xyaaaaa zwccccc", directory / "test.bio"
    )
    assert seen_row[1:] == [
        "Ann/B-PER Lee/I-PER saw/O New/B-LOC York/I-LOC ./O",
        "PER: Ann Lee | LOC: New York",
    ]
    assert unseen_row[2] == "DRUG: xyaaaaa"  # only the character CNN can tell these words apart
    assert len(file_rows) == 33
    assert "example:" not in run.stderr

    scores = parse_metrics(run_in_process("score", run.directory, directory).stdout)
    assert (scores["sentences"], scores["F1"]) == ("33", metrics["test F1"])


@pytest.mark.usefixtures("no_plots")
def test_tutorial_classifies_table_texts(train_tutorial, tmp_path):
    path = write_lines(tmp_path / "reviews.csv", generate_review_lines())
    run = train_tutorial("13", path, "--target", "mood", *SMALL_MODEL)
    assert parse_metrics(run.stdout)["test accuracy"] == "1.0000"
    assert json.loads((run.directory / "model.json").read_bytes())["text_column"] == "review"
    texts = ["The food was GREAT!", "awful " + "food " * 5000, "so very awful"]
    *rows, unknown_row = run.predict(*texts, "你好", status=2)
    assert unknown_row[1] == "NA"
    assert (rows[0][1], rows[2][1]) == ("good", "bad")
    assert rows == [run.predict(text)[0] for text in texts]
    assert [label for _, label, _ in run.predict(path)] == ["bad", "good"] * 100
    header, first_row, *_ = run.predict(path, "--header", "--id", "id")
    assert (header, first_row[:2]) == (["id", "prediction", "probability"], [f"id-{0:030}", "bad"])
