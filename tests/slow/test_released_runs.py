"""Every stored run directory of a released format exports, and the unfinished ones resume."""

import re

from common.run_format.migrations import FORMAT_VERSION
from fixture_data import (
    STORED_RUNS,
    assert_same_output,
    extract_stored_runs,
    requires_tf1,
    resume_stored_run,
)
from helpers import read_run_json, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")
ALL_RUNS = [(version, name) for version, runs in STORED_RUNS.items() for name in runs]
RESUMABLE_RUNS = [
    (version, name)
    for version, name in ALL_RUNS
    if version > 1
    and not STORED_RUNS[version][name]["finished"]
    and (version, name[:2]) != (2, "12")
]


@pytest.fixture
def runs(tmp_path, monkeypatch, version):
    """The runs of format `version`, as the working directory."""
    directory = extract_stored_runs(version, tmp_path / "runs")
    monkeypatch.chdir(directory)
    return directory


def assert_finished_in_current_format(directory):
    metadata = read_run_json(directory)
    assert (metadata["finished"], metadata["format"]) == (True, FORMAT_VERSION)
    assert metadata["unusable"] is None


@pytest.mark.parametrize(("version", "name"), ALL_RUNS)
def test_stored_run_exports(runs, version, name):
    run_in_process("export", name, "--format", "savedmodel", "--to", "exported")
    assert (runs / "exported" / "saved_model.pb").is_file()


@requires_tf1
@pytest.mark.parametrize(("version", "name"), RESUMABLE_RUNS)
def test_resume_matches_stored_transcript(runs, version, name):
    expected = STORED_RUNS[version][name]["whole transcript"]
    actual = resume_stored_run(version, name).stdout
    if name.startswith("12"):  # it now prints its bias, and the pitfalls for Beijing only
        actual, expected = (re.sub(r"(?m)^(test bias|RMSE).*", "", t) for t in (actual, expected))
    assert_same_output(actual, expected)
    assert_finished_in_current_format(runs / name)


@requires_tf1
@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize("name", ["03", "07", "08", "09", "11"])
def test_resume_format_1_matches_stored_transcript(runs, version, name):
    expected = STORED_RUNS[version][name]["whole transcript"].splitlines()
    actual = resume_stored_run(version, name).stdout.splitlines()[: len(expected)]
    if name == "09":  # its metrics now have other labels, so compare only the values
        actual, expected = ([line.split()[-1] for line in lines] for lines in (actual, expected))
    assert_same_output(" ".join(actual), " ".join(expected))
    assert_finished_in_current_format(runs / name)


@requires_tf1
@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize(("name", "stored_line_count"), [("01", 2), ("02", 15), ("10", 1)])
def test_resume_format_1_with_new_batches_reaches_same_score(
    runs, version, name, stored_line_count
):
    expected = STORED_RUNS[version][name]["whole transcript"].splitlines()
    actual = resume_stored_run(version, name).stdout.splitlines()
    assert_same_output(" ".join(actual[:stored_line_count]), " ".join(expected[:stored_line_count]))
    actual_score, expected_score = (
        float(lines[len(expected) - 1].rpartition(":")[2]) for lines in (actual, expected)
    )
    assert actual_score == pytest.approx(expected_score, rel=0.2)
