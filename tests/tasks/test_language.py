"""Loading text for the language models, and birnn sample and birnn score."""

import gzip
import zipfile
from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

from common.data.tokenizers import TOKENIZERS
from common.data.vocabulary import Vocabulary
from common.datasets.download import fetch_dataset
from common.datasets.registry import PTB
from common.options import TextOptions
from common.parsers.files import decode_text
from common.tasks import language
from common.tasks.language.sampling import sample_token
from helpers import (
    assert_error,
    expect_error,
    parse_metrics,
    parse_tsv,
    run_in_process,
)

import numpy as np
import pytest

SENTENCES = ["今天早上我们去河边散步。", "小猫在窗台上晒太阳，一动也不动。", "老师说，明天会下雨。"]
PROSE = "".join(SENTENCES[index] + "\n" for index in np.random.RandomState(0).randint(3, size=600))


@pytest.fixture(scope="module")
def ptb_lines():
    return (fetch_dataset(PTB) / "ptb.valid.txt").read_text().splitlines(keepends=True)


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory, ptb_lines):
    """Tutorial 03, trained on 400 lines of Penn Treebank and tested on the next 40."""
    data_directory = tmp_path_factory.mktemp("data")
    directory = tmp_path_factory.mktemp("language") / "run"
    (data_directory / "train.txt").write_text("".join(ptb_lines[:400]))
    (data_directory / "test.txt").write_text("".join(ptb_lines[400:440]))
    options = ("--hidden-size", 16, "--num-steps", 5, "--epochs", 1, "--out", directory)
    with patch("common.plots.learning_curve"):
        stdout = run_in_process("03", "--data", data_directory, *options).stdout
    return SimpleNamespace(
        directory=directory, stdout=stdout, test_file=data_directory / "test.txt"
    )


def load_corpus(tmp_path, content, **options):
    (tmp_path / "text.txt").write_bytes(content)
    return language.load(TextOptions(data=str(tmp_path / "text.txt"), **options))


def compute_fingerprint(corpus):
    return corpus.compute_fingerprint(corpus.spec.to_json())


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(PROSE.encode("gb18030"), id="gb18030"),
        pytest.param(PROSE.encode("utf-8-sig"), id="byte_order_mark"),
        pytest.param(PROSE.encode("utf-16"), id="utf_16"),
        pytest.param(PROSE.replace("\n", " \r\n\r\n\u3000\u3000").encode(), id="whitespace"),
    ],
)
def test_load_normalizes_encoding_and_whitespace(tmp_path, content):
    actual, expected = load_corpus(tmp_path, content), load_corpus(tmp_path, PROSE.encode())
    np.testing.assert_equal(actual.get_arrays(), expected.get_arrays())
    assert actual.spec.vocabulary == expected.spec.vocabulary


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        pytest.param("100\tn 1 0 0 é\n" * 40, "utf-8", id="utf_8"),
        pytest.param("a,b,房价\n" + "1.5,x,7\n" * 60, "gb18030", id="gb18030"),
        pytest.param("老師說，明天會下雨，我們就不去河邊了。\n" * 5, "big5", id="big5"),
        pytest.param("今日は天気がいいので、公園へ行きます。\n" * 5, "cp932", id="cp932"),
        pytest.param("area,city\n" + "1.5,Zürich\n2,Bern\n" * 30, "cp1252", id="cp1252"),
    ],
)
def test_decode_text_with_few_non_ascii_characters(text, encoding):
    assert decode_text(text.encode(encoding), "text").text == text


def test_load_splits_punctuation_and_builds_vocabulary_from_train(tmp_path):
    text = "The cat sat, didn't it?\n" * 95 + "Zebras graze here, they do.\n" * 5
    corpus = load_corpus(tmp_path, text.encode())
    assert corpus.vocabulary.decode(corpus.train[:8]) == "The cat sat, didn't it?\n"
    assert "Zebras" not in corpus.vocabulary.tokens
    assert corpus.vocabulary.unk_id in corpus.test
    assert "t" in load_corpus(tmp_path, text.encode(), unit="char").vocabulary.tokens


def test_load_ptb_directory_differs_only_in_singletons():
    from_directory = language.load(TextOptions(data=str(fetch_dataset(PTB))))
    built_in = language.load(TextOptions())
    is_singleton = np.bincount(built_in.train) == 1
    assert 0 < is_singleton.sum() == 10_000 - len(from_directory.vocabulary)
    for actual, ids in zip(from_directory.get_arrays(), built_in.get_arrays()):
        np.testing.assert_equal(
            actual, np.where(is_singleton[ids], built_in.vocabulary.unk_id, ids)
        )


@pytest.mark.parametrize("seed", range(5), ids="seed_{}".format)
def test_prose_tokenizer_round_trips(seed):
    fragments = ["Tom", "it's", "naïve", "हिन्दी", " ", " ", " ", ",", ".", '"', "(", "-", "3", "’"]
    line = " ".join("".join(np.random.RandomState(seed).choice(fragments, 80)).split())
    vocabulary = Vocabulary(["<eos>", "<unk>", *set(TOKENIZERS["prose"](line))], "prose")
    assert vocabulary.decode(vocabulary.encode(line)) == line


def test_prose_tokenizer_keeps_combining_marks():
    assert TOKENIZERS["prose"]("हिन्दी भाषा") == ["हिन्दी", "भाषा"]


def test_load_compressed_files_and_directories(tmp_path):
    expected = compute_fingerprint(load_corpus(tmp_path, PROSE.encode()))
    (tmp_path / "book.txt.gz").write_bytes(gzip.compress(PROSE.encode()))
    with zipfile.ZipFile(tmp_path / "book.txt.zip", "w") as archive:
        archive.writestr("book.txt", PROSE)
    lines = PROSE.splitlines(keepends=True)
    lines_by_file = {
        "chapters/2.txt": lines[:99],
        "chapters/10.txt": lines[99:],
        "single/testament_train.txt": lines,  # "testament" must not count as "test"
    }
    for name, file_lines in lines_by_file.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(file_lines), encoding="utf-8")
    for name in ("book.txt.gz", "book.txt.zip", "chapters", "single"):
        corpus = language.load(TextOptions(data=str(tmp_path / name)))
        assert compute_fingerprint(corpus) == expected, name


def test_load_tokenizes_word_list_by_character(tmp_path):
    random = np.random.RandomState(0)
    names = "\n".join("".join(random.choice([*"abcdefg"], 6)) for _ in range(500))
    assert load_corpus(tmp_path, names.encode()).spec.tokeniser == "characters"


def test_load_rejects_numeric_text(tmp_path):
    with expect_error("numeric_text", option="--unit"):
        load_corpus(tmp_path, b"a,b\n" + b"1.5,27\n" * 100)


def test_load_reports_line_of_invalid_byte(tmp_path):
    with expect_error("invalid_encoding", line=601):
        load_corpus(tmp_path, PROSE.encode() + "猫".encode()[:2])


def test_score_matches_test_perplexity_and_counts_tokens(tiny_run, ptb_lines):
    result = run_in_process("score", tiny_run.directory, tiny_run.test_file)
    metrics, run_metrics = parse_metrics(result.stdout), parse_metrics(tiny_run.stdout)
    assert metrics["perplexity"] == run_metrics["Test Perplexity"]
    baseline = parse_metrics(result.stderr)["perplexity of token frequencies"]
    assert baseline == run_metrics["Test Perplexity of token frequencies"]
    directory = tiny_run.test_file.parent
    assert run_in_process("score", tiny_run.directory, directory).stdout == result.stdout
    words = tiny_run.test_file.read_text().split()
    assert int(metrics["tokens"]) == len(words) + 40
    counts = Counter("".join(ptb_lines[:380]).split())  # about 20 lines are for validation
    unknown_count = sum(counts[word] < 2 for word in words)
    assert int(metrics["unknown tokens"]) == pytest.approx(unknown_count, abs=9)


def test_score_lines_is_independent_of_other_lines(tiny_run, tmp_path):
    fluent, shuffled = "the company said it will", "will said the it company"
    (tmp_path / "all.txt").write_text(f"{shuffled} and so on\n{fluent}\n\n{shuffled}\n")
    (tmp_path / "one.txt").write_text(fluent)
    all_lines = run_in_process("score", tiny_run.directory, tmp_path / "all.txt", "--lines")
    one_line = run_in_process("score", tiny_run.directory, tmp_path / "one.txt")
    rows = parse_tsv(all_lines.stdout)
    assert [row[1] for row in rows[1:3]] == [fluent, shuffled]
    expected = float(parse_metrics(one_line.stdout)["perplexity"])
    assert float(rows[1][0]) == pytest.approx(expected, rel=1e-4)


def test_sample_is_seeded_and_counts_unknown_tokens(tiny_run):
    def run_sample(*options):
        prompt_options = ("--prompt", "The xyzzy said", "--length", 30)
        return run_in_process("sample", tiny_run.directory, *prompt_options, *options)

    result = run_sample("--seed", 1)
    assert result.stdout.startswith("The xyzzy said")
    assert len(result.stdout.split()) + result.stdout.count("\n") == 3 + 30 + 1
    assert "<unk>: 1" in result.stderr
    assert result.stdout == run_sample("--seed", 1).stdout != run_sample("--seed", 2).stdout
    assert run_sample("--top-k", 1).stdout == run_sample("--temperature", 0).stdout


@pytest.mark.parametrize(
    ("temperature", "top_k", "expected"),
    [
        pytest.param(1, 0, [0.1, 0.6, 0.3], id="unchanged"),
        pytest.param(0.5, 0, [1 / 46, 36 / 46, 9 / 46], id="temperature"),
        pytest.param(1, 2, [0, 2 / 3, 1 / 3], id="top_k"),
    ],
)
def test_sample_token_distribution(temperature, top_k, expected):
    random = np.random.RandomState(0)
    ids = [sample_token(np.log([0.1, 0.6, 0.3]), temperature, top_k, random) for _ in range(4000)]
    np.testing.assert_allclose(np.bincount(ids) / 4000, expected, atol=0.03)


def test_predict_rejects_language_model(tiny_run):
    result = run_in_process("predict", tiny_run.directory, "word", status=2)
    assert_error(result.error, "wrong_task")


@pytest.mark.usefixtures("no_plots")
def test_sample_rejects_run_without_model(tmp_path):
    run_in_process("05", "--quick", "--out", tmp_path / "run")
    assert_error(run_in_process("sample", tmp_path / "run", status=2).error, "no_checkpoint")


def test_03_prints_no_demonstrations_on_own_data(tiny_run):
    assert tiny_run.stdout.startswith("Epoch: 1 ")


@pytest.mark.usefixtures("no_plots")
def test_11_unit_char_keeps_indentation_and_blank_lines(train_tutorial, tmp_path):
    block = "if a:\n  b\n\tc \n\n"
    corpus = load_corpus(tmp_path, (block * 300).encode(), unit="char")
    assert corpus.vocabulary.decode(np.concatenate(corpus.get_arrays())) == block * 300
    options = ("--unit", "char", "--hidden-size", 16, "--batch-size", 4, "--num-steps", 5)
    run = train_tutorial(
        "11", tmp_path / "text.txt", *options, "--epochs", 1, "--learning-rate", 0.05
    )
    prompt_options = ("--prompt", "if a:\n ", "--length", 23, "--temperature", 0)
    assert run_in_process("sample", run.directory, *prompt_options).stdout == block * 2 + "\n"
    (tmp_path / "one.txt").write_text(block)
    stdout = run_in_process("score", run.directory, tmp_path / "one.txt").stdout
    assert parse_metrics(stdout)["tokens"] == str(len(block))


def test_load_ptb_by_character_ignores_padding(monkeypatch, tmp_path, ptb_lines):
    (tmp_path / "train.txt").write_text("".join(ptb_lines[:50]))
    monkeypatch.setattr("common.tasks.language.loading.fetch_dataset", lambda _: tmp_path)
    corpus = language.load(TextOptions(unit="char"))
    assert corpus.vocabulary.tokens[corpus.train[0]] == ptb_lines[0].lstrip()[0] != ptb_lines[0][0]


def test_load_excludes_singletons_from_pretokenized_text(tmp_path):
    text = "call 5550123 now\n" + "call <unk> now\n" * 40
    assert set(load_corpus(tmp_path, text.encode()).spec.vocabulary) == {
        "call",
        "now",
        "<unk>",
        "<eos>",
    }


def test_load_vocabulary_limit_boundary(tmp_path):
    words = " ".join(f"w{index}" for index in range(200_000))
    text = f"{words} <unk>\n" * 2 + "w0 " * 50_000
    assert len(load_corpus(tmp_path, text.encode(), vocab_size=200_000).vocabulary) == 200_000
    error = run_in_process("11", "--vocab-size", 200_001, status=2).error
    assert_error(error, "invalid_argument", option="--vocab-size")
