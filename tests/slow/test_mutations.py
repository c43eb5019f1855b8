"""Each mutation in tests/mutations.py makes its claim or its test fail."""

from functools import lru_cache

from common.catalogue import TUTORIALS
from common.verification.claims import FAILS
from common.verification.tutorial_runs import TutorialRun
from helpers import copy_project, kill_in_process, run_birnn, run_in_process, write_edited_copy
from mutations import CLAIM_MUTATIONS, UNIT_TEST_MUTATIONS

import pytest

pytestmark = pytest.mark.release


def run_script(script, arguments, stop_step, directory):
    """Run `script` in process. With `stop_step`, keep that checkpoint, and no transcript."""
    if stop_step:
        kill_in_process(script, *arguments, "--out", directory, after_step=stop_step)
        return TutorialRun(directory, "")
    return TutorialRun(directory, run_in_process(script, *arguments, "--out", directory).stdout)


@pytest.fixture(scope="module")
def run_unmodified(tmp_path_factory):
    """A function that runs a tutorial, once for each combination of its arguments."""

    @lru_cache(maxsize=None)
    def run(tutorial, arguments, stop_step):
        return run_script(tutorial, arguments, stop_step, tmp_path_factory.mktemp("unmodified"))

    return run


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("mutation", CLAIM_MUTATIONS.values(), ids=list(CLAIM_MUTATIONS))
def test_claim_detects_mutation(run_unmodified, tmp_path, mutation):
    claim = mutation.find_claim()
    arguments = (*claim.run, *mutation.extra_arguments.split())
    # test_claims.py shows that the claim passes on its own run, but not on a shortened one.
    if mutation.stop_step or mutation.extra_arguments:
        control = run_unmodified(mutation.tutorial, arguments, mutation.stop_step)
        assert claim.get_verdict(claim.measure(control)) != FAILS

    script = write_edited_copy(tmp_path, mutation.tutorial, mutation.old, mutation.new)
    run = run_script(script, arguments, mutation.stop_step, tmp_path / "run")
    # A crash in the script or the probe raises here, so it does not count as a detection.
    assert claim.get_verdict(claim.measure(run)) == FAILS


@pytest.mark.parametrize("mutation", UNIT_TEST_MUTATIONS.values(), ids=list(UNIT_TEST_MUTATIONS))
def test_unit_test_detects_mutation(tmp_path, mutation):
    script = copy_project(tmp_path) / "tutorials" / TUTORIALS[mutation.tutorial].name
    source = script.read_text(encoding="utf-8")
    assert mutation.old in source
    script.write_text(source.replace(mutation.old, mutation.new), encoding="utf-8")
    arguments = ["--numprocesses=0", "--exitfirst", mutation.test_id]
    stdout = run_birnn("test", *arguments, root=tmp_path, status=1).stdout
    assert "1 failed" in stdout
    assert "Traceback" not in stdout
