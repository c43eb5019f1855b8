"""input_data.read_data_sets for the compat runtime, with the same API and batches as in 1.15."""

from __future__ import annotations

import os
from typing import Any, NamedTuple
from urllib.request import urlretrieve

import numpy as np

from ..datasets.registry import MNIST
from ..tf1 import tf
from .mnist import locate_file, open_decompressed


class DataSet:
    """One split of MNIST. `images` and `labels` have `num_examples` rows."""

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.images = images
        self.labels = labels
        self.num_examples = len(images)
        self.epochs_completed = 0
        self._index_in_epoch = 0

    def _shuffle_examples(self) -> None:
        order = np.random.permutation(self.num_examples)
        self.images, self.labels = self.images[order], self.labels[order]

    def _take_examples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self.images[rows], self.labels[rows]

    def next_batch(
        self, batch_size: int, fake_data: bool = False, shuffle: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (images, labels) of `batch_size` rows. A batch may span two epochs."""
        _reject_fake_data(fake_data)
        if shuffle and not self.epochs_completed and not self._index_in_epoch:
            self._shuffle_examples()
        images, labels = self._take_examples(batch_size)
        if len(images) == batch_size:
            return images, labels
        self.epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle_examples()
        next_images, next_labels = self._take_examples(batch_size - len(images))
        return np.concatenate([images, next_images]), np.concatenate([labels, next_labels])


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def _reject_fake_data(fake_data: bool) -> None:
    if fake_data:
        raise NotImplementedError("fake_data needs the loader in tensorflow.contrib")


def _download_file(name: str, directory: str, url: str) -> str:
    os.makedirs(directory, exist_ok=True)
    path = os.path.join(directory, name)
    partial_path, _ = urlretrieve(url, path + ".part")
    os.replace(partial_path, path)
    return path


def _read_idx_file(name: str, directory: str, source_url: str) -> np.ndarray:
    path = locate_file(name, directory, source_url + name, _download_file)
    print("Extracting", path)
    with open(path, "rb") as file:
        content = open_decompressed(file).read()
    rank = content[3]  # the idx header: 4 magic bytes, then each dimension as a big-endian uint32
    shape = np.frombuffer(content, ">u4", count=rank, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = None,
) -> Datasets:
    """Load the training, validation and test splits.

    Args:
        train_dir: The directory to search first, and the destination of any download.
        fake_data: Not supported.
        one_hot: Whether labels have shape [examples, 10] instead of [examples].
        dtype: tf.float32 for pixels in [0, 1], or tf.uint8 for pixels in [0, 255].
        reshape: Whether images have shape [examples, 784] instead of [examples, 28, 28, 1].
        validation_size: The number of leading training examples that form the validation split.
        seed: The op-level seed for shuffling. As in 1.15, this call reseeds NumPy's global RNG.
        source_url: The base URL of the four idx files. The default is MNIST's.
    """
    _reject_fake_data(fake_data)
    if tf.as_dtype(dtype) not in (tf.uint8, tf.float32):
        raise TypeError(f"dtype must be uint8 or float32, not {dtype!r}")

    def load_split(prefix: str) -> tuple[np.ndarray, np.ndarray]:
        url = source_url or MNIST.publisher
        images = _read_idx_file(f"{prefix}-images-idx3-ubyte.gz", train_dir, url)
        labels = _read_idx_file(f"{prefix}-labels-idx1-ubyte.gz", train_dir, url)
        images = images.reshape(len(images), -1) if reshape else images[..., None]
        if tf.as_dtype(dtype) == tf.float32:
            images = images * np.float32(1 / 255)  # a division would differ in the last bit
        if one_hot:
            labels = np.eye(10)[labels]
        return images, labels

    images, labels = load_split("train")
    test = load_split("t10k")
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be from 0 to {len(images)}")
    # Not tf.get_seed(None), which in 2.15 consumes an op-level seed, and so changes the weights.
    np.random.seed(tf.get_default_graph().seed if seed is None else tf.get_seed(seed)[1])
    return Datasets(
        DataSet(images[validation_size:], labels[validation_size:]),
        DataSet(images[:validation_size], labels[:validation_size]),
        DataSet(*test),
    )
