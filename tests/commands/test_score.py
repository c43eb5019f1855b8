"""birnn score on classifiers and regressors, and birnn predict's --header and --id."""

from types import SimpleNamespace
from unittest.mock import MagicMock, patch

from common.tasks.classes import print_class_scores
from fixture_data import STORED_RUNS, extract_stored_runs
from helpers import assert_error, expect_error, parse_metrics, parse_tsv, run_in_process
from sample_tables import format_csv, write_file

import numpy as np
import pytest


def create_rows(seed, row_count, na_fraction):
    """Return noisy rows in which both the class `zone` and `price` depend on `x`."""
    rng = np.random.RandomState(seed)
    zones = np.where(rng.rand(row_count) < na_fraction, "NA", "EU")
    x = (zones == "NA") + rng.randn(row_count) / 2
    rows = zip(x.round(4), zones, (3 * x + rng.randn(row_count)).round(4))
    return [["id", "x", "zone", "price"], *([f"{n:03}", *row] for n, row in enumerate(rows))]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Tutorials 07 and 08 on a directory whose two splits have different majority classes."""
    root = tmp_path_factory.mktemp("score")
    data = root / "data"
    data.mkdir()
    train_rows, test_rows = create_rows(0, 90, 0.7), create_rows(1, 40, 0.3)
    write_file(data / "train.csv", format_csv(train_rows))
    write_file(data / "test.csv", format_csv(test_rows))
    options = {
        "07": ["--target", "price", "--ignore", "id", "zone"],
        "08": ["--target", "zone", "--ignore", "id", "price", "--epochs", 1],
    }
    plots = ("learning_curve", "plot_confusion_matrix", "plot_coefficient_path")
    with patch.multiple("common.plots", **dict.fromkeys(plots, MagicMock())):
        metrics = {
            number: parse_metrics(
                run_in_process(number, "--data", data, *arguments, "--out", root / number).stdout
            )
            for number, arguments in options.items()
        }
    return SimpleNamespace(
        root=root, data=data, metrics=metrics, train=train_rows[1:], test=test_rows[1:]
    )


def predict_column(run, path):
    return [row[1] for row in parse_tsv(run_in_process("predict", run, path).stdout)]


@pytest.mark.parametrize("name", ["", "test.csv"], ids=["directory", "file"])
def test_score_regressor_matches_run_and_predictions(runs, name):
    metrics = parse_metrics(run_in_process("score", runs.root / "07", runs.data / name).stdout)
    run_metrics = runs.metrics["07"]
    assert (run_metrics["training rows"], run_metrics["test rows"]) == ("90", "40")
    for label in ("RMSE", "RMSE of the training mean"):
        assert metrics[label] == run_metrics[f"test {label}"]
    prices = np.array([row[3] for row in runs.test])
    errors = np.array(predict_column(runs.root / "07", runs.data / "test.csv"), float) - prices
    baseline_errors = np.mean([row[3] for row in runs.train]) - prices
    actual = [float(metrics["RMSE"]), float(metrics["RMSE of the training mean"])]
    assert actual == pytest.approx(
        np.linalg.norm([errors, baseline_errors], axis=1) / 40**0.5, 1e-5
    )


def test_score_classifier_matches_run_and_predictions(runs):
    stdout = run_in_process("score", runs.root / "08", runs.data / "test.csv").stdout
    metrics, zones = parse_metrics(stdout), [row[2] for row in runs.test]
    assert metrics["accuracy"] == runs.metrics["08"]["Accuracy"]
    baseline = metrics["accuracy of the commonest class"]
    assert baseline == runs.metrics["08"]["test accuracy of the commonest class"]
    assert float(baseline) == zones.count("NA") / 40 < 0.5

    pairs = list(zip(zones, predict_column(runs.root / "08", runs.data / "test.csv")))
    header, *rows = parse_tsv(stdout)[-3:]
    assert header[-2:] == ["read as EU", "read as NA"]
    assert {row[0]: row[-2:] for row in rows} == {
        zone: [str(pairs.count((zone, prediction))) for prediction in ("EU", "NA")]
        for zone in ("EU", "NA")
    }


@pytest.mark.parametrize(
    ("number", "content", "options", "code", "fields"),
    [
        pytest.param("07", "x\n1\n2\n", [], "column_not_found", {}, id="no_target"),
        pytest.param("07", "x,price\n1,\n2,\n", [], "too_few_rows", {}, id="empty_target"),
        pytest.param("07", "x,price\n1,2\n2,3\nq,4\n", [], "invalid_cell", {"line": 4}, id="cell"),
        pytest.param("08", "x,zone\n1,AS\n2,AF\n", [], "unknown_labels", {}, id="other_labels"),
        pytest.param("08", "x,zone\n1,EU\n", ["--lines"], "wrong_task", {}, id="lines"),
        pytest.param(
            "08", "x,zone\n1,EU\n", ["--layout", "conllu"], "option_not_applicable", {}, id="layout"
        ),
    ],
)
def test_score_rejects_invalid_input(runs, tmp_path, number, content, options, code, fields):
    path = write_file(tmp_path / "new.csv", content)
    result = run_in_process("score", runs.root / number, path, *options, status=2)
    assert_error(result.error, code, **fields)


def test_score_skips_sentinel_targets(runs, tmp_path):
    path = write_file(tmp_path / "new.csv", "x,price\n1,3\n0,-999\n2,6\n")
    stdout = run_in_process("score", runs.root / "07", path, "--missing", -999).stdout
    assert parse_metrics(stdout)["rows"] == "2"


def test_print_class_scores_counts_unknown_label_as_error(capsys):
    print_class_scores("a.csv", ["=a", "b"], ["=a", "b", "c", "b"], ["=a", "b", "b", "=a"], None)
    stdout = capsys.readouterr().out
    assert parse_metrics(stdout)["accuracy"] == "0.5000"
    assert [[row[0], *row[-3:]] for row in parse_tsv(stdout)[-3:]] == [
        ["'=a", "1", "0", "0"],
        ["b", "1", "1", "0"],
        ["c", "0", "1", "0"],
    ]
    with expect_error("unknown_labels"):
        print_class_scores("a.csv", ["a", "b"], ["c"], ["a"], "a")


@pytest.mark.parametrize(("version", "name"), [(1, "08"), (1, "09"), (2, "10-series"), (4, "07")])
def test_score_stored_run_beats_baseline_of_file(tmp_path, version, name):
    directory = extract_stored_runs(version, tmp_path / "runs")
    data_file = directory / STORED_RUNS[version][name]["data"]
    stdout = run_in_process("score", directory / name, data_file).stdout
    assert sum("of the file's" in label for label in parse_metrics(stdout)) == 1
    assert "no better" not in stdout


def test_predict_header_and_id_columns(runs, tmp_path):
    path = write_file(tmp_path / "new.csv", "shop,key,x\nNA,007,1\n-1+2,1.50,wide\nb,,0\n")
    command = ("predict", runs.root / "08", path)
    plain_rows = parse_tsv(run_in_process(*command, status=2).stdout)
    header, *rows = parse_tsv(run_in_process(*command, "--header", status=2).stdout)
    assert (header, rows) == (["input", "prediction", "probability"], plain_rows)

    stdout = run_in_process(*command, "--header", "--id", "key", "shop", status=2).stdout
    header, *rows = parse_tsv(stdout)
    assert header == ["key", "shop", "prediction", "probability"]
    assert [row[:2] for row in rows] == [["007", "NA"], ["1.50", "'-1+2"], ["", "b"]]
    assert [row[2:] for row in rows] == [row[1:] for row in plain_rows]
