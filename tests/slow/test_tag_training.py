"""Tutorial 13 learns word segmentation and plain tags. tests/tasks/test_tag.py has the rest."""

from helpers import parse_metrics
from tagging_data import SMALL_MODEL, WORDS, generate_bio_lines, generate_sentences, write_lines

import pytest


def test_tutorial_segments_words(train_tutorial, tmp_path):
    path = write_lines(tmp_path / "a.txt", map(" ".join, generate_sentences(WORDS)), "gbk")
    run = train_tutorial("13", path, *SMALL_MODEL)
    metrics = parse_metrics(run.stdout)
    assert metrics["test F1"] == metrics["test F1 of a dictionary"] == "1.0000"
    assert (run.directory / "tags.png").exists()

    texts = ["我们今天去图书馆看书", "我看北京天气" * 500, "我去北 京"]
    rows = run.predict(write_lines(tmp_path / "new.txt", texts, "gbk"))
    assert [segmentation for _, segmentation in rows] == [
        "我们 今天 去 图书馆 看 书",
        " ".join(["我 看 北京 天气"] * 500),
        "我 去 北 京",
    ]
    valid_row, blank_row, _ = run.predict(texts[0], " ", "missing.txt", status=2)
    assert valid_row == rows[0]
    assert blank_row[:2] == [" ", "NA"]


@pytest.mark.usefixtures("no_plots")
def test_tutorial_needs_backward_cell_for_ambiguous_prefix(train_tutorial, tmp_path):
    sentences = generate_sentences(["我", "我们", "去"], 300)
    path = write_lines(tmp_path / "a.txt", map(" ".join, sentences))

    def get_test_f1(*options):
        run = train_tutorial("13", path, *SMALL_MODEL, "--no-crf", *options)
        return float(parse_metrics(run.stdout)["test F1"])

    assert get_test_f1("--forward-only") < 0.9 < get_test_f1()


@pytest.mark.usefixtures("no_plots")
def test_tutorial_scores_plain_tags_by_accuracy(train_tutorial, tmp_path):
    run = train_tutorial(
        "13", write_lines(tmp_path / "a.txt", generate_bio_lines()), "--target", 2, *SMALL_MODEL
    )
    assert parse_metrics(run.stdout)["test accuracy"] == "1.0000"
    assert run.predict("Bob saw") == [["Bob saw", "Bob/NN saw/SN"]]
