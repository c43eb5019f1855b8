"""The tutorials' presets and divergence checks. tests/slow/test_quick_runs.py has real runs."""

import re

from fixture_data import get_small_options
from helpers import assert_error, import_script, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize("number", ["01", "03", "08", "10"])
def test_diverging_run_stops_within_ten_steps(tmp_path, number):
    options = [*get_small_options(number), "--learning-rate", 3e38, "--out", tmp_path]
    result = run_in_process(number, *options, status=1)
    assert_error(result.error, "diverged", option="--learning-rate")
    assert int(re.search(r"step (\d+)", str(result.error))[1]) < 10


@pytest.mark.parametrize(
    ("preset", "published_values"),
    [
        ("small", [0.1, 5, 20, 200, 4, 13, 1.0, 0.5]),
        ("medium", [0.05, 5, 35, 650, 6, 39, 0.5, 0.8]),
        ("large", [0.04, 10, 35, 1500, 14, 55, 0.35, 1 / 1.15]),
    ],
    ids=["small", "medium", "large"],
)
def test_03_preset_has_published_values(preset, published_values):
    names = "init_scale max_grad_norm num_steps hidden_size max_epoch epochs keep_prob lr_decay"
    options = import_script("03").Options(preset=preset)
    assert [getattr(options, name) for name in names.split()] == published_values
