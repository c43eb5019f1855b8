"""birnn diff on a user's program, and on transcripts that Windows shells write.

A stub replaces tutorial 01 here. tests/slow/test_diff_post_1.py runs the real one.
"""

import os

from common.catalogue import TUTORIALS
from common.tf1_exec.diagnoses import DIAGNOSES
from common.verification.transcripts import EXPECTED_DIRECTORY
from helpers import assert_error, run_in_process

import pytest

SLEEP = "\nimport time; time.sleep(3600)"


@pytest.fixture
def diff_program(tmp_path, monkeypatch):
    """A function that runs birnn diff on the sources of a program and of a stub tutorial 01."""
    working_directory = tmp_path / "cwd"
    working_directory.mkdir()
    monkeypatch.chdir(working_directory)
    monkeypatch.setitem(TUTORIALS, "01", tmp_path / "stub.py")

    def run_diff(program, tutorial, *options, status):
        TUTORIALS["01"].write_text(tutorial)
        (working_directory / "post.py").write_bytes(program.encode("gbk"))
        result = run_in_process("diff", "01", "post.py", *options, status=status)
        assert os.listdir(working_directory) == ["post.py"]
        return result

    return run_diff


def test_diff_passes_seed_and_max_samples_to_both(diff_program):
    program = "import random\nmax_samples = 128 * 11  # 缩短\nprint max_samples, random.random()"
    tutorial = (
        "import random, sys\n"
        "options = dict(zip(sys.argv[1::2], sys.argv[2::2]))\n"
        "print(options['--max-samples'], random.Random(int(options['--seed'])).random())"
    )
    result = diff_program(program, tutorial, "--seed", 4, status=0)
    assert result.stdout == "All 1 lines are identical.\n"


def test_diff_prints_first_difference_and_kills_both(diff_program):
    result = diff_program("print 'Loss= 1'" + SLEEP, "print('Loss= 2')" + SLEEP, status=1)
    assert_error(result.error, "transcript_mismatch", path="post.py")
    *_, hunk_header, expected_line, actual_line = result.stdout.splitlines()
    assert hunk_header.startswith("@@ line 1:")
    assert (expected_line, actual_line) == ("- Loss= 2", "+ Loss= 1")


def test_diff_program_without_output_differs(diff_program):
    result = diff_program("max_samples = 129", "print('Optimizer Finished!')", status=1)
    assert result.stdout.endswith("- Optimizer Finished!\n+ (no more lines)\n")


def test_diff_failing_program_prints_diagnosis(diff_program, capfd):
    result = diff_program("双向，两个方向。\nprint 'Loss= 1'", SLEEP, status=2)
    assert_error(result.error, "program_failed", path="post.py")
    assert "status 1" in result.stderr
    [diagnosis] = [entry for entry in DIAGNOSES if entry.error == "invalid character"]
    assert diagnosis.edit in capfd.readouterr().err


@pytest.mark.parametrize(
    ("command_line", "code", "fields"),
    [
        pytest.param("2 post.py", "no_reference_program", {}, id="other-tutorial"),
        pytest.param("1 out.txt --seed 1", "option_conflict", {"option": "--seed"}, id="seed"),
        pytest.param("1 absent.py", "path_not_found", {"path": "absent.py"}, id="absent-program"),
    ],
)
def test_diff_usage_error_prints_one_line(command_line, code, fields):
    result = run_in_process("diff", *command_line.split(), status=2)
    assert_error(result.error, code, **fields)
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "gbk"])
def test_diff_decodes_transcript_from_powershell_or_cmd(tmp_path, encoding):
    text = "Extracting C:\\Users\\张三\\mnist\n" + (EXPECTED_DIRECTORY / "01.txt").read_text()
    (tmp_path / "out.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert "All 314 lines match" in run_in_process("diff", "01", tmp_path / "out.txt").stdout
