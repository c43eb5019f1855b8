"""The plots that a run saves in its directory."""

from __future__ import annotations

import logging
import math
import warnings
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from .run_context import Curves, RunContext

_MAX_LABEL_LENGTH = 30
_MAX_POINTS_WITH_MARKERS = 50
_MAX_CLASSES_WITH_COUNTS = 12
_MAX_COEFFICIENTS = 10


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Any]:
    """Yield a matplotlib Figure of `width` by `height` inches, and then save it to `path`."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib.figure import Figure

    fig = Figure(figsize=(width, height))
    yield fig
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the font may lack a character of a label
        fig.savefig(str(path), dpi=100)


def get_label_font(size: float = 9) -> Any:
    """Return a font of `size` points with Chinese glyphs, which matplotlib's default lacks."""
    from matplotlib.font_manager import FontProperties

    package = find_spec("mpl_font")  # importing it would change matplotlib's settings
    assert package and package.origin
    path = Path(package.origin).parent / "fonts" / "wqy" / "wqy-microhei.ttc"
    return FontProperties(fname=path, size=size)


def escape_label(text: str) -> str:
    """Truncate `text` and escape its dollar signs: matplotlib parses $...$ as a formula."""
    return text[:_MAX_LABEL_LENGTH].replace("$", r"\$")


def _set_tick_labels(axis: Any, labels: Sequence[str], rotation: int = 0) -> None:
    axis.set_ticks(range(len(labels)))
    escaped_labels = [escape_label(label) for label in labels]
    axis.set_ticklabels(escaped_labels, fontproperties=get_label_font(), rotation=rotation)


def plot_curves(path: Path, *runs: Curves) -> None:
    """Plot the curves of `runs`, one panel per metric: train_loss and valid_loss share a panel."""
    names_by_metric: dict[str, list[str]] = {}
    for name in runs[0]:
        metric = name.split("_", 1)[-1]
        names_by_metric.setdefault(metric, []).append(name)

    panel_count = len(names_by_metric)
    with figure(path, 5 * panel_count, 3.6) as fig:
        fig.subplots_adjust(left=0.17 / panel_count, bottom=0.14, right=0.97, top=0.94, wspace=0.25)
        [axes_row] = fig.subplots(1, panel_count, squeeze=False)
        for axes, (metric, names) in zip(axes_row, names_by_metric.items()):
            for color_index, name in enumerate(names):
                for curves in runs:
                    steps, values = zip(*curves[name])
                    axes.plot(
                        steps,
                        values,
                        color=f"C{color_index}",
                        alpha=1 / math.sqrt(len(runs)),
                        linewidth=1,
                        marker="." if len(steps) < _MAX_POINTS_WITH_MARKERS else None,
                        label=name.replace("_", " ") if curves is runs[0] else None,
                    )
            axes.set(xlabel="updates", ylabel=metric.replace("_", " "))
            axes.grid(alpha=0.3)
            axes.legend()


def learning_curve(run: RunContext) -> None:
    """Save the curves of `run`, if it has recorded any, as learning_curve.png."""
    if run.curves:
        plot_curves(run.folder / "learning_curve.png", run.curves)


def plot_misclassified(
    path: Path, images: np.ndarray, captions: Sequence[str], column_count: int = 10
) -> None:
    """Plot `images` [count, height, width] in a grid, each below its entry of `captions`."""
    height = 1.25 * math.ceil(len(images) / column_count)  # a grid cell is 1 wide and 1.25 high
    font = get_label_font(8)
    with figure(path, column_count, height + 0.4) as fig:
        axes = fig.add_axes([0.01, 0.01, 0.98, 0.98])  # one Axes renders far faster than forty
        for index, (image, caption) in enumerate(zip(images, captions)):
            row, left = divmod(index, column_count)
            top = 1.25 * row
            extent = (left + 0.05, left + 0.95, top + 1.15, top + 0.25)
            axes.imshow(image, cmap="gray", extent=extent, vmin=0, vmax=images.max())
            axes.text(
                left + 0.5, top + 0.2, escape_label(caption), ha="center", fontproperties=font
            )
        title = "Misclassified test images: true class as predicted class"
        axes.text(column_count / 2, -0.15, title, ha="center")
        axes.set(xlim=(0, column_count), ylim=(height, -0.4))
        axes.axis("off")


def plot_confusion_matrix(path: Path, counts: np.ndarray, labels: Sequence[str]) -> None:
    """Plot `counts` [true class, predicted class], normalized by row. `labels` name the classes."""
    max_label_length = max(len(label) for label in labels)
    side = 4 + len(labels) / 8
    margin = min(0.35, (0.6 + 0.09 * max_label_length) / side)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with figure(path, side + 1, side) as fig:
        fig.subplots_adjust(left=margin, bottom=margin, right=0.95, top=0.96)
        axes = fig.subplots()
        image = axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        fig.colorbar(image, label="fraction of the true class's test examples")
        axes.set(xlabel="predicted class", ylabel="true class")
        _set_tick_labels(axes.xaxis, labels, rotation=90 if max_label_length > 2 else 0)
        _set_tick_labels(axes.yaxis, labels)
        if len(labels) <= _MAX_CLASSES_WITH_COUNTS:
            for row, column in np.argwhere(counts):
                color = "white" if fractions[row, column] > 0.5 else "black"
                count = counts[row, column]
                axes.text(column, row, count, ha="center", va="center", color=color, size=8)


def heatmaps(
    path: Path,
    panels: Mapping[str, np.ndarray],
    x_label: str,
    y_label: str,
    column_labels: Sequence[str] = (),
    row_labels: Sequence[str] = (),
    limit: float | None = None,
) -> None:
    """Plot matrices side by side, each with a color bar.

    Args:
        path: The output file.
        panels: The [rows, columns] matrices, by title.
        x_label: The label of each x axis.
        y_label: The label of each y axis.
        column_labels: The tick labels of the columns. By default, their indices.
        row_labels: The tick labels of the rows. By default, their indices.
        limit: The maximum of every color scale. The scale of a matrix with negative values then
            starts at -`limit`, in red. By default, each scale is from 0 to the matrix's maximum.
    """
    panel_width = 5.5 if column_labels else 4.2
    with figure(path, panel_width * len(panels), 4) as fig:
        fig.set_tight_layout(True)
        [axes_row] = fig.subplots(1, len(panels), squeeze=False)
        for axes, (title, values) in zip(axes_row, panels.items()):
            colormap, minimum = ("RdBu", -limit) if limit and values.min() < 0 else ("Blues", 0)
            image = axes.imshow(
                values, colormap, vmin=minimum, vmax=limit, aspect="auto", interpolation="nearest"
            )
            fig.colorbar(image, ax=axes)
            axes.set(title=title, xlabel=x_label, ylabel=y_label)
            axes.locator_params(integer=True)
            if column_labels:
                are_short = max(map(len, column_labels)) <= 2
                _set_tick_labels(axes.xaxis, column_labels, rotation=0 if are_short else 90)
            if row_labels:
                _set_tick_labels(axes.yaxis, row_labels)


def plot_coefficient_path(
    run: RunContext, alphas: np.ndarray, weights: np.ndarray, names: Sequence[str], alpha: float
) -> None:
    """Save the regularization path of the 10 largest weights as coefficient_path.png.

    Args:
        run: The run whose directory receives the plot.
        alphas: The regularization strengths, [count].
        weights: The solution for each of `alphas`, [count, features].
        names: The name of each feature.
        alpha: The strength that the run used, which a vertical line marks.
    """
    magnitudes = np.abs(weights).max(axis=0)
    largest_indices = np.argsort(-magnitudes)[:_MAX_COEFFICIENTS]
    with figure(run.folder / "coefficient_path.png", 8.5, 4.2) as fig:
        axes = fig.add_axes([0.1, 0.13, 0.6, 0.8])
        for index in sorted(largest_indices):
            axes.semilogx(
                alphas, weights[:, index], label=escape_label(f"{index + 1}. {names[index]}")
            )
        axes.axvline(alpha, color="gray", linestyle=":")
        axes.set(xlabel="alpha", ylabel="coefficient of the standardised feature")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), prop=get_label_font())
