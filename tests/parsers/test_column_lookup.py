"""Resolving a column by name or number, and the default of --target."""

from common.parsers.column_lookup import find_column_indices, get_column_index, resolve_target
from helpers import expect_error

import pytest

NAMES = ["Unit_Price", "unit price", "1"]


@pytest.mark.parametrize(
    ("column", "column_count", "expected"),
    [
        pytest.param("unit price", 0, [1], id="exact_before_normalized"),
        pytest.param("UNIT PRICE", 0, [0, 1], id="normalized"),
        pytest.param("1", 3, [2], id="name_before_number"),
        pytest.param("2", 3, [1], id="number"),
        pytest.param("2", 0, [], id="numbers_disabled"),
        pytest.param("4", 3, [], id="number_out_of_range"),
    ],
)
def test_find_column_indices_precedence(column, column_count, expected):
    assert find_column_indices(NAMES, column, column_count) == expected


def test_get_column_index_duplicates():
    with expect_error("duplicate_column", path="a.csv"):
        get_column_index("a.csv", NAMES, "UNIT PRICE")


def test_resolve_target_default():
    assert resolve_target("a.csv", ["x", "Label"], "x") == "x"
    assert resolve_target("a.csv", ["x", "Label"], None) == "label"
    with expect_error("missing_target", option="--target"):
        resolve_target("a.csv", ["x", "y"], None)
    with expect_error("missing_target", option="--target"):
        resolve_target("a.csv", ["x", "Label"], None, default=None)
