"""The artists that common/plots.py creates from literal arrays."""

from pathlib import Path
from types import SimpleNamespace

from common import plots
from plot_checks import has_colored_data, has_dark_images

import numpy as np
import pytest

PATH = Path("plot.png")
CURVES = {
    "train_loss": [(1, 3.0), (2, 2.0)],
    "valid_loss": [(2, 2.5)],
    "valid_accuracy": [(2, 0.5)],
}


@pytest.fixture
def saved_figures(monkeypatch):
    """The figures that a test saves, by file name. They are not rendered."""
    figures = {}

    def record_figure(figure, path, **_keywords):
        figures[Path(path).name] = figure

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", record_figure)
    return figures


def get_lines(axes):
    return [(line.get_label(), line.get_xydata().tolist()) for line in axes.lines]


def get_texts(artists):
    return [artist.get_text() for artist in artists]


def test_learning_curve_has_one_panel_per_metric(saved_figures):
    plots.learning_curve(SimpleNamespace(folder=Path(), curves=CURVES))
    loss_axes, accuracy_axes = saved_figures["learning_curve.png"].axes
    assert (loss_axes.get_ylabel(), accuracy_axes.get_ylabel()) == ("loss", "accuracy")
    assert get_lines(loss_axes) == [("train loss", [[1, 3], [2, 2]]), ("valid loss", [[2, 2.5]])]
    assert get_lines(accuracy_axes) == [("valid accuracy", [[2, 0.5]])]


def test_learning_curve_without_curves_saves_nothing(saved_figures):
    plots.learning_curve(SimpleNamespace(folder=Path(), curves={}))
    assert not saved_figures


def test_plot_curves_gives_runs_one_color_and_legend_entry(saved_figures):
    plots.plot_curves(PATH, {"train_loss": [(1, 3.0)]}, {"train_loss": [(1, 4.0)]})
    [axes] = saved_figures[PATH.name].axes
    assert [points for _, points in get_lines(axes)] == [[[1, 3]], [[1, 4]]]
    assert len({line.get_color() for line in axes.lines}) == 1
    assert get_texts(axes.get_legend().get_texts()) == ["train loss"]


def test_plot_misclassified_wraps_captioned_images(saved_figures):
    images = np.arange(12).reshape(3, 2, 2)
    plots.plot_misclassified(PATH, images, ["1 as 7", "4 as 9", "3 as 5"], column_count=2)
    [axes] = saved_figures[PATH.name].axes
    assert [image.get_array().tolist() for image in axes.images] == images.tolist()
    assert get_texts(axes.texts)[:3] == ["1 as 7", "4 as 9", "3 as 5"]
    positions = [text.get_position() for text in axes.texts][:3]
    np.testing.assert_allclose(positions, [(0.5, 0.2), (1.5, 0.2), (0.5, 1.45)])


def test_plot_confusion_matrix_normalizes_rows_and_shows_counts(saved_figures):
    plots.plot_confusion_matrix(PATH, np.array([[3, 1], [0, 0]]), ["cat", "dog"])
    axes, _colorbar = saved_figures[PATH.name].axes
    assert axes.images[0].get_array().tolist() == [[0.75, 0.25], [0, 0]]
    counts = {text.get_position(): text.get_text() for text in axes.texts}
    assert counts == {(0, 0): "3", (1, 0): "1"}
    assert get_texts(axes.get_xticklabels()) == get_texts(axes.get_yticklabels()) == ["cat", "dog"]


def test_heatmaps_apply_limit_and_tick_labels(saved_figures):
    panels = {"gate": np.array([[0.1, 0.9]]), "state": np.array([[-0.5, 0.5]])}
    plots.heatmaps(PATH, panels, "word", "unit", ["$5", "b"], ["first"], limit=1)
    panel_axes = saved_figures[PATH.name].axes[:2]
    for axes, (title, values) in zip(panel_axes, panels.items()):
        assert (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) == (title, "word", "unit")
        assert axes.images[0].get_array().tolist() == values.tolist()
        assert get_texts(axes.get_xticklabels()) == [r"\$5", "b"]
        assert get_texts(axes.get_yticklabels()) == ["first"]
    assert [axes.images[0].get_clim() for axes in panel_axes] == [(0, 1), (-1, 1)]


def test_plot_coefficient_path_keeps_ten_largest_weights(saved_figures):
    weights = np.array([-np.arange(12.0), np.zeros(12)])
    run = SimpleNamespace(folder=Path())
    plots.plot_coefficient_path(run, np.array([1, 100]), weights, list("abcdefghijkl"), alpha=5)
    *weight_lines, (_, marker_points) = get_lines(saved_figures["coefficient_path.png"].axes[0])
    assert len(weight_lines) == 10
    assert weight_lines[0] == ("3. c", [[1, -2], [100, 0]])
    assert [x for x, _ in marker_points] == [5, 5]


def test_pixel_checks_reject_empty_axes(tmp_path):
    with plots.figure(tmp_path / "empty.png", 5, 3.6) as figure:
        axes = figure.subplots()
        axes.plot([], [], label="train loss")
        axes.set(title="title", xlabel="updates", ylabel="loss")
        axes.grid()
        axes.legend()
    assert not has_colored_data(tmp_path / "empty.png")
    assert not has_dark_images(tmp_path / "empty.png")


def test_pixel_checks_accept_rendered_data(tmp_path):
    plots.plot_curves(tmp_path / "curves.png", {"train_loss": CURVES["train_loss"]})
    plots.plot_misclassified(tmp_path / "images.png", np.eye(4)[None], ["1 as 7"], column_count=1)
    assert has_colored_data(tmp_path / "curves.png")
    assert has_dark_images(tmp_path / "images.png")
