"""Loading exports in their target frameworks, with the code in docs/export.md alone.

These tests run on a current Python, not on birnn's.
"""

import csv
import re
import tarfile
from datetime import date, timedelta
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from birnn_python import ROOT, run_birnn_in_worker, run_python

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
ALL = ["savedmodel", "onnx", "torch"]
NO_TORCH = ["savedmodel", "onnx"]
# Edits of a tutorial's source, as (old, new).
GRU = ("BasicLSTMCell(size, forget_bias=0.0)", "GRUCell(size)")
TWO_LAYERS = (
    "tf.contrib.rnn.BasicLSTMCell(lstm_size)",
    "tf.contrib.rnn.MultiRNNCell([tf.contrib.rnn.LSTMCell(lstm_size) for _ in range(2)])",
)
# By name: the training command (None for a stored run), an edit, the input file and the formats.
RUNS = {
    "01": ("01 --n-hidden 16 --max-samples 2560", None, "digits.npz", ALL),
    "02 with two layers": (
        "02 --quick --lstm-size 16 --data prose.txt",
        TWO_LAYERS,
        "new.txt",
        ALL,
    ),
    "03": ("03 --quick --hidden-size 24 --data prose.txt", None, "new.txt", ALL),
    "03 with a GRU": ("03 --quick --hidden-size 24 --data prose.txt", GRU, "new.txt", NO_TORCH),
    "07": ("07 --quick --data table.csv --target price --ignore size", None, "new.csv", NO_TORCH),
    "08": ("08 --quick --data table.csv --target size --ignore price", None, "new.csv", NO_TORCH),
    "08 on images": ("08 --quick", None, "digits.npz", ["savedmodel"]),
    "09": ("09 --quick --data pairs.tsv", None, "sources.src", NO_TORCH),
    "10": (
        "10 --n-hidden 16 --max-samples 2560 --standardise --head-size 20",
        None,
        "digits.npz",
        ALL,
    ),
    "10 on series": (
        "10 --n-hidden 16 --max-samples 1000 --data series.npz",
        None,
        "series.npz",
        ["onnx", "torch"],
    ),
    "11": ("11 --quick --hidden-size 24 --data prose.txt --unit char", None, "new.txt", ALL),
    "14": ("14 --quick --data pairs.tsv", None, "sources.src", NO_TORCH),
    "format 1: 02": (None, None, "new.txt", ["onnx", "torch"]),
    "format 1: 09": (None, None, "sources.src", ["onnx"]),
}
EXPORTS = [(name, format) for name, (*_, formats) in RUNS.items() for format in formats]

namespace = {}
for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text("utf-8"), re.S):
    exec(code, namespace)
docs = SimpleNamespace(**namespace)


def write_data_files(directory):
    rng = np.random.RandomState(0)
    words = ["Tom", "isn’t", "well-known", "café", "हिन्दी", "你好，", "“yes”", "(no)", "42", "end."]
    lines = [" ".join(rng.choice(words, 6)) for _ in range(400)]
    table = ["area,city,built,size,price"]
    for row in range(80):
        area, city = rng.uniform(30, 200), ["Oslo", "New York", "NA"][row % 3]
        built = date(2000, 1, 1) + timedelta(rng.randint(5000))
        size = "big" if area + rng.randn() * 30 > 110 else "small"
        table.append(f"{area:.1f},{city},{built},{size},{2 * area + row % 3 * 40 + built.year:.1f}")
    digits = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    texts = {
        "prose.txt": lines,
        "new.txt": [*lines[:40], "", "  TOM ,isn't\tthe   <unk> Café!", "the company said"],
        "table.csv": table,
        "new.csv": [*table[:4], ",new_york,2001-02-03,,", "50,Lima,,,", "60,,2003-04-05,,"],
        "pairs.tsv": [f"{n}x\t“{digits[n // 10]}, {digits[n % 10]} more.”" for n in range(100)],
        "sources.src": ["7", "42X", "130x", "9?"],  # 130x reaches the length limit
    }
    for name, text in texts.items():
        (directory / name).write_text("\n".join(text), "utf-8")
    np.savez(directory / "digits.npz", x=rng.randint(256, size=[7, 28, 28], dtype=np.uint8))
    y = np.arange(60) % 2
    np.savez(directory / "series.npz", x=rng.randn(60, 37) * 3 + y[:, None] + 100, y=y)


@pytest.fixture(scope="module")
def get_export(tmp_path_factory):
    """A cached function of (name, format). Its result has `path`, `input_file` and `stdout`.

    `stdout` is that of `birnn predict` or `birnn score` on `input_file`.
    """
    root = tmp_path_factory.mktemp("runs")
    write_data_files(root)
    with tarfile.open(FORMAT_1 / "runs.tar.xz") as archive:
        archive.extractall(root, filter="data")

    @lru_cache(maxsize=None)
    def train_and_predict(name):
        command, edit, input_name, _ = RUNS[name]
        run_directory = root / name[-2:]  # for a stored run, the tutorial's number
        if command:
            script, *options = (root / word if "." in word else word for word in command.split())
            if edit:
                [original] = (ROOT / "tutorials").glob(f"{script}_*.py")
                script, source = root / original.name, original.read_text("utf-8")
                assert source.count(edit[0]) == 1
                script.write_text(source.replace(*edit), "utf-8")
            run_directory = root / f"run {name}"
            run_birnn_in_worker("run", script, *options, "--threads", 1, "--out", run_directory)
        subcommand = "score" if input_name.endswith(".txt") else "predict"
        return run_directory, run_birnn_in_worker(subcommand, run_directory, root / input_name)

    @lru_cache(maxsize=None)
    def export_run(name, format):
        run_directory, stdout = train_and_predict(name)
        path = root / f"{run_directory.name}.{format}"
        run_birnn_in_worker("export", run_directory, "--format", format, "--to", path)
        return SimpleNamespace(path=path, input_file=root / RUNS[name][2], stdout=stdout)

    return export_run


def open_export(path, format):
    return getattr(docs, f"open_{format}")(path)


def read_rows(path):
    for row in csv.DictReader(path.read_text().splitlines()):
        days = (date.fromisoformat(row["built"]) - date(1970, 1, 1)).days if row["built"] else None
        yield {**row, "area": float(row["area"]) if row["area"] else None, "built": days}


def assert_matches_birnn_output(run, info, input_file, stdout):
    if input_file.suffix == ".txt":
        actual = docs.perplexity(run, info, input_file.read_text("utf-8"))
        assert actual == pytest.approx(float(stdout.split()[-1]), rel=1e-5, abs=6e-4)
        return
    if input_file.suffix == ".src":
        predict, inputs = docs.translate, input_file.read_text().splitlines()
    elif input_file.suffix == ".csv":
        predict = docs.predict
        inputs = [docs.encode_row(info, row) for row in read_rows(input_file)]
    else:
        predict, inputs = docs.predict, np.load(input_file)["x"]
    rows = [line.split("\t")[1:] for line in stdout.splitlines()]
    expected = [(*row[:-1], pytest.approx(float(row[-1]), rel=1e-7, abs=1e-4)) for row in rows]
    for batch_size in (len(inputs), 1):
        predictions = predict(run, info, inputs[:batch_size])
        actual = [value if isinstance(value, tuple) else (value,) for value in predictions]
        assert actual == expected[:batch_size]


@pytest.mark.parametrize(("name", "format"), EXPORTS)
def test_export_matches_predict_and_score(get_export, name, format):
    export = get_export(name, format)
    assert_matches_birnn_output(*open_export(export.path, format), export.input_file, export.stdout)


@pytest.mark.parametrize(("name", "format"), EXPORTS)
def test_export_reproduces_stored_sample(get_export, name, format):
    path = get_export(name, format).path
    run, info = open_export(path, format)
    sample = docs.sample_of(path, format)
    assert set(docs.part(sample, "output.")) == set(info["outputs"])
    docs.check(run, sample)


@pytest.mark.parametrize("format", ALL)
def test_language_model_outputs_are_independent_of_batch(get_export, format):
    run, info = open_export(get_export("03", format).path, format)
    rng, shape = np.random.RandomState(0), info["input_types"]["state"]["shape"]
    tokens = rng.randint(len(info["vocabulary"]), size=[7, 5], dtype=np.int32)
    state = rng.uniform(-1, 1, [size or 7 for size in shape]).astype(np.float32)
    batch, single = run(tokens=tokens, state=state), run(tokens=tokens[6:], state=state[:, :, 6:])
    np.testing.assert_allclose(
        batch["log_probabilities"][6:], single["log_probabilities"], atol=1e-4
    )
    np.testing.assert_allclose(batch["next_state"][:, :, 6:], single["next_state"], atol=1e-4)


@pytest.mark.parametrize("name", ["09", "14", "format 1: 09"])
def test_onnx_predictions_have_dynamic_shape(get_export, name):
    outputs = onnxruntime.InferenceSession(get_export(name, "onnx").path).get_outputs()
    [shape] = [output.shape for output in outputs if output.name == "predictions"]
    assert [type(size) for size in shape] == [str, str]


@pytest.mark.parametrize("mutation", ["gate_order", "forget_bias"])
@pytest.mark.parametrize("name", ["01", "02 with two layers"])
def test_comparison_detects_wrong_conversion(get_export, tmp_path, name, mutation):
    export = get_export(name, "torch")
    arrays = dict(np.load(export.path))
    for key in [key for key in arrays if key.startswith("lstm")]:
        i, f, g, o = np.split(arrays[key], 4)
        if mutation == "gate_order":
            arrays[key] = np.concatenate([i, g, f, o])
        elif "bias_ih" in key:
            arrays[key] = np.concatenate([i, f - 1, g, o])
    np.savez(tmp_path / "mutated.npz", **arrays)
    run, info = docs.open_torch(tmp_path / "mutated.npz")
    with pytest.raises(AssertionError):
        assert_matches_birnn_output(run, info, export.input_file, export.stdout)


def test_external_checkpoints_match_in_pytorch(tmp_path):
    run_python(ROOT / "tests" / "export" / "external_models.py", tmp_path)
    directories = sorted(tmp_path.iterdir())
    assert len(directories) > 10
    for directory in directories:
        net, _ = docs.load(directory / "torch.npz")
        expected = np.load(directory / "expected.npz")
        actual = net.lstm(torch.tensor(expected["x"]))[0].detach()
        np.testing.assert_allclose(actual, expected["outputs"], atol=1e-5, err_msg=directory.name)
