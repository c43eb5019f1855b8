"""Padding, batched inference, and training batches of similar length."""

from common.data.batching import BatchesByLength, pad_sequences, predict_in_batches

import numpy as np
import pytest


def test_pad_sequences_pads_at_end():
    padded, lengths = pad_sequences([[5], [], range(1, 4)], -1)
    assert padded.tolist() == [[5, -1, -1], [-1, -1, -1], [1, 2, 3]]
    assert lengths.tolist() == [1, 0, 3]
    assert padded.dtype == lengths.dtype == np.int32


def test_pad_sequences_keeps_feature_axis():
    padded, _ = pad_sequences([np.array([[1, 2]]), np.array([[3, 4], [5, 6]])], 0, np.int64)
    assert padded.tolist() == [[[1, 2], [0, 0]], [[3, 4], [5, 6]]]
    assert padded.dtype == np.int64


@pytest.mark.parametrize(
    ("limits", "expected_batches"),
    [
        pytest.param({}, [["eeeee", "bbb", "aa", "dd", "c", ""]], id="unlimited"),
        pytest.param(
            {"max_batch_size": 4}, [["eeeee", "bbb", "aa", "dd"], ["c", ""]], id="max_batch_size"
        ),
        pytest.param(
            {"max_tokens": 4}, [["eeeee"], ["bbb", "aa"], ["dd", "c", ""]], id="max_tokens"
        ),
        pytest.param(
            {"max_batch_size": 2, "max_tokens": 4},
            [["eeeee"], ["bbb", "aa"], ["dd", "c"], [""]],
            id="both",
        ),
    ],
)
def test_predict_in_batches_sorts_by_length_and_restores_order(limits, expected_batches):
    batches = []

    def predict_batch(batch):
        batches.append(batch)
        return [text.upper() for text in batch]

    results = predict_in_batches(predict_batch, ["aa", "", "bbb", "c", "dd", "eeeee"], **limits)
    assert results == ["AA", "", "BBB", "C", "DD", "EEEEE"]
    assert batches == expected_batches


def test_predict_in_batches_uses_get_length():
    def get_batch_maxima(batch):
        return [max(batch)] * len(batch)

    results = predict_in_batches(get_batch_maxima, [1, 9, 2, 8], int, max_batch_size=2)
    assert results == [2, 9, 2, 9]


def test_predict_in_batches_without_examples():
    assert predict_in_batches(pytest.fail, []) == []


@pytest.mark.parametrize("seed", range(5), ids="seed_{}".format)
def test_batches_by_length_covers_epoch_within_limits(seed):
    random = np.random.RandomState(seed)
    lengths = random.geometric(0.03, random.randint(100, 2000)) + 5
    batches = BatchesByLength(lengths, 64, seed, max_tokens=1000)
    second_epoch = [batches.at(batches.per_pass + index + 1) for index in range(batches.per_pass)]
    assert sorted(np.concatenate(second_epoch)) == list(range(len(lengths)))
    for indices in second_epoch:
        assert len(indices) <= 64
        assert len(indices) * (lengths[indices].max() - 3) <= 1000  # the jitter is up to 3


@pytest.mark.parametrize("seed", range(3), ids="seed_{}".format)
def test_batches_by_length_second_lengths_reduce_padding(seed):
    random = np.random.RandomState(seed)
    source_lengths = random.randint(3, 12, 5000)
    target_lengths = source_lengths + random.randint(12, size=5000)

    def get_epoch(epoch, second_lengths):
        batches = BatchesByLength(source_lengths, 50, seed, second_lengths=second_lengths)
        return [batches.at(100 * epoch + step) for step in range(1, 101)]

    def count_padding(lengths, batches):
        return sum((lengths[indices].max() - lengths[indices]).sum() for indices in batches)

    single_key_epoch = get_epoch(0, None)
    first_epoch, second_epoch = get_epoch(0, target_lengths), get_epoch(1, target_lengths)
    assert sorted(np.concatenate(first_epoch)) == list(range(5000))
    for lengths in (source_lengths, target_lengths):
        assert count_padding(lengths, first_epoch) < count_padding(lengths, single_key_epoch) / 2
    assert not set(map(frozenset, first_epoch)) & set(map(frozenset, second_epoch))
