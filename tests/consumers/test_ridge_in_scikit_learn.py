"""Tutorial 07's ridge regression against scikit-learn's."""

import csv
import re

import numpy as np
from birnn_python import run_birnn
from sklearn.linear_model import Ridge


def test_ridge_coefficients_match_scikit_learn_for_same_alpha(tmp_path):
    rng = np.random.RandomState(0)
    x = rng.randn(50, 3) * [1, 10, 100]
    y = x @ [3, 0.2, -0.01] + rng.randn(50)
    with (tmp_path / "table.csv").open("w") as file:
        csv.writer(file).writerows([[*"abcy"], *np.c_[x, y].tolist()])
    options = ("--data", tmp_path / "table.csv", "--target", "y", "--alpha", 25)
    stdout = run_birnn("run", "07", *options, "--out", tmp_path / "run")
    actual = [float(value) for value in re.findall(r"(?:coefficient of .|intercept): (.*)", stdout)]

    train_indices = np.random.RandomState(0).permutation(50)[10:]  # birnn's split
    x_train, y_train = x[train_indices], y[train_indices]
    mean, scale = x_train.mean(axis=0), x_train.std(axis=0)
    reference = Ridge(alpha=25).fit((x_train - mean) / scale, y_train)
    coefficients = reference.coef_ / scale
    expected = [*coefficients, reference.intercept_ - mean @ coefficients]
    np.testing.assert_allclose(actual, expected, rtol=1e-4)
