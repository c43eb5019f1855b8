"""Loading images and series for the classifiers, and birnn predict on images and arrays."""

import csv
import gzip
import re
import struct
import warnings
from pathlib import Path
from unittest.mock import MagicMock

from common import plots
from common.options import TargetOptions
from common.parsers import npz
from common.parsers.images import read_grayscale
from common.parsers.read_options import ReadOptions
from common.tasks import classify
from common.tasks.classes import MAX_CLASSES
from common.tasks.classify.loading import MAX_STEPS
from common.tasks.classify.sizing import Sizes, sizes_for
from helpers import (
    assert_error,
    expect_error,
    import_script,
    load_variables,
    parse_metrics,
    parse_tsv,
    read_run_json,
    run_in_process,
)

import numpy as np
import pytest
from PIL import Image, ImageDraw

EXIF_ORIENTATION, EXIF_MAKE = 0x0112, 0x010F


@pytest.fixture(scope="module")
def mnist_run(tmp_path_factory):
    """The run directory of tutorial 08 after one epoch on MNIST."""
    directory = tmp_path_factory.mktemp("mnist") / "run"
    run_in_process("08", "--epochs", 1, "--out", directory)
    return directory


def load_dataset(path, **keywords):
    return classify.load(TargetOptions(data=str(path)), **keywords)


def get_labels(prediction_rows):
    return [row[1] for row in prediction_rows]


def write_idx(path, array, compress=False):
    content = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
    content += array.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content) if compress else content)


def test_predict_reports_invalid_images_and_continues(mnist_run, mnist, tmp_path):
    Image.fromarray(mnist.test.x[0]).save(tmp_path / "seven.png")
    Image.new("RGB", (90, 90), "white").save(tmp_path / "white.png")
    Image.new("RGBA", (90, 90)).save(tmp_path / "transparent.png")
    blank_photo = np.linspace(130, 225, 400) + np.random.RandomState(0).randn(300, 400) * 6
    Image.fromarray(blank_photo.clip(0, 255).astype(np.uint8)).save(tmp_path / "photo.jpg")
    (tmp_path / "text.png").write_text("not an image")

    result = run_in_process("predict", mnist_run, tmp_path, status=2)
    assert_error(result.error, "invalid_inputs")
    rows = {Path(name).name: cells for name, *cells in parse_tsv(result.stdout)}
    label, probability = rows.pop("seven.png")
    assert label == "7"
    assert 0.3 < float(probability) <= 1
    blank_names = ["white.png", "transparent.png", "photo.jpg"]
    expected_codes = {"text.png": "invalid_image", **dict.fromkeys(blank_names, "blank_image")}
    assert set(rows) == set(expected_codes)
    for name, code in expected_codes.items():
        with expect_error(code, path=tmp_path / name) as error_info:
            mnist.spec.image_preprocessor.load_image(tmp_path / name, mnist.spec.shape)
        assert rows[name] == ["NA", str(error_info.value)]


def test_predict_is_independent_of_input_format(mnist_run, mnist, tmp_path):
    digits = mnist.test.x[:200]
    for index, digit in enumerate(digits):
        Image.fromarray(digit).save(tmp_path / f"{index:03}.png")
    np.savez(tmp_path / "uint8.npz", x=digits)
    np.savez(tmp_path / "float.npz", x=digits.reshape(200, -1) / 255)
    inputs = tmp_path, tmp_path / "uint8.npz", tmp_path / "float.npz"
    rows = parse_tsv(run_in_process("predict", mnist_run, *inputs).stdout)
    predictions = np.array(rows)[:, 1:].reshape(3, 200, 2)
    assert (predictions == predictions[0]).all()


def test_confusion_matrix_matches_predict(mnist_run, mnist, tmp_path):
    np.savez(tmp_path / "test.npz", x=mnist.test.x)
    rows = parse_tsv(run_in_process("predict", mnist_run, tmp_path / "test.npz").stdout)
    predictions, targets = np.array(get_labels(rows), int), mnist.test.y
    with (mnist_run / "confusion.csv").open(encoding="utf-8-sig") as file:
        matrix_rows = list(csv.DictReader(file))
    assert len(matrix_rows) == 10
    for digit, row in enumerate(matrix_rows):
        counts = [int(row[f"read as {predicted}"]) for predicted in range(10)]
        assert counts == np.bincount(predictions[targets == digit], minlength=10).tolist()
        precision = np.mean(targets[predictions == digit] == digit)
        recall = np.mean(predictions[targets == digit] == digit)
        expected = [precision, recall, 2 / (1 / precision + 1 / recall)]
        actual = [float(row[name]) for name in ("precision", "recall", "F1")]
        assert actual == pytest.approx(expected, abs=1e-4)


def test_sample_rejects_classifier(mnist_run):
    assert_error(run_in_process("sample", mnist_run, status=2).error, "wrong_task", path=mnist_run)


def test_plot_confusion_matrix_renders_chinese(tmp_path):
    for label in "北南":
        plots.plot_confusion_matrix(tmp_path / f"{label}.png", np.eye(2, dtype=int), [label, "x"])
    north, south = (np.asarray(Image.open(tmp_path / f"{label}.png")) for label in "北南")
    assert (north != south).any()  # two missing glyphs would render as the same box


def test_read_grayscale_applies_exif_orientation(tmp_path):
    page, exif = Image.new("L", (200, 260), 255), Image.Exif()
    ImageDraw.Draw(page).line([(45, 50), (155, 45), (90, 210)], fill=0, width=15)
    tiff, jpeg = tmp_path / "rotated.tif", tmp_path / "malformed_exif.jpg"
    exif[EXIF_ORIENTATION] = 6
    page.rotate(90, expand=True).save(tiff, exif=exif)
    exif[EXIF_MAKE] = "camera"
    page.rotate(90, expand=True).save(jpeg, exif=exif)
    # Change the tag of the Make string to XResolution, which must be a rational.
    assert b"\x01\x0f\x00\x02" in jpeg.read_bytes()
    jpeg.write_bytes(jpeg.read_bytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02"))

    np.testing.assert_equal(read_grayscale(tiff, None), np.asarray(page))
    assert np.abs(read_grayscale(jpeg, None) - np.asarray(page, float)).mean() < 2


@pytest.mark.usefixtures("no_plots")
def test_predict_with_foreground_in_corners(train_tutorial, tmp_path):
    def draw_symbol(label, side, margin, width, intensity):
        image, low, high = Image.new("L", (side, side), 255 - intensity), margin, side - 1 - margin
        draw = ImageDraw.Draw(image)
        if label == "bar":
            draw.line([(side // 2, low), (side // 2, high)], intensity, width)
        else:
            draw.line([(low, low), (high, high)], intensity, width)
            draw.line([(low, high), (high, low)], intensity, width)
        return image

    classes = ["bar", "cross"]
    y = classes * 15
    x = [
        np.asarray(draw_symbol(label, 64, 0, 5 + index // 4, 255).resize((16, 16)))
        for index, label in enumerate(y)
    ]
    np.savez(tmp_path / "symbols.npz", x=x, y=y)
    for label in classes:
        draw_symbol(label, 300, 60, 2, 0).save(tmp_path / f"{label}.png")
    run = train_tutorial("08", tmp_path / "symbols.npz", "--quick")
    assert get_labels(run.predict(*(tmp_path / f"{label}.png" for label in classes))) == classes


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(
    ("dtype", "intensities"),
    [
        pytest.param(np.uint8, (100, 230), id="8_bit"),
        pytest.param(np.int32, (5000, 40_000), id="16_bit"),
    ],
)
def test_predict_preserves_class_brightness(train_tutorial, tmp_path, dtype, intensities):
    random = np.random.RandomState(0)
    for index in range(60):
        pixels = np.pad(np.full([8, 8], intensities[index % 2] * random.uniform(0.9, 1.1)), 4)
        directory = tmp_path / "data" / ("my_test" if index < 10 else "my_train") / "ab"[index % 2]
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(dtype)).save(directory / f"{index}.png")
    run = train_tutorial("08", tmp_path / "data", "--epochs", 5)
    assert parse_metrics(run.stdout)["Accuracy"] == "1.0000"
    assert get_labels(run.predict(tmp_path / "data" / "my_test")) == [*"aaaaabbbbb"]
    metrics = parse_metrics(run_in_process("score", run.directory, tmp_path / "data").stdout)
    assert (metrics["examples"], metrics["accuracy"]) == ("10", "1.0000")


def test_load_ignores_run_directory_among_classes(mnist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, (digit, label) in enumerate(zip(*mnist.test.take(slice(60)))):
        (tmp_path / str(label % 2)).mkdir(exist_ok=True)
        Image.fromarray(digit).save(tmp_path / str(label % 2) / f"{index}.png")
    run_in_process("08", "--data", ".", "--epochs", 1)
    assert list(tmp_path.glob("runs/*/*.png"))  # plots, which could be taken for a class
    assert load_dataset(tmp_path).spec.labels == ["0", "1"]


def test_pixel_table_is_read_as_images(mnist, tmp_path):
    x, y = mnist.test.x[:100, ::3, ::3], mnist.test.y[:100]  # subsampled to 10 by 10
    table, archive = tmp_path / "digits.csv", tmp_path / "digits.npz"
    header = ",".join(["label", *(f"pixel{index}" for index in range(100))])
    np.savetxt(table, np.c_[y, x.reshape(100, -1)], "%d", ",", header=header, comments="")
    np.savez(archive, x=x)
    spec = classify.ClassifierSpec.from_json(load_dataset(table, sequences=True).spec.to_json())
    assert (spec.reads, spec.shape) == ("images", [10, 10])
    from_table, from_archive = spec.load_inputs([str(table), str(archive)], ReadOptions())
    assert from_table.values.dtype == from_archive.values.dtype == np.uint8
    np.testing.assert_equal([from_table.values, from_archive.values], [x, x])


def test_load_idx_handles_gzip_and_emnist_layout(mnist, tmp_path):
    def get_path(name):
        return tmp_path / f"emnist-letters-{name}"

    x, y = mnist.test.take(slice(300))
    write_idx(get_path("train-images-idx3-ubyte.gz"), x.transpose(0, 2, 1), compress=True)
    # A browser may decompress a .gz file and keep its name.
    write_idx(get_path("train-labels-idx1-ubyte.gz"), y + 1)
    test_images = get_path("test-images-idx3-ubyte")
    write_idx(test_images, x.transpose(0, 2, 1))
    write_idx(get_path("test-labels-idx1-ubyte"), y + 1)
    mapping = "".join(f"{label} {64 + label} {96 + label}\n" for label in range(1, 27))
    get_path("mapping.txt").write_text(mapping)
    data = load_dataset(tmp_path)
    assert data.spec.labels == [*"ABCDEFGHIJ"]
    np.testing.assert_equal(tuple(data.test), (x, y))

    test_images.write_bytes(test_images.read_bytes()[:-1])
    with expect_error("invalid_idx_file", path=test_images):
        load_dataset(tmp_path)


@pytest.mark.usefixtures("no_plots")
def test_08_learns_from_class_directories(train_tutorial, mnist, tmp_path):
    class_names = {0: "零", 1: "one", 4: "train"}
    for index, (digit, label) in enumerate(zip(*mnist.test.take(slice(700)))):
        if label in class_names:
            directory = tmp_path / "data" / class_names[label]
            directory.mkdir(parents=True, exist_ok=True)
            image = Image.fromarray(255 - digit).resize((100, 150)).convert("RGB")
            image.save(directory / f"{index}.jpg")
    (tmp_path / "data" / "one" / ".DS_Store").write_text("")
    run = train_tutorial("08", tmp_path / "data", "--quick")
    assert read_run_json(run.directory)["results"]["test_accuracy"] > 0.9
    labels = get_labels(run.predict(tmp_path / "data" / "零"))
    assert labels.count("零") > 0.9 * len(labels)


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("tutorial", ["01", "10"])
def test_birnn_learns_unscaled_series(train_tutorial, tmp_path, tutorial):
    trends = np.repeat([-1, 1], 150)
    noise = np.random.RandomState(0).randn(300, 7, 3)
    x = 5000 + 100 * (trends[:, None, None] * np.arange(-3, 4)[:, None] + noise)
    np.savez(tmp_path / "series.npz", x=x, y=np.where(trends > 0, "rising", "falling"))
    run = train_tutorial(tutorial, tmp_path / "series.npz", "--n-hidden", 8, "--max-samples", 8000)
    assert read_run_json(run.directory)["results"]["test_accuracy"] > 0.95
    labels = get_labels(run.predict(tmp_path / "series.npz"))
    assert (len(labels), labels[0], labels[-1]) == (300, "falling", "rising")


INPUTS, LABELS = np.ones([4, 2, 2]), [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("arrays", "code"),
    [
        pytest.param(dict(x=INPUTS), "array_not_found", id="no_labels"),
        pytest.param(dict(x=INPUTS, y=LABELS[:3]), "label_count_mismatch", id="too_few_labels"),
        pytest.param(dict(x=INPUTS, y=[0.5, 1, 0, 1]), "labels_not_categorical", id="fractions"),
        pytest.param(dict(x=INPUTS, y=[1, 1, 1, 1]), "too_few_classes", id="one_class"),
        pytest.param(dict(x=INPUTS * np.nan, y=LABELS), "non_finite_values", id="nan"),
        pytest.param(dict(x=np.ones([4, 2000, 1]), y=LABELS), "size_limit_exceeded", id="too_long"),
        pytest.param(
            dict(x=np.ones([30, 2, 2]), y=np.arange(30) * 7), "labels_not_categorical", id="ids"
        ),
        pytest.param(dict(x=np.array([{}, {}]), y=[0, 1]), "invalid_npz_file", id="objects"),
    ],
)
def test_load_rejects_invalid_npz(tmp_path, arrays, code):
    np.savez(tmp_path / "invalid.npz", **arrays)
    with expect_error(code):
        load_dataset(tmp_path / "invalid.npz", sequences=True)


@pytest.mark.usefixtures("no_plots")
def test_features_are_scaled_separately_in_any_dtype(train_tutorial, tmp_path):
    random = np.random.RandomState(0)
    y = random.randint(2, size=300)
    x = np.c_[(y + random.randn(300) / 9) / 500, random.randn(300) * 1e4, np.full(300, 0.1)]
    np.savez(tmp_path / "float64.npz", x=x, y=y)
    np.savez(tmp_path / "float32.npz", x=np.r_[x, [[np.nan] * 3]].astype(np.float32))
    run = train_tutorial("10", tmp_path / "float64.npz", "--n-hidden", 8, "--max-samples", 20_000)
    assert get_labels(run.predict(tmp_path / "float32.npz", status=2)) == [*map(str, y), "NA"]


def test_load_reads_one_hot_bytes_as_series(tmp_path):
    random = np.random.RandomState(0)
    x = np.eye(9, dtype=np.uint8)[random.randint(9, size=[300, 12])]
    np.savez(tmp_path / "one_hot.npz", x=x, y=random.randint(2, size=300))
    assert load_dataset(tmp_path / "one_hot.npz").spec.reads == "series"


def test_load_holds_out_series_without_leakage(tmp_path, capsys):
    def load_start_times(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        data = load_dataset(tmp_path / "data.npz")
        return set(data.train.x[:, 0, 0]), set(data.test.x[:, 0, 0])

    x, y = np.arange(100.0)[:, None, None] + np.arange(5)[:, None], np.arange(100) // 5 % 2
    duplicated = dict(x=np.tile(x, (3, 1, 1)), y=np.tile(y, 3))
    assert load_start_times(**duplicated) == ({*range(80)}, {*range(80, 100)})
    assert load_start_times(x=x, y=np.sort(y))[1] == {*range(40, 50), *range(90, 100)}
    presplit = dict(x=x, y=y, x_train=x[:60], y_train=y[:60], x_test=x[50:], y_test=y[50:])
    assert load_start_times(**presplit) == ({*range(60)}, {*range(50, 100)})
    assert re.search(r"\b10\b.*\b50\b.*20\.0%", capsys.readouterr().err)  # the overlap warning


@pytest.mark.usefixtures("no_plots")
def test_10_keeps_best_validation_weights(train_tutorial, tmp_path):
    x = np.random.RandomState(0).randn(200, 2, 4)
    y = x[:, 0, 0] > 0
    noisy_y = np.where(np.arange(200) < 60, ~y, y)  # a long run overfits these flipped labels
    validation = dict(x_valid=x[:60] + 0.01, y_valid=y[:60])
    np.savez(tmp_path / "noisy.npz", x=x, y=noisy_y, **validation, x_test=x[:9] + 1, y_test=y[:9])
    options = ("--n-hidden", 16, "--batch-size", 8, "--max-samples", 6400)
    run = train_tutorial("10", tmp_path / "noisy.npz", *options)
    metadata = read_run_json(run.directory)
    assert metadata["best_step"] < metadata["step"]
    assert load_variables(run.directory)["global_step"] == metadata["best_step"]
    assert metadata["results"]["validation_accuracy"] == pytest.approx(1 - metadata["best_score"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param(dict(max_passes=40), Sizes(40, 44, 44), id="adapted"),
        pytest.param(
            dict(max_samples=512, rows_per_step=1009, max_steps=9),
            Sizes(2, 256, 1009),
            id="explicit",
        ),
    ],
)
def test_sizes_for_few_long_series(tmp_path, options, expected):
    x = np.random.RandomState(0).randn(60, 1009)
    np.savez(tmp_path / "long.npz", x=x, y=np.arange(60) % 2)
    data = load_dataset(tmp_path / "long.npz", sequences=True, any_length=True)
    assert sizes_for(data, import_script("10").Options(**options)) == expected


def test_score_idx_and_npz_match_test_accuracy(mnist_run, mnist, tmp_path):
    write_idx(tmp_path / "t10k-images-idx3-ubyte", mnist.test.x)
    write_idx(tmp_path / "t10k-labels-idx1-ubyte", mnist.test.y)
    np.savez(tmp_path / "test.npz", x_test=mnist.test.x, y_test=mnist.test.y)
    expected = read_run_json(mnist_run)["results"]["test_accuracy"]
    for path in (tmp_path, tmp_path / "test.npz"):
        metrics = parse_metrics(run_in_process("score", mnist_run, path).stdout)
        assert metrics["accuracy"] == f"{expected:.4f}"
    (tmp_path / "table.csv").write_text("x,label\n1,2\n")
    error = run_in_process("score", mnist_run, tmp_path / "table.csv", status=2).error
    assert_error(error, "unsupported_data")


def test_predict_rejects_id_without_table(mnist_run, mnist, tmp_path):
    np.savez(tmp_path / "one.npz", x=mnist.test.x[0])
    result = run_in_process("predict", mnist_run, tmp_path / "one.npz", "--id", "key", status=2)
    assert_error(result.error, "option_not_applicable", option="--id")


@pytest.mark.parametrize("value", [np.nan, np.inf, 300, -1])
def test_load_inputs_is_independent_of_invalid_example(mnist, tmp_path, value):
    x = mnist.test.x[:2] / 255
    x[1, 0, 0] = value
    np.savez(tmp_path / "two.npz", x=x)
    [batch] = mnist.spec.load_inputs([str(tmp_path / "two.npz")], ReadOptions())
    np.testing.assert_equal(batch.values[0], mnist.test.x[0])
    assert list(batch.errors) == ([] if np.isfinite(value) else [1])


def test_read_splits_names_unused_arrays_without_loading_them(tmp_path, capsys):
    arrays = dict(x=INPUTS, y=LABELS, test_X=2 * INPUTS, test_y=LABELS, notes=np.array([{}]))
    np.savez(tmp_path / "data.npz", **arrays)
    np.testing.assert_equal(npz.read_splits(tmp_path / "data.npz")["test"][0], 2 * INPUTS)
    assert capsys.readouterr().err.endswith(": notes.\n")


def test_read_grayscale_rejects_unlisted_formats(tmp_path, monkeypatch):
    ghostscript = MagicMock()
    monkeypatch.setattr("PIL.EpsImagePlugin.Ghostscript", ghostscript)
    for image_format in ("EPS", "PCX"):
        Image.new("L", (9, 9)).save(tmp_path / "image.png", image_format)
        with expect_error("invalid_image"):
            read_grayscale(tmp_path / "image.png", None)
    ghostscript.assert_not_called()


@pytest.mark.parametrize("header", ["", "name,t1,t2,t3,t4,t5,label"], ids=["ucr", "header"])
def test_load_reads_table_rows_as_series(tmp_path, header):
    x = 100 + np.random.RandomState(0).randn(40, 5).round(3)
    x[3, -1] = x[33, -1] = np.nan  # shorter series
    for name, rows in (("a_TRAIN.csv", range(30)), ("a_TEST.csv", range(30, 40))):
        lines = [[f"s{n}", *x[n], n % 2] if header else [n % 2, *x[n]] for n in rows]
        (tmp_path / name).write_text(
            "\n".join([header, *(",".join(map(str, line)) for line in lines)])
        )
    options = TargetOptions(data=str(tmp_path), target=None if header else "1")
    data = classify.load(options, sequences=True)
    assert (data.spec.reads, data.spec.shape) == ("series", [5, 1])
    np.testing.assert_equal(tuple(data.test), (x[30:, :, None], np.arange(10) % 2))

    spec = classify.ClassifierSpec.from_json(data.spec.to_json())
    [batch] = spec.load_inputs([str(tmp_path / "a_TEST.csv")], ReadOptions())
    scaled = spec.scale_inputs(batch.values)
    np.testing.assert_equal(scaled, next(data.pieces(data.test)))
    assert scaled[3, -1] == 0


def test_load_rejects_table_of_features_as_series(tmp_path):
    rows = "".join(f"{n},{n % 7},{n % 5},{n % 2}\n" for n in range(30))
    (tmp_path / "table.csv").write_text("area,age,rooms,label\n" + rows)
    with expect_error("unsupported_table"):
        load_dataset(tmp_path / "table.csv", sequences=True)


def test_load_step_limit_boundary(tmp_path):
    def load_series(step_count):
        x = np.random.RandomState(0).randn(12, step_count)
        np.savez(tmp_path / "long.npz", x=x, y=np.arange(12) % 2)
        return load_dataset(tmp_path / "long.npz", sequences=True)

    assert load_series(MAX_STEPS).spec.shape == [1_000, 1]
    with expect_error("size_limit_exceeded"):
        load_series(MAX_STEPS + 1)


@pytest.mark.usefixtures("no_plots")
def test_class_limit_boundary(train_tutorial, tmp_path):
    def write_classes(class_count):
        y = np.arange(3 * class_count) % class_count
        x = np.random.RandomState(0).randn(len(y), 1)
        np.savez(tmp_path / "classes.npz", x=x, y=y, x_test=x[:50], y_test=y[:50])
        return tmp_path / "classes.npz"

    options = ("--n-hidden", 2, "--batch-size", 4, "--max-samples", 4)
    run = train_tutorial("10", write_classes(MAX_CLASSES), *options)
    stdout = run_in_process("score", run.directory, tmp_path / "classes.npz").stdout
    assert sum("\t" in line for line in stdout.splitlines()) == 1 + 10_000
    with expect_error("size_limit_exceeded"):
        load_dataset(write_classes(MAX_CLASSES + 1))


@pytest.mark.parametrize("data_format", ["idx", "images", "npz"])
def test_value_limit_boundary(mnist, tmp_path, monkeypatch, data_format):
    """The limit is lowered to the dataset's size: the real one needs gigabytes."""
    x, y, path = mnist.test.x[:12], np.arange(12) % 2, tmp_path
    limit = x.size
    if data_format == "idx":
        write_idx(tmp_path / "train-images-idx3-ubyte", x)
        write_idx(tmp_path / "train-labels-idx1-ubyte", y)
    elif data_format == "images":
        for index, label in enumerate(map(str, y)):
            (tmp_path / label).mkdir(exist_ok=True)
            Image.fromarray(x[index]).save(tmp_path / label / f"{index}.png")
    else:
        path = tmp_path / "data.npz"
        np.savez(path, x=x, y=y)
        limit = (x.nbytes + y.nbytes + 2 * 128) // 4  # each array has a header of 128 bytes
    monkeypatch.setattr(f"common.parsers.{data_format}.MAX_VALUES", limit)
    assert len(load_dataset(path).train.y) == 10
    monkeypatch.setattr(f"common.parsers.{data_format}.MAX_VALUES", limit - 1)
    with expect_error("size_limit_exceeded"):
        load_dataset(path)


def test_read_grayscale_pixel_limit_boundary(tmp_path, monkeypatch):
    assert 2 * Image.MAX_IMAGE_PIXELS // 10**6 == 178
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 50)
    Image.new("L", (10, 10)).save(tmp_path / "largest.png")
    Image.new("L", (101, 1)).save(tmp_path / "too_large.png")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert read_grayscale(tmp_path / "largest.png", None).shape == (10, 10)
    with expect_error("invalid_image"):
        read_grayscale(tmp_path / "too_large.png", None)
