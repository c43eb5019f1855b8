"""Class labels, top-1 predictions and classification reports, for the tasks that classify."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Sequence

import numpy as np
import pandas as pd

from .. import plots
from ..data import tsv
from ..errors import UserError, log_info
from ..parsers.files import validate_size_limit
from ..parsers.names import format_list, get_natural_sort_key
from ..run_context import RunContext
from .base import print_baseline

MAX_CLASSES = 10_000
_BASELINE_NAME = "the commonest class"
_MAX_CLASSES_PRINTED = 20
_MAX_CLASSES_PLOTTED = 60
_MAX_CLASSES_IN_MATRIX = 1_000


def get_class_labels(path: Path, y: np.ndarray) -> list[str]:
    """Return the distinct strings of `y`, [examples], in natural order.

    Raises:
        UserError: The dataset at `path` has too few or too many classes.
    """
    labels = sorted(np.unique(y).tolist(), key=get_natural_sort_key)
    if len(labels) < 2:
        raise UserError(
            f"{path} has fewer than two classes; a classifier needs at least two.",
            code="too_few_classes",
            path=path,
        )
    if len(labels) > max(8, len(y) / 3):
        raise UserError(
            f"{path} has {len(labels):,} distinct labels in {len(y):,} examples, which suggests "
            "quantities or ids, not classes. For regression on a table, use tutorial 07.",
            code="labels_not_categorical",
            path=path,
        )
    validate_size_limit(path, len(labels), MAX_CLASSES, "classes")
    return labels


def format_top_classes(probabilities: np.ndarray, labels: Sequence[str]) -> list[Sequence[str]]:
    """Return two columns for `probabilities`, [examples, classes]: top label, and probability."""
    return [
        [labels[class_id] for class_id in probabilities.argmax(axis=1).tolist()],
        [f"{probability:.4f}" for probability in probabilities.max(axis=1).tolist()],
    ]


def report_classification(
    run: RunContext,
    labels: Sequence[str],
    train_targets: np.ndarray,
    targets: np.ndarray,
    predictions: np.ndarray,
    file: IO[str] | None = None,
) -> None:
    """Write confusion.csv and confusion.png. With --data, print the baseline and the recalls.

    Args:
        run: Receives the files and the test accuracy.
        labels: The name of each class.
        train_targets: The training class ids, for the majority-class baseline.
        targets: The test class ids, [examples].
        predictions: The predicted class ids, [examples].
        file: The stream to print to; by default, stdout.
    """
    table = _tabulate_confusion(labels, targets, predictions)
    # Excel recognizes UTF-8 only by the byte order mark that utf-8-sig writes.
    table.rename(index=tsv.escape_formula).round(4).to_csv(
        run.folder / "confusion.csv", encoding="utf-8-sig"
    )
    if len(labels) <= _MAX_CLASSES_PLOTTED:
        matrix = _count_confusions(len(labels), targets, predictions)
        plots.plot_confusion_matrix(run.folder / "confusion.png", matrix, labels)
    accuracy = float(np.mean(targets == predictions))
    run.results["test_accuracy"] = accuracy
    if not run.options.to_dict()["data"]:
        return

    baseline = np.mean(targets == np.bincount(train_targets).argmax())
    print_baseline("test accuracy", _BASELINE_NAME, f"{baseline:.4f}", accuracy > baseline, file)
    if len(labels) <= _MAX_CLASSES_PRINTED:
        for label, recall, example_count in zip(labels, table["recall"], table["examples"]):
            if example_count:
                print(f"test recall of {' '.join(label.split())}: {recall:.4f}", file=file)


def print_class_scores(
    path: Path,
    labels: Sequence[str],
    targets: Sequence[str],
    predictions: Sequence[str],
    majority_label: str | None,
) -> None:
    """Print the output of birnn score: the accuracy, the baseline and the confusion matrix.

    Args:
        path: The scored data.
        labels: The run's classes.
        targets: The label of each example. One that is not in `labels` counts as an error.
        predictions: The predicted label of each example.
        majority_label: The most frequent training label. If None, that of `targets` is used.

    Raises:
        UserError: None of `targets` is in `labels`.
    """
    distinct_targets = set(targets)
    unknown_labels = sorted(distinct_targets - set(labels), key=get_natural_sort_key)
    if len(unknown_labels) == len(distinct_targets):
        raise UserError(
            f"{path} has the labels {format_list(unknown_labels)}, but the model's are "
            f"{format_list(labels)}.",
            code="unknown_labels",
            path=path,
        )
    if unknown_labels:
        log_info(
            f"The model lacks these classes, so they are errors: {format_list(unknown_labels)}."
        )
    all_labels = pd.Index([*labels, *unknown_labels])
    target_ids = all_labels.get_indexer(pd.Index(targets))
    predicted_ids = all_labels.get_indexer(pd.Index(predictions))

    accuracy = float(np.mean(target_ids == predicted_ids))
    print(f"examples: {len(targets)}")
    print(f"accuracy: {accuracy:.4f}")
    if majority_label is None:
        baseline_name, majority_id = (
            "the file's commonest class",
            int(np.bincount(target_ids).argmax()),
        )
    else:
        baseline_name, majority_id = _BASELINE_NAME, all_labels.tolist().index(majority_label)
    baseline = float(np.mean(target_ids == majority_id))
    print_baseline("accuracy", baseline_name, f"{baseline:.4f}", accuracy > baseline)

    table = _tabulate_confusion(all_labels.tolist(), target_ids, predicted_ids)
    columns = [
        values.map("{:.4f}".format if values.dtype == float else str).tolist()
        for _, values in table.items()
    ]
    print(tsv.format_row([str(table.index.name), *table.columns]))
    print("\n".join(tsv.format_columns([table.index.tolist(), *columns])))


def _tabulate_confusion(
    labels: Sequence[str], targets: np.ndarray, predictions: np.ndarray
) -> pd.DataFrame:
    """Return a row for each class: its metrics and, for few classes, its confusion counts."""
    true_positives = np.bincount(targets[targets == predictions], minlength=len(labels))
    target_counts = np.bincount(targets, minlength=len(labels))
    prediction_counts = np.bincount(predictions, minlength=len(labels))
    columns = {
        "examples": target_counts,
        "precision": true_positives / np.maximum(prediction_counts, 1),
        "recall": true_positives / np.maximum(target_counts, 1),
        "F1": 2 * true_positives / np.maximum(target_counts + prediction_counts, 1),
    }
    if len(labels) <= _MAX_CLASSES_IN_MATRIX:
        matrix = _count_confusions(len(labels), targets, predictions)
        columns.update(zip((f"read as {label}" for label in labels), matrix.T))
    return pd.DataFrame(columns, index=pd.Index(labels, name="class"))


def _count_confusions(class_count: int, targets: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return the number of examples of each [target, prediction]."""
    counts = np.bincount(targets * class_count + predictions, minlength=class_count**2)
    return counts.reshape(class_count, class_count)
