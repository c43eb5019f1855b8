"""birnn predict on realistic images of digits, which needs an accurate MNIST model."""

import shutil

from helpers import parse_tsv, run_in_process

import numpy as np
import pytest
from PIL import Image, ImageDraw

EXIF_ORIENTATION = 0x0112


def paste_on_page(digit, random):
    """Return `digit`, enlarged and off center, on a black page of 300 by 400 pixels."""
    side = random.randint(100, 280)
    page = Image.new("L", (400, 300))
    position = random.randint(400 - side), random.randint(300 - side)
    page.paste(Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC), position)
    return np.asarray(page)


def save_inverted(page, stem, _random):
    Image.fromarray(255 - page).save(f"{stem}.png")


def save_transparent(page, stem, _random):
    Image.fromarray(np.dstack([np.zeros([*page.shape, 3], np.uint8), page])).save(f"{stem}.png")


def save_16_bit(page, stem, _random):
    Image.fromarray(page.astype(np.int32) * 257).save(f"{stem}.png")


def save_photo(page, stem, random):
    """Save a rotated JPEG in blue, with uneven illumination, sensor noise and a small blob."""
    page = page.copy()
    page[4:7, 4:7] = 255
    illumination = np.linspace(130, 225, 400) + random.randn(300, 400) * 4
    rgb = illumination[..., None] * (1 - page[..., None] / 255 * [0.75, 0.7, 0.35])
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    Image.fromarray(np.rot90(rgb).clip(0, 255).astype(np.uint8)).save(f"{stem}.JPG", exif=exif)


@pytest.mark.parametrize("save_page", [save_inverted, save_transparent, save_16_bit, save_photo])
def test_predict_on_pages_loses_at_most_two_points(quick_run, mnist, tmp_path, save_page):
    run_directory = shutil.copytree(quick_run("10").directory, tmp_path / "moved")
    digits, targets = mnist.test.take(slice(300))
    random, page_directory = np.random.RandomState(0), tmp_path / "pages"
    page_directory.mkdir()
    for index, digit in enumerate(digits):
        save_page(paste_on_page(digit, random), page_directory / f"{index:03}", random)
    np.savez(tmp_path / "original.npz", x=digits)
    result = run_in_process("predict", run_directory, tmp_path / "original.npz", page_directory)
    predictions = np.reshape([int(row[1]) for row in parse_tsv(result.stdout)], [2, -1])
    original_accuracy, page_accuracy = (predictions == targets).mean(axis=1)
    assert original_accuracy > 0.95
    assert page_accuracy >= original_accuracy - 0.02


def test_predict_on_thin_strokes(quick_run, tmp_path):
    strokes = {
        "1": [(450, 100), (440, 500)],
        "2": [(320, 180), (420, 100), (520, 170), (480, 300), (300, 500), (580, 490)],
        "4": [(400, 100), (290, 340), (570, 330), (500, 330), (510, 130), (490, 520)],
        "7": [(300, 110), (560, 100), (400, 500)],
    }
    for digit, points in strokes.items():
        page = Image.new("RGB", (1000, 700), "white")
        ImageDraw.Draw(page).line(points, "navy", width=3)
        page.save(tmp_path / f"{digit}.png")
    rows = parse_tsv(run_in_process("predict", quick_run("10").directory, tmp_path).stdout)
    assert [row[1] for row in rows] == list(strokes)
