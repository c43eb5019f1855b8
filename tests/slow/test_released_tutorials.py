"""Copies of released tutorials and exercises run on the current common/."""

import runpy
import tarfile

from common.catalogue import TUTORIALS
from fixture_data import DATA, FIXTURES, get_small_options
from helpers import read_run_json, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")
EXERCISES = "gradient_through_time gru_step lstm_step masked_loss viterbi windows".split()
TUTORIALS_WITH_CHANGED_STDOUT = {"00", "04"}
DEMONSTRATION_LINE_COUNTS = {"02": 14, "03": 9, "08": 2}  # now only on the built-in datasets


@pytest.fixture(scope="module")
def released_tutorials(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released") / "tutorials"
    for fixtures in (DATA, FIXTURES / "format-4"):  # 2.2.0's scripts, then 2.3.0's 13
        with tarfile.open(fixtures / "tutorials.tar.xz") as archive:
            archive.extractall(directory)
    return directory


@pytest.mark.parametrize(
    "number", sorted(TUTORIALS.keys() - {"12"} - TUTORIALS_WITH_CHANGED_STDOUT)
)
def test_released_tutorial_matches_current_stdout(released_tutorials, tmp_path, number):
    script, options = released_tutorials / TUTORIALS[number].name, get_small_options(number)
    released = run_in_process(script, *options, "--out", tmp_path / "released")
    current = run_in_process(number, *options, "--out", tmp_path / "current")
    assert (
        released.stdout.split("\n", DEMONSTRATION_LINE_COUNTS.get(number, 0))[-1] == current.stdout
    )
    assert read_run_json(tmp_path / "released")["unusable"] is None


@pytest.mark.parametrize("number", sorted(TUTORIALS_WITH_CHANGED_STDOUT))
def test_released_tutorial_with_changed_stdout_runs(released_tutorials, tmp_path, number):
    script = released_tutorials / TUTORIALS[number].name
    released = run_in_process(script, *get_small_options(number), "--out", tmp_path / "released")
    assert ": True\n" in released.stdout
    assert read_run_json(tmp_path / "released")["unusable"] is None


@pytest.mark.parametrize("name", EXERCISES)
def test_released_exercise_solution_passes(released_tutorials, capsys, name):
    runpy.run_path(str(released_tutorials / "exercises/solutions" / f"{name}.py"), None, "__main__")
    assert " agrees with " in capsys.readouterr().out
