"""Training the language models on the user's text until they fit it, or overfit it."""

import re

from common.datasets.download import fetch_dataset
from common.datasets.registry import PTB
from common.runs.trained_model import TrainedModel
from helpers import parse_metrics, read_run_json, run_in_process

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("no_plots")

SENTENCES = ["今天早上我们去河边散步。", "小猫在窗台上晒太阳，一动也不动。", "老师说，明天会下雨。"]


def test_02_learns_chinese_without_text_options(train_tutorial, tmp_path):
    lines = [SENTENCES[index] + "\n" for index in np.random.RandomState(0).randint(3, size=600)]
    (tmp_path / "prose.txt").write_bytes("".join(lines).encode("gb18030"))
    options = ("--lstm-size", 32, "--num-steps", 10, "--epochs", 4)
    run = train_tutorial("02", tmp_path / "prose.txt", *options)
    assert TrainedModel(run.directory).spec.tokeniser == "characters"
    assert float(parse_metrics(run.stdout)["valid perplexity, state carried"]) < 2
    sample = run_in_process("sample", run.directory, "--prompt", "小猫在", "--temperature", 0)
    assert sample.stdout.splitlines()[0] == SENTENCES[1]


@pytest.mark.parametrize(
    ("tutorial", "options"),
    [
        pytest.param("03", ["--max-epoch", 12, "--batch-size", 4, "--num-steps", 5], id="03"),
        pytest.param("11", ["--batch-size", 8], id="11"),
    ],
)
def test_overfitted_run_keeps_best_weights_and_prints_baseline(
    train_tutorial, tmp_path, tutorial, options
):
    ptb_lines = (fetch_dataset(PTB) / "ptb.valid.txt").read_text().splitlines(keepends=True)
    # Each training line occurs twice, so that no word is too rare for the vocabulary.
    train_text, test_text = "".join(ptb_lines[:40]) * 2, "".join(ptb_lines[60:90])
    (tmp_path / "data").mkdir()
    for split, text in (("train", train_text), ("valid", test_text), ("test", test_text)):
        (tmp_path / "data" / f"{split}.txt").write_text(text)
    run = train_tutorial(tutorial, tmp_path / "data", "--hidden-size", 64, "--epochs", 12, *options)
    metrics = parse_metrics(run.stdout)
    valid_perplexities = list(map(float, re.findall(r"Valid Perplexity: (.*)", run.stdout)))
    assert len(valid_perplexities) == 12
    assert valid_perplexities[-1] > 1.1 * min(valid_perplexities)
    score = run_in_process("score", run.directory, tmp_path / "data" / "test.txt")
    assert parse_metrics(score.stdout)["perplexity"] == metrics["Test Perplexity"]
    test_perplexity = read_run_json(run.directory)["results"]["test_perplexity"]
    assert test_perplexity == pytest.approx(min(valid_perplexities), rel=0.08)

    train, test = (text.replace("\n", "<eos>").split() for text in (train_text, test_text))
    probabilities = [train.count(word if word in train else "<unk>") / len(train) for word in test]
    baseline = float(metrics["Test Perplexity of token frequencies"])
    assert baseline == pytest.approx(np.exp(-np.log(probabilities).mean()), rel=0.03)


def test_sample_first_line_has_training_format(train_tutorial, tmp_path):
    random = np.random.RandomState(0)
    template = "{}{}{}{}{}，{}{}{}{}{}。" * 2 + "\n"
    poems = (template.format(*random.choice([*"春江花月夜山"], 20)) for _ in range(5000))
    (tmp_path / "poems.txt").write_text("".join(poems), encoding="utf-8")
    run = train_tutorial("11", tmp_path / "poems.txt", "--hidden-size", 48, "--batch-size", 16)
    for seed in range(3):
        options = ("--prompt", "春", "--length", 25, "--top-k", 4, "--seed", seed)
        text = run_in_process("sample", run.directory, *options).stdout
        assert re.match(r"(\w{5}，\w{5}。){2}\n", text)
