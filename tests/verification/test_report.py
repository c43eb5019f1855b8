"""The rows of verify's table, and the texts that they need from each claim."""

import re
from dataclasses import replace
from string import Formatter

from common.verification.claims import FAILS, Claim, load_claims
from common.verification.evaluation import ClaimResult
from common.verification.report import format_measurement, format_row

import pytest

CLAIM = Claim("04", 3, "Two names exist", "post 3", 0, measurement="{0} of 2 names exist")


def render_row(claim, measured, width=100):
    return format_row(ClaimResult(claim, measured, claim.get_verdict(measured)), width)


def parse_row(row):
    return dict(re.split(r"  +", line[4:], maxsplit=1) for line in row.splitlines())


def count_fields(claim):
    if isinstance(claim.expected, list):
        return len(claim.expected)
    return re.compile(claim.pattern).groups or len(claim.lines) or 1


def test_every_measurement_has_a_subject_and_shows_every_field():
    for claim in load_claims():
        parts = list(Formatter().parse(claim.measurement))
        words = " ".join(literal for literal, *_ in parts).split()
        assert len(words) >= 2, claim.claim
        names = {name for _, name, *_ in parts if name is not None}
        indices = {str(index) for index in range(count_fields(claim))}
        assert names in ({"all"}, indices), claim.claim


def test_every_measurement_puts_its_booleans_in_words():
    for claim in load_claims():
        text = format_measurement(claim, claim.expected)
        is_mask = "\n" in text
        assert is_mask or not re.search(r"(?<!=)\b(True|False)\b", text), claim.claim


def test_every_statement_names_its_subject():
    for claim in load_claims():
        statement = claim.statement or claim.claim
        assert len(statement.split()) >= 3, claim.claim
        assert not re.match(r"Its? ", statement), claim.claim


@pytest.mark.parametrize("width", [80, 100])
def test_format_row_fits_width(width):
    for claim in load_claims():
        lines = render_row(claim, claim.expected, width).splitlines()
        assert max(map(len, lines)) <= width, claim.claim


def test_format_row_omits_expected_value_if_post_is_wrong():
    assert parse_row(render_row(replace(CLAIM, truth="they are misspelled"), 0)) == {
        "post 3 says": "Two names exist",
        "measured": "0 of 2 names exist",
        "verdict": "the post is wrong: they are misspelled",
    }


def test_format_row_shows_expected_value_on_failure():
    cells = parse_row(render_row(CLAIM, 1))
    assert cells["measured"] == "1 of 2 names exist"
    assert cells["expected"] == "0 of 2 names exist"
    assert cells["verdict"] == FAILS


def test_format_row_shows_tolerance_of_skipped_claim():
    claim = replace(CLAIM, source="a book", tolerance=0.5, better="lower")
    assert parse_row(format_row(ClaimResult(claim, None, "needs --full"), 100)) == {
        "source says": "Two names exist",
        "source": "a book",
        "expected": "0 of 2 names exist (within 0.5, or lower)",
        "verdict": "needs --full",
    }


def test_format_row_keeps_error_out_of_measurement():
    cells = parse_row(format_row(ClaimResult(CLAIM, "KeyError: x", FAILS, is_error=True), 100))
    assert cells["error"] == "KeyError: x"
    assert "measured" not in cells


@pytest.mark.parametrize(
    ("fields", "measured"),
    [
        (dict(expected=[1, 2], measurement="{0} and {1}"), [1]),
        (dict(expected="a 1", measurement="{0} rows", pattern=r"a (\d)"), "b"),
        (dict(expected="True", measurement="{0:equal|differ}"), "maybe"),
    ],
    ids=["short_list", "no_pattern_match", "not_boolean"],
)
def test_format_row_shows_malformed_value_verbatim(fields, measured):
    assert repr(measured) in parse_row(render_row(replace(CLAIM, **fields), measured))["measured"]


@pytest.mark.parametrize(
    ("value", "text"), [("True; False", "equal, is not"), ("False; True", "differ, is")]
)
def test_format_measurement_selects_text_by_boolean(value, text):
    measurement = "{0:equal|differ}, {1:is|is not}"
    claim = replace(CLAIM, expected="True; True", lines=["a", "b"], measurement=measurement)
    assert format_measurement(claim, value) == text
