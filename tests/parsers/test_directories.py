"""Assigning a directory's files to splits, and reporting every file that is skipped."""

import gzip

from common.parsers import images
from common.parsers.directories import find_split_files
from common.parsers.files import read_text
from common.tasks import seq2seq
from helpers import expect_error

import numpy as np
import pytest
from PIL import Image

WORDS = [f"{a}{b}{c}" for a in "abcd" for b in "klmn" for c in "xyz"]
REVERSAL_PAIRS = sorted((word, word[::-1]) for word in WORDS)
# The files of the train, valid and test splits, and the skipped files.
DIRECTORY_LAYOUTS = {
    "conll_2003": (["eng.train"], ["eng.testa"], ["eng.testb"], ["README", "LICENSE.txt"]),
    "ptb": (["ptb.train.txt"], ["ptb.valid.txt"], ["ptb.test.txt"], ["vocab.txt"]),
    "keyword_variants": (["Training.tsv"], ["val.tsv"], [], ["notes.txt"]),
    "wnut": (["wnut17train.conll"], ["emerging.dev.conll"], ["emerging.test.annotated"], []),
    "shards": (["train-2.txt", "train-10.txt"], [], ["tst2013.txt"], []),
    "subdirectories": (["train/a.txt", "train/b.txt"], ["dev/a.txt"], [], ["plot.png"]),
    "treebank": (["x-train.conllu"], [], ["x-test.conllu"], ["x-train.txt", "stats.xml"]),
    "unnamed_training_file": (["data.txt"], [], ["test.txt"], []),
    "keywords_in_chapter_titles": (
        ["01 Arrival.txt", "02 The Night Train.txt", "03 The Test.txt"], [], [], ["index.csv"]
    ),
    "incidental_keyword": (["a_home.txt", "b_night_train.txt"], [], [], []),
}  # fmt: skip


def write_files(directory, names, lines=("text",)):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text("\n".join(lines) + "\n", "utf-8")


@pytest.mark.parametrize("layout", DIRECTORY_LAYOUTS)
def test_find_split_files_layouts(tmp_path, capsys, layout):
    train, valid, test, skipped = DIRECTORY_LAYOUTS[layout]
    write_files(tmp_path, train + valid + test + skipped)
    actual = {
        split: [file.relative_to(tmp_path).as_posix() for file in files]
        for split, files in find_split_files(tmp_path).items()
    }
    expected = {"train": train, "valid": valid, "test": test}
    assert actual == {split: names for split, names in expected.items() if names}
    stderr = capsys.readouterr().err
    assert all(name in stderr for name in skipped)
    assert bool(stderr) == bool(skipped)


def test_find_split_files_rejects_two_datasets(tmp_path):
    names = ["ptb.train.txt", "ptb.char.train.txt", "ptb.test.txt", "ptb.char.test.txt"]
    write_files(tmp_path, names)
    with expect_error("ambiguous_split_files", path=tmp_path / "ptb.train.txt"):
        find_split_files(tmp_path)


def test_read_text_detects_compression_by_content(tmp_path):
    (tmp_path / "plain.gz").write_bytes(b"text")
    (tmp_path / "compressed.txt").write_bytes(gzip.compress(b"text"))
    assert read_text(tmp_path / "plain.gz").text == "text"
    assert read_text(tmp_path / "compressed.txt").text == "text"


def test_image_directory_reports_every_skipped_file(tmp_path, capsys):
    write_files(tmp_path, ["cat/notes.txt", "dog/photo.heic"])
    for name in ("cat/a.jfif", "cat/b.png", "dog/c.JPE", "unlabelled.png"):
        Image.fromarray(np.zeros([9, 9], np.uint8)).save(tmp_path / name, "JPEG")
    _, labels = images.read_directory(tmp_path).splits["train"]
    assert labels.tolist() == ["cat", "cat", "dog"]
    stderr = capsys.readouterr().err
    assert all(name in stderr for name in ("notes.txt", "photo.heic", "unlabelled.png"))


def load_pairs(path, **options):
    """Return the sorted (source, target) pairs of all splits."""
    data = seq2seq.load(seq2seq.PairOptions(data=str(path), **options))
    held_out = {**data.valid, **data.test}
    return sorted(data.train + [(source, targets[0]) for source, targets in held_out.items()])


@pytest.mark.parametrize(
    ("source_name", "target_name", "options"),
    [
        pytest.param("letters_source.txt", "letters_target.txt", {}, id="source_and_target"),
        pytest.param("src-train.txt", "tgt-train.txt", {}, id="src_and_tgt"),
        pytest.param("train.en", "train.vi", {"source": "en"}, id="language_suffixes"),
    ],
)
def test_load_pairs_from_parallel_files(tmp_path, source_name, target_name, options):
    write_files(tmp_path, [source_name], WORDS)
    write_files(tmp_path, [target_name], [word[::-1] for word in WORDS])
    if options:
        write_files(tmp_path, ["vocab.en", "vocab.vi"])
        with expect_error("missing_option") as exception_info:
            load_pairs(tmp_path)
        assert "--source en --target vi" in str(exception_info.value)
    assert load_pairs(tmp_path, **options) == REVERSAL_PAIRS


@pytest.mark.parametrize(
    ("header", "line_format", "options"),
    [
        pytest.param([], "10{0}\t{1}\t50{0}\t{2}", {}, id="id_columns"),
        pytest.param(["id\tsource\ttarget"], "{0}\t{1}\t{2}", {}, id="header"),
        pytest.param([], "{2}\t{1}\t{1}{1}", {"source": "2", "target": "1"}, id="three_texts"),
    ],
)
def test_load_pairs_among_other_columns(tmp_path, header, line_format, options):
    lines = [line_format.format(index, word, word[::-1]) for index, word in enumerate(WORDS)]
    write_files(tmp_path, ["pairs.tsv"], header + lines)
    if options:
        with expect_error("missing_option", path=tmp_path / "pairs.tsv"):
            load_pairs(tmp_path / "pairs.tsv")
    assert load_pairs(tmp_path / "pairs.tsv", **options) == REVERSAL_PAIRS
