"""An option has one meaning, and is never ignored silently."""

from collections import defaultdict

from common.catalogue import TUTORIALS
from fixture_data import get_small_options
from helpers import assert_error, import_script, load_variables, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize(
    ("number", "arguments"),
    [("09", "--min-updates 7"), ("12", "--min-updates 7"), ("13", "--min-updates 7"),
     ("12", "--max-steps 7"), ("10", "--raw-pixels")],
)  # fmt: skip
def test_removed_option_is_refused(number, arguments):
    result = run_in_process(number, *arguments.split(), status=2)
    assert_error(result.error, "invalid_argument")
    assert arguments in result.stderr


def test_run_length_options_have_one_meaning():
    tutorials_by_option = defaultdict(set)
    for number in TUTORIALS:
        for name in import_script(number).Options().to_dict():
            tutorials_by_option[name].add(number)
    assert tutorials_by_option["max_steps"] == {"10"}
    assert tutorials_by_option["min_updates"] == {"11"}
    assert tutorials_by_option["min_epoch_updates"] >= {"09", "13", "14"}


def test_rows_per_step_sets_input_width(tmp_path):
    run_in_process("10", *get_small_options("10"), "--rows-per-step", 3, "--out", tmp_path)
    kernel = load_variables(tmp_path)["bidirectional_rnn/fw/basic_lstm_cell/kernel"]
    assert kernel.shape == (3 * 2 + 4, 4 * 4)  # 2 features per row, and 4 units


def test_shift_on_series_is_reported_as_unused(tmp_path):
    result = run_in_process("10", *get_small_options("10"), "--shift", 2, "--out", tmp_path)
    assert "--shift" in result.stderr
