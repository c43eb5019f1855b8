"""A classifier's splits: training batches, evaluation batches and the test report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO, Any, Iterable, Iterator, Sequence

import numpy as np

from ... import placeholders, plots
from ...data import scaling
from ...data.splits import Labelled
from ...run_context import RunContext
from ...tf1 import tf
from .. import classes
from ..base import REFERENCE_EXAMPLE_COUNT, Dataset
from .spec import ClassifierSpec

_SAMPLE_PIXEL_COUNT = 2_000_000
_MAX_MISCLASSIFIED_PLOTTED = 40


@dataclass
class Examples(Dataset):
    """Unscaled inputs, [examples, *spec.shape], and class ids, [examples], for each split."""

    train: Labelled
    validation: Labelled
    test: Labelled
    spec: ClassifierSpec

    def __post_init__(self) -> None:
        self.spec.majority_label = self.spec.labels[np.bincount(self.train.y).argmax()]

    def get_arrays(self) -> Iterable[np.ndarray]:
        return (*self.train, *self.validation, *self.test)

    def batch(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the training examples at the indices `rows`.

        Pixels are stored as uint8 and scaled only here, to save memory.

        Returns:
            The scaled inputs, [batch, *spec.shape], and one-hot labels, [batch, classes].
        """
        one_hot = np.zeros([len(rows), len(self.spec.labels)], np.float32)
        one_hot[np.arange(len(rows)), self.train.y[rows]] = 1
        return self.spec.scale_inputs(self.train.x[rows]), one_hot

    def pieces(self, split: Labelled) -> Iterator[np.ndarray]:
        """Yield the scaled inputs of `split` in order, as batches of [batch, *spec.shape]."""
        return self.spec.iter_scaled_batches(split.x)

    def standardise(self) -> None:
        """Fit the spec's scaler to mean 0 and variance 1: per feature, or jointly for pixels."""
        spec, x = self.spec, self.train.x
        if spec.image_preprocessor:
            stride = x.size // _SAMPLE_PIXEL_COUNT + 1
            spec.offset, spec.scale = scaling.fit_scaler(x[::stride].reshape(-1, 1))
            return
        # With one value per step, each step may be a different feature.
        feature_shape = spec.shape if spec.shape[-1] == 1 else spec.shape[-1:]
        offset, scale = scaling.fit_scaler(x.reshape(-1, int(np.prod(feature_shape))))
        spec.offset = np.reshape(offset, feature_shape).tolist()
        spec.scale = np.reshape(scale, feature_shape).tolist()

    def expose(
        self, logits: tf.Tensor, step_outputs: Sequence[tf.Tensor] = (), **tensors: Any
    ) -> None:
        """Name the tensors that predict, export and verify fetch.

        Args:
            logits: The model's output, [batch, classes]. Its softmax is named "probabilities".
            step_outputs: A Bi-LSTM's output at each step, each [batch, 2 * units].
            **tensors: Further tensors or ops, by name.
        """
        used_steps = [step for step, output in enumerate(step_outputs) if output.consumers()]
        self.spec.readout_step = used_steps[0] if len(used_steps) == 1 else None
        placeholders.expose(probabilities=tf.nn.softmax(logits), **tensors)
        if step_outputs:
            placeholders.expose(outputs=tf.stack(step_outputs))

    def get_reference_inputs(self) -> np.ndarray:
        return self.test.x[:REFERENCE_EXAMPLE_COUNT]

    def record_predictions(self, logits: np.ndarray) -> None:
        """Store the test `logits`, [examples, classes], which birnn predict must reproduce."""
        logits = logits[:REFERENCE_EXAMPLE_COUNT].astype(float)
        probabilities = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        self.reference_predictions = classes.format_top_classes(probabilities, self.spec.labels)

    def report(self, run: RunContext, logits: np.ndarray, file: IO[str] | None = None) -> None:
        """Write the confusion matrix and plots for the test `logits`, [examples, classes].

        With --data, also print the baseline and each class's recall to `file`.
        """
        if not np.isfinite(logits).all():
            run.raise_divergence("the test logits contain NaN or infinity")
        labels, targets = self.spec.labels, self.test.y
        predictions = logits.argmax(axis=1)
        classes.report_classification(run, labels, self.train.y, targets, predictions, file)
        error_rows = np.flatnonzero(predictions != targets)[:_MAX_MISCLASSIFIED_PLOTTED]
        if self.spec.image_preprocessor and len(error_rows):
            captions = [
                f"{labels[targets[row]]} as {labels[predictions[row]]}" for row in error_rows
            ]
            plots.plot_misclassified(run.folder / "misread.png", self.test.x[error_rows], captions)
