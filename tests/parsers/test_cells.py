"""Parsing spreadsheet-formatted numbers."""

from common.parsers.cells import parse_number, parse_numbers
from sample_tables import format_german

import numpy as np
import pytest


def test_parse_number_round_trips_formatted_values():
    rng = np.random.RandomState(0)
    for value in (rng.randn(300) * 10.0 ** rng.randint(8, size=300)).round(2):
        assert parse_number(f"{value:,.2f}", "point") == value
        assert parse_number(format_german(value), "comma") == value
        assert parse_number(f"{value:,.2f}".replace(",", "\u00a0"), "point") == value
        assert parse_number(f"({abs(value):.2f})", "point") == -abs(value)
        assert parse_number(f"{value:.12E}", "point") == pytest.approx(value)


@pytest.mark.parametrize("decimal", ["point", "comma"])
def test_parse_numbers_reads_two_dots_as_missing(decimal):
    np.testing.assert_equal(parse_numbers(["1", ".."], decimal), [1, np.nan])
