"""The choice of tokenizer."""

from common.data.tokenizers import choose_tokenizer

import pytest

PROSE = ["The cat sat.", "The dog sat."] * 5
NAMES = ["anna", "bert", "carl"]
UNSEGMENTED = ["今天天气很好"] * 5
SEGMENTED = ["今天 天气 很 好"] * 5


@pytest.mark.parametrize(
    ("texts", "task", "unit", "expected"),
    [
        pytest.param(PROSE, "language", None, "prose", id="language_prose"),
        pytest.param(PROSE, "language", "char", "verbatim", id="language_unit_char"),
        pytest.param(["a <unk> b"], "language", None, "spaces", id="language_pretokenized"),
        pytest.param(NAMES, "language", None, "characters", id="language_word_list"),
        pytest.param(NAMES, "language", "word", "prose", id="language_unit_word"),
        pytest.param(UNSEGMENTED, "language", None, "characters", id="language_unsegmented"),
        pytest.param(SEGMENTED, "language", None, "prose", id="language_segmented"),
        pytest.param(NAMES, "seq2seq", None, "characters", id="seq2seq_words"),
        pytest.param(["K AE T", "D AO G"], "seq2seq", None, "spaces", id="seq2seq_phonemes"),
        pytest.param(PROSE, "seq2seq", None, "prose", id="seq2seq_prose"),
        pytest.param(SEGMENTED, "tag", None, "characters", id="tag_segmented"),
        pytest.param(NAMES, "tag", None, "prose", id="tag_words"),
    ],
)
def test_choose_tokenizer(texts, task, unit, expected):
    assert choose_tokenizer(texts, task, unit) == expected
