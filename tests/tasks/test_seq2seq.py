"""Loading, batching, metrics and predictions for the seq2seq task."""

import gzip
import json
import re
from types import SimpleNamespace
from unittest.mock import patch

from common.data.tokenizers import TOKENIZERS
from common.parsers.read_options import ReadOptions
from common.tasks import seq2seq
from common.tasks.seq2seq.metrics import compute_edit_distance, compute_error_rates
from common.tasks.seq2seq.spec import TextEncoder
from helpers import expect_error, parse_metrics, parse_tsv, run_in_process

import numpy as np
import pytest

DIGIT_NAMES = "zero one two three four five six seven eight nine".split()
NUMBER_PAIRS = "".join(
    f"{number}\t{' '.join(DIGIT_NAMES[int(digit)] for digit in str(number))}\n"
    for number in range(1000)
)
SENTENCE_PAIRS = NUMBER_PAIRS.replace("\t", "\tIt is ").replace("\n", ".\n")


@pytest.fixture(scope="module")
def run_09(tmp_path_factory):
    """Tutorial 09, trained on SENTENCE_PAIRS."""
    directory = tmp_path_factory.mktemp("seq2seq")
    (directory / "pairs.tsv").write_text(SENTENCE_PAIRS)
    paths = ("--data", directory / "pairs.tsv", "--out", directory / "run")
    with patch("common.plots.learning_curve"):
        result = run_in_process("09", "--quick", *paths, "--rnn-num-layers", 1, "--batch-size", 32)
    return SimpleNamespace(directory=directory / "run", stdout=result.stdout)


def predict_rows(run, *inputs, status=0):
    return parse_tsv(run_in_process("predict", run.directory, *inputs, status=status).stdout)


def load_pairs(tmp_path, text, encoding="utf-8"):
    (tmp_path / "pairs.tsv").write_bytes(text.encode(encoding))
    return seq2seq.load(seq2seq.PairOptions(data=str(tmp_path / "pairs.tsv")))


def compute_fingerprint(data):
    return data.compute_fingerprint({"tokens": [data.spec.source.tokens, data.spec.target.tokens]})


def test_load_cmudict_splits_by_word_and_strips_stress():
    data = seq2seq.load(seq2seq.PairOptions())
    pronunciations = {**data.valid, **data.test}
    for source, target in data.train:
        assert source not in data.test
        pronunciations.setdefault(source, []).append(target)
    assert sorted(pronunciations["read"]) == ["R EH D", "R IY D"]
    assert not any("(" in word for word in pronunciations)
    assert len(data.spec.target.tokens) == 4 + 39  # special tokens and phonemes


def test_predict_is_independent_of_batch(run_09):
    sources = ["7", "472", "12345678901234567890", "90210", "1'000"]
    batched_rows = predict_rows(run_09, *sources)
    assert [row[0] for row in batched_rows] == sources
    for source, batched_text, batched_probability in batched_rows[:2]:
        [(_, text, probability)] = predict_rows(run_09, source)
        assert text == batched_text != ""
        assert float(probability) == pytest.approx(float(batched_probability), abs=2e-4)


def test_predict_reports_invalid_inputs_and_continues(run_09, tmp_path):
    (tmp_path / "sources.txt").write_text("472\n\n猫\n" + "1" * 201, encoding="utf-8")
    rows = predict_rows(run_09, "472", tmp_path / "sources.txt", "missing.txt", status=2)
    literal_row, file_row, blank_row, unknown_row, long_row, missing_row = rows
    assert blank_row == [""]
    assert literal_row[:2] == file_row[:2]
    assert unknown_row[1] == long_row[1] == missing_row[1] == "NA"
    assert "'猫'" in unknown_row[2]
    assert re.findall(r"\d+", long_row[2]) == ["201", "200"]
    assert "missing.txt" in missing_row[2]


def test_09_learns_sentences_with_punctuation(run_09):
    metrics = parse_metrics(run_09.stdout)
    sentence_error, word_error, baseline_error = (
        float(metrics[f"test {name}"].rstrip("%"))
        for name in ("sentence error", "word error", "word error of the commonest target")
    )
    assert sentence_error < 20
    assert word_error < 5
    assert baseline_error > 30
    assert predict_rows(run_09, "472")[0][1] == "It is four seven two."


def test_load_splits_punctuation_from_words(tmp_path):
    tokens = load_pairs(tmp_path, SENTENCE_PAIRS).spec.target.tokens
    assert "two" in tokens
    assert "two." not in tokens


def test_load_is_independent_of_layout(tmp_path):
    expected = compute_fingerprint(load_pairs(tmp_path, NUMBER_PAIRS))
    with_attribution = NUMBER_PAIRS.replace("\n", "\tCC-BY\n")
    lexicon = ";;; numbers\n" + NUMBER_PAIRS.replace("\t", "  ")
    target_first = "target\tsource\n" + re.sub(r"(.*)\t(.*)", r"\2\t\1", NUMBER_PAIRS)
    for text in (with_attribution, lexicon, target_first):
        assert compute_fingerprint(load_pairs(tmp_path, text)) == expected
    for suffix, lines in zip(("en", "de"), zip(*parse_tsv(NUMBER_PAIRS))):
        content = "\r\n".join(lines).replace("one two", "one\rtwo").encode()
        (tmp_path / f"train.{suffix}.gz").write_bytes(gzip.compress(content))
    data = seq2seq.load(seq2seq.PairOptions(data=str(tmp_path), source="en"))
    assert compute_fingerprint(data) == expected


def test_load_excel_export(tmp_path):
    quoted_pairs = NUMBER_PAIRS.replace("\t", '\t"').replace("\n", '"\t\r\n')
    data = load_pairs(tmp_path, "Numbers in words\r\n\t\r\n" + quoted_pairs, "utf-16")
    assert data.train == load_pairs(tmp_path, NUMBER_PAIRS).train


def test_load_rejects_line_without_tab(tmp_path):
    with expect_error("malformed_line", line=3):
        load_pairs(tmp_path, NUMBER_PAIRS.replace("2\t", "2 ", 1))


def test_load_rejects_comma_separated_pairs(tmp_path):
    with expect_error("unknown_layout", path=tmp_path / "pairs.tsv"):
        load_pairs(tmp_path, NUMBER_PAIRS.replace("\t", ","))


@pytest.mark.parametrize("long_file", ["train.src", "train.tgt"])
def test_load_length_limit_boundary(tmp_path, long_file):
    def load_with_length(length):
        for name in ("train.src", "train.tgt"):
            last_line = "1" * (length if name == long_file else 1)
            (tmp_path / name).write_text("\n".join([*map(str, range(40)), last_line]))
        return seq2seq.load(seq2seq.PairOptions(data=str(tmp_path)))

    [batch] = load_with_length(200).spec.load_inputs(["1" * 200, "1" * 201], ReadOptions())
    assert list(batch.errors) == [1]
    with expect_error("size_limit_exceeded", path=tmp_path / long_file, line=41):
        load_with_length(201)


@pytest.mark.parametrize(("word_count", "expected"), [(20_000, 20_000), (20_100, 20_000)])
def test_encoder_vocabulary_limit_boundary(word_count, expected):
    texts = [f"w{index} w{index}" for index in range(word_count)]
    assert len(TextEncoder.from_texts(texts, lower=False, min_count=2).tokens) == 4 + expected


def test_batches_limit_logits_for_large_vocabulary(tmp_path):
    word_ids = np.random.RandomState(0).randint(20_000, size=[400, 150])
    lines = (
        f"{index}\t" + " ".join(f"w{word_id}" for word_id in row)
        for index, row in enumerate(word_ids)
    )
    data = load_pairs(tmp_path, "\n".join(lines))
    _, _, targets, _ = data.batch(data.batches(128, max_tokens=5000, seed=0).at(1))
    assert 10_000_000 < targets.size * len(data.spec.target.tokens) <= 25_000_000
    assert len(data.batches(128, max_tokens=0, seed=0).at(1)) > 100


def test_compute_edit_distance_matches_recursive_definition():
    def compute_recursively(first, second):
        if not first or not second:
            return len(first + second)
        return min(
            compute_recursively(first[1:], second[1:]) + (first[0] != second[0]),
            compute_recursively(first[1:], second) + 1,
            compute_recursively(first, second[1:]) + 1,
        )

    random = np.random.RandomState(0)
    for _ in range(100):
        first, second = (list(random.choice(list("abc"), random.randint(6))) for _ in range(2))
        assert compute_edit_distance(first, second) == compute_recursively(first, second)


def test_compute_error_rates_counts_unknown_as_one_token():
    references = {"a": ["Call Ann now."]}
    assert compute_error_rates(["Call <unk> now."], references, TOKENIZERS["prose"]) == (1, 1 / 4)


def test_load_excludes_singletons_from_spec(tmp_path):
    lines = (f"call 555{number:04} now\truf 666{number:04} an\n" for number in range(40))
    spec_text = json.dumps(load_pairs(tmp_path, "".join(lines)).spec.to_json())
    assert re.findall(r"call|555\d+|666\d+", spec_text) == ["call"]


def test_load_rejects_pairs_without_repeated_token(tmp_path):
    with expect_error("empty_vocabulary"):
        load_pairs(tmp_path, "".join(f"a{n} b{n}\tc{n} d{n}\n" for n in range(40)))


def test_load_rejects_duplicate_column_name(tmp_path):
    (tmp_path / "pairs.tsv").write_text("text\ttext\n" + NUMBER_PAIRS)
    with expect_error("duplicate_column", option="--source"):
        seq2seq.load(seq2seq.PairOptions(data=str(tmp_path / "pairs.tsv"), source="text"))


def test_load_parallel_files_with_blank_last_line(tmp_path):
    lines = "".join(f"{number}\n" for number in range(40))
    (tmp_path / "train.src").write_text(lines + "\n")
    (tmp_path / "train.tgt").write_text(lines + "40\n\n\n")
    data = seq2seq.load(seq2seq.PairOptions(data=str(tmp_path)))
    assert all(source == target for source, target in data.train)
    (tmp_path / "train.src").write_text(lines)
    with expect_error("line_count_mismatch"):
        seq2seq.load(seq2seq.PairOptions(data=str(tmp_path)))


SHORT_PAIRS = "".join(NUMBER_PAIRS.splitlines(keepends=True)[:120])
LEXICON = SHORT_PAIRS.replace("\t", " ")
WITH_HEADER = "id\tsource\ttarget\n" + re.sub(r"(?m)^(?=.)", "9\t", SHORT_PAIRS)
PHRASES = "".join(f"{a} {b}\t{b} {a}\n" for a in DIGIT_NAMES for b in DIGIT_NAMES)


@pytest.mark.parametrize(
    ("training_text", "text", "layout", "expected"),
    [
        pytest.param(LEXICON, ";;; c\n12(2) one two\n\n3 three\n4", None,
                     {2: "12", 4: "3", 5: "4"}, id="lexicon"),
        pytest.param(SHORT_PAIRS, "12 one two\n", None, {1: "12"}, id="lexicon_after_columns"),
        pytest.param(LEXICON, "12 34\n56 7\n", None, {1: "12 34", 2: "56 7"}, id="no_known_target"),
        pytest.param(LEXICON, "12 one\n", "text", {1: "12 one"}, id="forced_text"),
        pytest.param(LEXICON, "12 34\n", "lexicon", {1: "12"}, id="forced_lexicon"),
        pytest.param(PHRASES, "one two\nsix one\n", None, {1: "one two", 2: "six one"},
                     id="same_vocabulary"),
        pytest.param(SHORT_PAIRS, "12\tone two\n\n3\n", None, {1: "12", 3: "3"}, id="columns"),
        pytest.param(WITH_HEADER, "target\tid\tx\tsource\none\t5\t\t1\n", None, {2: "1"},
                     id="reordered_header"),
        pytest.param(SHORT_PAIRS, "target\tsource\none\t1\n", None, {2: "1"}, id="new_header"),
        pytest.param(WITH_HEADER, "5\t1\tone\n", None, {1: "1"}, id="omitted_header"),
        pytest.param(PHRASES, "id\tinput\n5\tone two\n", None, {2: "one two"}, id="id_column"),
    ],
)  # fmt: skip
def test_load_inputs_finds_source_of_each_line(tmp_path, training_text, text, layout, expected):
    spec = seq2seq.Translator.from_json(load_pairs(tmp_path, training_text).spec.to_json())
    (tmp_path / "new.txt").write_text(text)
    [batch] = spec.load_inputs([str(tmp_path / "new.txt")], ReadOptions(layout=layout))
    assert dict(zip(batch.line_numbers, batch.names)) == expected
    assert batch.line_count == len(text.splitlines())


def test_load_inputs_of_cmudict_model_ignores_stress(tmp_path):
    spec = load_pairs(tmp_path, LEXICON).spec
    spec.inherit_options({"data": None})
    (tmp_path / "new.txt").write_text("12 one1 two0\n")
    [batch] = spec.load_inputs([str(tmp_path / "new.txt")], ReadOptions())
    assert batch.names == ["12"]


def test_predict_id_column_of_pair_file(run_09, tmp_path):
    (tmp_path / "new.tsv").write_text("key\tsource\nk1\t472\n")
    rows = predict_rows(run_09, tmp_path / "new.tsv", "--id", "key")
    assert [row[:2] for row in rows] == [[""], ["k1", "It is four seven two."]]


@pytest.mark.usefixtures("no_plots")
def test_score_parallel_test_split_matches_run(train_tutorial, tmp_path):
    (tmp_path / "data").mkdir()
    rows = parse_tsv(SHORT_PAIRS)
    for split, split_rows in (("train", rows[:100]), ("test", rows[100:])):
        for language, lines in zip(("fr", "de"), zip(*split_rows)):
            (tmp_path / "data" / f"{split}.{language}").write_text("\n".join(lines))
    options = "--source fr --rnn-size 8 --rnn-num-layers 1 --epochs 1 --min-epoch-updates 20"
    run = train_tutorial("09", tmp_path / "data", *options.split())
    metrics = parse_metrics(run_in_process("score", run.directory, tmp_path / "data").stdout)
    expected = {
        label: value for label, value in parse_metrics(run.stdout).items() if "test" in label
    }
    assert {f"test {label}": value for label, value in metrics.items()} == expected
    assert (metrics["sentences"], len(metrics)) == ("20", 4)
    error = run_in_process("score", run.directory, tmp_path / "data" / "test.fr", status=2).error
    assert error.code == "unknown_layout"
