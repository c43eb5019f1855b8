"""A repeated value far outside the others is refused, and no observation is ever changed."""

from dataclasses import replace

from common.parsers.read_options import ReadOptions
from helpers import expect_error
from sample_series import read_new_table, read_training_table

import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2020-01-01", periods=1100)
RANDOM = np.random.RandomState(0)
NOISE = RANDOM.randn(len(DAYS)).round(2)
RAINFALL = ((RANDOM.rand(len(DAYS)) < 0.3) * RANDOM.lognormal(1, 1.3, len(DAYS))).round(1)


def make_table(target, replacements=()):
    table = pd.DataFrame({"date": DAYS, "y": np.array(target, float)})
    for rows, value in replacements:
        table.loc[rows, "y"] = value
    return table


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(make_table(RAINFALL), id="rainfall"),
        pytest.param(make_table(NOISE > 1, [([5, 90, 400], 24)]), id="bulk_orders"),
        pytest.param(make_table((3 + NOISE).round().clip(0), [([5, 9], -1)]), id="returns"),
        pytest.param(make_table(900 + NOISE, [(DAYS.weekday == 6, 0)]), id="closed_day"),
        pytest.param(make_table(-900 + NOISE, [([7, 8, 9], 0)]), id="zero_above_negatives"),
        pytest.param(make_table(50 + NOISE, [([10, 600], 300)]), id="two_promotions"),
        pytest.param(make_table(50 + NOISE, [(DAYS.dayofyear == 45, 800)]), id="annual_peak"),
        pytest.param(make_table(50 + NOISE, [([10], 9999)]), id="single_spike"),
        pytest.param(make_table((95 + 2 * NOISE).round()), id="near_99"),
        pytest.param(make_table(np.where(NOISE > 0, 999, 499), [([3], 549)]), id="prices"),
    ],
)
def test_ordinary_series_is_read_unchanged(tmp_path, table):
    panel = read_training_table(tmp_path, table, target="y").panel
    np.testing.assert_allclose(panel.target, table.y)


@pytest.mark.parametrize(
    ("target", "value", "others"),
    [
        pytest.param(5 * NOISE, -200, [], id="below_negative_values"),
        pytest.param(1000 * RAINFALL, -99, [], id="only_negative_value"),
        pytest.param(RAINFALL / 100, -1, [], id="minus_one"),
        pytest.param(50 + NOISE, 99.9, [], id="nines"),
        pytest.param(50 + NOISE, 6999, [], id="arbitrary"),
        pytest.param(50 + NOISE, 9999, [([700], 350_000)], id="below_a_spike"),
        pytest.param(NOISE, -888, [([700, 701], -999), ([800, 801], 999)], id="several"),
    ],
)
def test_repeated_outlying_value_is_rejected(tmp_path, target, value, others):
    table = make_table(target, [([20, 21, 300], value), *others])
    with expect_error("possible_sentinel", line=22, option="--missing") as exception_info:
        read_training_table(tmp_path, table, target="y")
    assert f"--missing {value} " in str(exception_info.value)
    assert "--missing none" in str(exception_info.value)


def test_sentinel_is_judged_within_its_series(tmp_path):
    large = make_table(20_000 + 5000 * NOISE).assign(shop="large")
    small = make_table(50 + NOISE, [([20, 21], 9999)]).assign(shop="small")
    with expect_error("possible_sentinel"):
        read_training_table(tmp_path, pd.concat([large, small]), target="y")
    constant = make_table(np.full(len(DAYS), 1e6)).assign(shop="constant")[:100]
    assert read_training_table(tmp_path, pd.concat([large, constant]), target="y")


@pytest.mark.parametrize(("missing", "expected"), [(["-999"], np.nan), (["none"], -999)])
def test_missing_option_is_stored_for_predict(tmp_path, missing, expected):
    table = make_table(NOISE, [([20, 21], -999)])
    loaded = read_training_table(tmp_path, table, target="y", missing=missing)
    for panel in (loaded.panel, read_new_table(tmp_path, table, loaded.spec)):
        np.testing.assert_allclose(panel.target, table.y.replace(-999, expected))


def test_missing_option_spares_time_columns(tmp_path):
    table = pd.DataFrame({"date": DAYS[:2].repeat(24), "hour": np.arange(48) % 24, "y": 5})
    table.loc[3, "y"] = 0
    target = read_training_table(tmp_path, table, target="y", missing=["0"]).panel.target
    assert (len(target), np.flatnonzero(np.isnan(target)).tolist()) == (48, [3])


def test_predict_rejects_only_new_sentinels(tmp_path):
    spec = read_training_table(tmp_path, make_table(30 * NOISE), target="y").spec
    within_training_range = make_table(RAINFALL, [([20, 21], -40)])
    assert read_new_table(tmp_path, within_training_range, spec).target[20] == -40
    table = make_table(RAINFALL, [([20, 21], -999)])
    with expect_error("possible_sentinel"):
        read_new_table(tmp_path, table, spec)
    assert read_new_table(tmp_path, table, spec, ReadOptions(missing=["none"])).target[20] == -999
    assert read_new_table(tmp_path, table, replace(spec, checks_sentinels=False)).target[20] == -999
