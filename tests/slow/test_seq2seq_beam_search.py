"""birnn predict with tutorial 14's attention and beam search."""

from helpers import parse_tsv, run_in_process

import pytest


def test_predict_is_independent_of_batch(quick_run):
    directory = quick_run("14").directory
    words = ["a", "cat", "Internationalization", "hello", "o'clock"]
    batched_rows = parse_tsv(run_in_process("predict", directory, *words).stdout)
    assert [row[0] for row in batched_rows] == words
    for word, batched_text, batched_probability in batched_rows[:2]:
        [(_, text, probability)] = parse_tsv(run_in_process("predict", directory, word).stdout)
        assert text == batched_text != ""
        assert float(probability) == pytest.approx(float(batched_probability), abs=2e-4)
