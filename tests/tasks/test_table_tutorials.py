"""Tutorials 07 and 08 on a user's table, and birnn predict on their runs."""

import csv
import io
import json

from common.parsers.read_options import ReadOptions
from common.tasks import classify
from common.tasks.classify.descent import choose_sgd_settings
from helpers import expect_error, import_script, parse_metrics, run_in_process
from sample_tables import create_house_rows, format_csv, format_german, load_table, write_file

import numpy as np
import pytest


@pytest.mark.usefixtures("no_plots")
def test_predict_reuses_stored_decimal_separator_and_date_format(train_tutorial, tmp_path):
    rows = [["area", "day", "price"]]
    rows += [
        [f"{1 + n / 4:.3f}".replace(".", ","), f"{n % 28 + 1}/2/2020", 100 + n] for n in range(40)
    ]
    train_path = write_file(tmp_path / "train.tsv", format_csv(rows, "\t"))
    run = train_tutorial("07", train_path, "--target", "price", "--decimal", "comma", "--alpha", 0)
    path = write_file(tmp_path / "new.tsv", "day\tarea\n3/2/2020\t2,500\n3/2/2020\twide\n\t2,500\n")
    complete, invalid, imputed = run.predict(path, status=2)
    assert [float(complete[1]), float(imputed[1])] == pytest.approx([106, 106])
    message = "column 'area': 'wide' is not a number with a decimal comma"
    assert invalid == [f"{path}:2", "NA", message]


def test_07_recovers_unscaled_coefficients_and_predicts(train_tutorial, tmp_path):
    """The plots are rendered too, with Chinese column names."""
    content = format_csv(create_house_rows(), ";", format_german).encode("gb18030")
    path = write_file(tmp_path / "houses.csv", content)
    run = train_tutorial("07", path, "--target", "price", "--alpha", 0)
    metrics = parse_metrics(run.stdout)
    assert float(metrics["coefficient of 面积"]) == pytest.approx(2.5)
    assert float(metrics["coefficient of Age"]) == pytest.approx(-3)
    beijing, shanghai = (float(metrics[f"coefficient of 城市={city}"]) for city in ("北京", "上海"))
    assert beijing - shanghai == pytest.approx(15, abs=1e-3)

    write_file(path, "城市,AGE,面积\n北京,10,100\n巴黎,1,1\n广州,,1\n广州,0,2\n")
    predictions = np.array([row[1] for row in run.predict(path)], float)
    assert np.isfinite(predictions).all()
    assert predictions[[0, 3]] == pytest.approx([260, 5], abs=1e-3)


@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.01), (1, 30)], ids=["weak", "strong"])
@pytest.mark.usefixtures("no_plots")
def test_07_matches_normal_equations_on_collinear_columns(train_tutorial, tmp_path, seed, alpha):
    rng = np.random.RandomState(seed)
    x = (rng.randn(200, 1) + 0.02 * rng.randn(200, 6)) * 10.0 ** rng.randint(-4, 6, 6)
    y = (x / x.std(axis=0)) @ rng.randn(6) + rng.randn(200) + 1e4
    rows = [[*"abcdef", "price"], *np.c_[x, y].tolist()]
    path = write_file(tmp_path / "table.csv", format_csv(rows))
    metrics = parse_metrics(
        train_tutorial("07", path, "--target", "price", "--alpha", alpha).stdout
    )
    coefficients = [float(metrics[f"coefficient of {name}"]) for name in "abcdef"]

    data = load_table(path)
    design = np.c_[data.train.x, np.ones(160)]
    penalty = np.diag([alpha] * 6 + [0])
    expected = np.linalg.solve(design.T @ design + penalty, design.T @ data.train.y)
    weights = np.multiply(coefficients, data.spec.table.column_scale)
    np.testing.assert_allclose(weights, expected[:6], atol=1e-4)


def test_08_classifies_table_sorted_by_class(train_tutorial, tmp_path):
    """The plots are rendered too: as mathtext, the first label would be a syntax error."""
    rng = np.random.RandomState(0)
    centers = {"$rose^{$": (0, 0), "iris": (5, 0), "Lily": (0, 5000)}
    labels = np.repeat(list(centers), 40)
    rows = [[*(rng.randn(2) * [1, 1000] + centers[label]), label] for label in labels]
    path = write_file(tmp_path / "flowers.tsv", format_csv([["a", "b", "kind"], *rows], "\t"))
    run = train_tutorial("08", path, "--target", "kind", "--epochs", 5)
    assert float(parse_metrics(run.stdout)["Accuracy"]) > 0.9
    assert np.mean(labels == [row[1] for row in run.predict(path)]) > 0.9


@pytest.mark.usefixtures("no_plots")
def test_08_keeps_labels_verbatim_and_escapes_formulas(train_tutorial, tmp_path):
    labels = ["007", "7", "a", "A", "=1+1", '"q']
    escaped_labels = ["007", "7", "a", "A", "'=1+1", '"q']
    rows = [[*(np.eye(6)[n % 6] + n / 999), labels[n % 6]] for n in range(120)]
    path = write_file(tmp_path / "labels.csv", format_csv(rows))
    run = train_tutorial("08", path, "--target", 7, "--quick")
    stdout = run_in_process("predict", run.directory, path).stdout
    assert [row[1] for row in csv.reader(io.StringIO(stdout), "excel-tab")] == escaped_labels * 20
    assert "\n'=1+1," in (run.directory / "confusion.csv").read_text("utf-8")


@pytest.mark.usefixtures("no_plots")
def test_08_reports_model_that_only_matches_majority_baseline(train_tutorial, tmp_path):
    rng = np.random.RandomState(0)
    rows = [[rng.rand(), "yes" if n % 50 == 0 else "no"] for n in range(1000)]
    path = write_file(tmp_path / "imbalanced.csv", format_csv([["x", "y"], *rows]))
    stdout = train_tutorial("08", path, "--target", "y", "--quick").stdout
    assert parse_metrics(stdout)["test accuracy of the commonest class"] == "0.9800"
    assert parse_metrics(stdout)["test recall of yes"] == "0.0000"
    assert "no better than the commonest class" in stdout


@pytest.mark.usefixtures("no_plots")
def test_08_reads_64_integer_columns_as_table_not_image(train_tutorial, tmp_path):
    rng = np.random.RandomState(0)
    responses = (rng.randint(1, 3, [60, 1]) + rng.randint(4, size=[60, 64])).tolist()
    names = [f"q{n}" for n in range(64)]
    rows = [[*row, "ab"[n % 2]] for n, row in enumerate(responses)]
    path = write_file(tmp_path / "ratings.csv", format_csv([[*names, "label"], *rows]))
    run = train_tutorial("08", path, "--quick")
    spec_json = json.loads((run.directory / "model.json").read_text("utf-8"))
    assert (spec_json["reads"], len(spec_json["columns"])) == ("table", 64)
    assert "(64,)" in run.stderr
    one_row_path = write_file(tmp_path / "one_row.csv", format_csv([names, responses[0]]))
    assert len(run.predict(one_row_path)) == 1


@pytest.mark.parametrize(
    ("other_labels", "options", "has_na_class"),
    [
        pytest.param(["EU", "AS"], {}, True, id="two_letter_codes"),
        pytest.param(["EU", "AS"], {"missing": ["NA"]}, False, id="missing_option"),
        pytest.param(["EMEA", "APAC"], {"categorical": ["Label"]}, True, id="categorical_option"),
        pytest.param(["EMEA", "APAC"], {"missing": ["none"]}, True, id="missing_none"),
        pytest.param(["male", "female"], {}, False, id="words"),
    ],
)
def test_load_reads_na_as_class(tmp_path, other_labels, options, has_na_class):
    rows = [[n * n / 7, label] for n, label in enumerate([*other_labels, "NA", ""] * 10)]
    path = write_file(tmp_path / "zones.csv", format_csv([["x", "label"], *rows]))
    labels = load_table(path, classify, "label", **options).spec.labels
    assert set(labels) == {*other_labels, *["NA"] * has_na_class}


def test_load_directory_fits_on_training_table(tmp_path):
    header, *rows = create_house_rows()
    write_file(tmp_path / "houses_train.csv", format_csv([header, *rows[:45]]))
    reversed_rows = [row[::-1] for row in [header, *rows[45:]]]
    write_file(tmp_path / "houses_test.csv", format_csv(reversed_rows, ";"))
    data = load_table(tmp_path)
    areas, prices = np.array([[row[0], row[3]] for row in rows]).T
    np.testing.assert_equal([data.train.y, data.test.y], [prices[:45], prices[45:]])
    expected = (areas[45:] - areas[:45].mean()) / areas[:45].std()
    np.testing.assert_allclose(data.test.x[:, 0], expected)


@pytest.mark.parametrize("has_header", [True, False])
def test_load_directory_skips_test_table_without_targets(tmp_path, capsys, has_header):
    rows = create_house_rows()[0 if has_header else 1 :]
    write_file(tmp_path / "train.csv", format_csv(rows))
    write_file(tmp_path / "test.csv", format_csv([row[:3] for row in rows[:9]]))
    write_file(tmp_path / "sample_submission.csv", "id,price\n1,0\n")
    data = load_table(tmp_path, target="price" if has_header else "4")
    assert (len(data.train.y), len(data.test.y)) == (48, 12)
    stderr = capsys.readouterr().err
    assert "test.csv" in stderr
    assert "sample_submission.csv" in stderr


def test_load_directory_rejects_tables_without_split_names(tmp_path):
    for name in ("north.csv", "south.csv"):
        write_file(tmp_path / name, format_csv(create_house_rows()))
    with expect_error("ambiguous_split_files", path=tmp_path):
        load_table(tmp_path)


def test_load_inputs_reports_every_invalid_cell_of_row(tmp_path):
    spec = load_table(write_file(tmp_path / "train.csv", format_csv(create_house_rows()))).spec
    path = write_file(tmp_path / "new.csv", "面积,Age,城市\n1,2,北京\n3,4,北京\nwide,old,北京\n")
    [batch] = spec.load_inputs([str(path)], ReadOptions())
    [(row, message)] = batch.errors.items()
    assert (row, "'wide'" in message, "'old'" in message) == (2, True, True)


@pytest.mark.usefixtures("no_plots")
def test_08_converges_on_correlated_columns(train_tutorial, tmp_path):
    rng = np.random.RandomState(0)
    x = rng.randn(600, 1) + 0.2 * rng.randn(600, 2)
    y = 10 * (x[:, 0] - x[:, 1]) + rng.logistic(size=600) > 0
    for name in ("train", "test"):
        write_file(tmp_path / f"{name}.csv", format_csv([["a", "b", "label"], *zip(*x.T, y)]))
    stdout = train_tutorial("08", tmp_path, "--epochs", 4).stdout
    assert "confident mistake" not in stdout

    design, weights = np.c_[x, np.ones(600)], np.zeros(3)
    for _ in range(20):  # Newton's method
        probabilities = 1 / (1 + np.exp(-design @ weights))
        hessian = design.T * (probabilities * (1 - probabilities)) @ design
        weights += np.linalg.solve(hessian, design.T @ (y - probabilities))
    minimum_cost = -np.log(np.where(y, probabilities, 1 - probabilities)).mean()
    final_cost = float(stdout.partition("0004 cost= ")[2].split()[0])
    assert final_cost == pytest.approx(minimum_cost, abs=0.003)


def test_choose_sgd_settings_keeps_explicit_options_and_mnist(tmp_path, mnist):
    rows = [[n * n % 17, "ab"[n % 2]] for n in range(400)]
    path = write_file(tmp_path / "table.csv", format_csv([["x", "label"], *rows]))
    data, create_options = load_table(path, classify, "label"), import_script("08").Options
    assert choose_sgd_settings(mnist, create_options()) == (0.01, 100)
    assert choose_sgd_settings(data, create_options(learning_rate=0.3)) == (0.3, 100)
    assert choose_sgd_settings(data, create_options(batch_size=1)) == (1, 1)
