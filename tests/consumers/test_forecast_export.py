"""A forecaster's exports in their real consumers, using only the code in the docs."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from birnn_python import ROOT, run_birnn_in_worker

doc_functions = {}
pages = [(ROOT / "docs" / name).read_text("utf-8") for name in ("export.md", "forecasting.md")]
for code in re.findall(r"```python\n(.*?)```", "".join(pages), re.S):
    if re.search(r"def (open_savedmodel|open_onnx|forecast)\(", code):
        exec(code, doc_functions)


@pytest.fixture(scope="module", params=["known_and_peak", "exponential", "short_among_many"])
def run(request, tmp_path_factory):
    """A trained run, the table of its first series, and predict's output for that series."""
    directory, random = tmp_path_factory.mktemp("forecast"), np.random.RandomState(0)
    steps = np.arange(600)
    y = 20 + 5 * np.sin(2 * np.pi * steps / 24) + random.randn(600)
    y *= 1.005**steps if request.param == "exponential" else 1
    columns = {"y": y, "wind": random.choice(["N", "S", "W"], 600), "heat": random.rand(600)}
    table = pd.DataFrame(columns, pd.date_range("2024-01-01", periods=600, freq="h")).round(4)
    table.iloc[[100, 590], 0] = table.iloc[595, 2] = np.nan
    table.iloc[597, 1:] = "E", 1000  # a new category and an outlier
    options = ["--target", "y", "--quick", "--horizon", 24, "--threads", 1]
    if request.param == "known_and_peak":
        table.index = pd.date_range("2023-01-01", periods=600)
        table = pd.concat([table.shift(-600, "D"), table])
        table["y"] += 8 * (table.wind == "N") + 200 * (table.index.strftime("%m%d") == "0821")
        table.iloc[-24:, 0], table.iloc[-24:, 1] = np.nan, ["N", "S"] * 12
        table.iloc[597, 1] = "S"
        options += ["--known", "wind"]
    else:
        table = table.reindex(pd.date_range("2024-01-01", periods=624, freq="h"))
    first_series = table
    if request.param == "short_among_many":
        first_series = table[:84].copy()
        first_series[60:] = np.nan
        table = pd.concat([first_series.assign(shop="short"), table.assign(shop="long")])
    path = directory / "series.csv"
    table.to_csv(path, index_label="time")
    run_birnn_in_worker("run", "12", "--data", path, *options, "--out", directory / "run")
    lines = run_birnn_in_worker("predict", directory / "run", path).splitlines()[:24]
    return SimpleNamespace(
        directory=directory / "run",
        table=first_series,
        predictions=np.array([line.split("\t")[2:] for line in lines], float),
        is_exponential=request.param == "exponential",
        peak_count=int(request.param == "known_and_peak"),
    )


@pytest.mark.parametrize("export_format", ["savedmodel", "onnx"])
def test_export_matches_predict(run, export_format, tmp_path):
    path = tmp_path / export_format
    run_birnn_in_worker("export", run.directory, "--format", export_format, "--to", path)
    model, info = doc_functions[f"open_{export_format}"](str(path))
    assert info["uses_log_transform"] == run.is_exponential
    item_id = next(iter(info["scalers"]))
    assert len(info["scalers"][item_id]["annual_peaks"]) == run.peak_count
    forecasts = doc_functions["forecast"](model, info, run.table, item_id)
    np.testing.assert_allclose(forecasts, run.predictions, rtol=1e-4)
