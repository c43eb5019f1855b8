"""Held-out splits, and the order of training batches."""

from common.data.splits import BatchOrder, create_missing_splits, hold_out
from common.runtime import TF1, require_runtime

import numpy as np
import pytest


@pytest.mark.parametrize("seed", range(5), ids="seed_{}".format)
def test_hold_out_is_grouped_and_stratified(seed):
    random = np.random.RandomState(seed)
    keys = random.randint(60, size=random.randint(100, 200))
    classes, from_end = keys % 5, bool(seed % 2)
    kept, held_out = hold_out(keys, 0.2, classes, from_end)
    assert sorted([*kept, *held_out]) == list(range(len(keys)))
    assert not set(keys[kept]) & set(keys[held_out])
    assert set(classes[kept]) == set(classes[held_out]) == set(classes)


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        pytest.param({}, {"train": "abc", "test": "efgh", "valid": "d"}, id="both_missing"),
        pytest.param({"test": "x"}, {"train": "abcdef", "test": "x", "valid": "gh"}, id="no_valid"),
        pytest.param(
            {"test": "", "valid": "y"}, {"train": "abcd", "test": "efgh", "valid": "y"}, id="empty"
        ),
        pytest.param(
            {"test": "x", "valid": "y"},
            {"train": "abcdefgh", "test": "x", "valid": "y"},
            id="none_missing",
        ),
    ],
)
def test_create_missing_splits_holds_out_in_order(splits, expected):
    def divide(data, fraction):
        count = round(len(data) * fraction)
        return data[:-count], data[-count:]

    splits = {"train": "abcdefgh", **splits}
    assert create_missing_splits(splits, {"test": 0.5, "valid": 0.25}, divide) == expected
    assert splits["train"] == "abcdefgh"


@pytest.mark.parametrize("seed", range(5), ids="seed_{}".format)
def test_batch_order_covers_each_epoch_and_resumes(seed):
    row_count, batch_size = np.random.RandomState(seed).randint(1, 300, 2)
    order = BatchOrder(row_count, batch_size, seed)
    stream = np.concatenate([order.at(step) for step in range(1, max(row_count, 9) + 1)])
    epochs = stream[: row_count * batch_size].reshape(batch_size, row_count)
    assert (np.sort(epochs) == np.arange(row_count)).all()
    resumed_batch = BatchOrder(row_count, batch_size, seed).at(9)
    np.testing.assert_equal(resumed_batch, stream[8 * batch_size : 9 * batch_size])


@pytest.mark.skipif(require_runtime() != TF1, reason="only 1.15 ships the post's loader")
def test_batch_order_matches_tensorflow_mnist_loader(mnist):
    from tensorflow.contrib.learn.python.learn.datasets.mnist import DataSet

    images, labels = mnist.train.take(slice(1000))
    loader = DataSet(images[..., None], np.eye(10)[labels], one_hot=True, seed=7)
    np.random.seed(7)  # DataSet seeds NumPy with a value derived from `seed`, not with `seed`
    order = BatchOrder(1000, 128, seed=7)
    for step in range(1, 41):
        x, y = mnist.batch(order.at(step))
        np.testing.assert_equal((x.reshape(128, -1), y), loader.next_batch(128))
