"""Write the input files that run.py times the commands on. Most are random: only speed matters."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.datasets.download import fetch_dataset
from common.datasets.registry import PTB
from common.options import TargetOptions
from common.tasks import classify, seq2seq

import numpy as np
import pandas as pd
from PIL import Image


def write_images(directory: Path) -> None:
    digits = classify.load(TargetOptions()).test
    for index, (digit, label) in enumerate(zip(*digits)):
        (directory / "images" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(digit).save(directory / "images" / str(label) / f"{index}.png")
    Image.fromarray(230 - digits.x[0] // 2).resize((4000, 3000)).save(directory / "photo.jpg")


def write_texts(directory: Path) -> None:
    train, test = (
        (fetch_dataset(PTB) / f"ptb.{split}.txt").read_text() for split in ("train", "test")
    )
    (directory / "test.txt").write_text(test)
    (directory / "ptb-10.txt").write_text(train * 10)
    words = sorted({word for word, _ in seq2seq.load(seq2seq.PairOptions()).train})
    (directory / "word.txt").write_text("tensor\n")
    (directory / "words.txt").write_text("\n".join(words[::5][:20_000]))
    (directory / "program.py").write_text("import tensorflow as tf\nprint(tf.__version__)\n")
    pairs = np.random.RandomState(0).randint(20_000, size=[600, 300])
    np.savetxt(directory / "pairs.tsv", pairs, "\t".join([" ".join(["w%d"] * 150)] * 2))


def write_labeled_sequences(directory: Path) -> None:
    y, noise = np.arange(60) % 2, np.random.RandomState(0).randn(60, 1000)
    np.savez(directory / "series.npz", x=np.sin(np.outer(y + 1, np.arange(1000)) / 20) + noise, y=y)


def write_monthly_series(directory: Path) -> None:
    """Write tables of many series, each with its own level, trend and seasonal phase."""
    random = np.random.RandomState(0)
    months = pd.date_range("2010-01-01", periods=120, freq="MS")
    for series_count in (1_000, 10_000):
        level, phase = random.lognormal(5, 1, [series_count, 1]), random.rand(series_count, 1)
        seasonality = 0.2 * np.sin(2 * np.pi * (np.arange(120) / 12 + phase))
        y = level * np.exp(seasonality + 0.03 * random.randn(series_count, 120).cumsum(axis=1))
        index = pd.MultiIndex.from_product([range(series_count), months], names=["shop", "month"])
        path = directory / f"{series_count:,} series.csv"
        pd.Series(y.ravel().round(2), index, name="y").to_csv(path)


def write_tables(directory: Path) -> None:
    """Write tables of 11 columns. One is collinear: an area in square metres and square feet."""
    random = np.random.RandomState(0)
    cases = ((1000, False), (100_000, False), (100_000, True), (1_000_000, False))
    for row_count, is_collinear in cases:
        x = random.randn(row_count, 9) + random.randn(row_count, 1)
        x[:, 1] = 10.7639 * x[:, 0] if is_collinear else x[:, 1]
        categories = random.randint(5, size=row_count)
        table = np.c_[x, categories, x @ np.arange(9) + random.randn(row_count)]
        formats, header = ["%.4f"] * 9 + ["kind%d", "%.4f"], "a,b,c,d,e,f,g,h,i,kind,y"
        path = directory / f"{row_count:,} rows{', collinear' * is_collinear}.csv"
        np.savetxt(path, table, formats, ",", header=header, comments="")
    (directory / "too long.csv").write_text("a,b,y\n" + "1.5,2.25,3.5\n" * 21_000_000)


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    write_images(output_directory)
    write_texts(output_directory)
    write_labeled_sequences(output_directory)
    write_monthly_series(output_directory)
    write_tables(output_directory)
