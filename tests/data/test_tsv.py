"""Escaping tab-separated output for spreadsheets."""

from common.data import tsv

import pytest

FORMULAS = ["=A1", "-1+2", "+1-2", "-e5", "--1", "@SUM(1)", " =1", "＝1", "+44 207 946", "-1e+2+3"]
VALUES = ["-1", "+2.5", "-1e-05", "-.5", "-1,234.5", "-5%", "-", "a=b", "1+2", ""]


@pytest.mark.parametrize("cell", FORMULAS)
def test_format_escapes_formula(cell):
    assert tsv.format_row(["a", cell]) == f"a\t'{cell}"
    assert tsv.format_columns([["-1", cell, "b"]]) == ["-1", f"'{cell}", "b"]


def test_format_keeps_values():
    assert tsv.format_columns([VALUES]) == VALUES
    assert tsv.format_row(VALUES) == "\t".join(VALUES)


def test_format_keeps_one_line_and_cell():
    assert tsv.format_columns([["a\tb", "c\u2028d", "\r=1"]]) == ["a b", "c d", "' =1"]
