"""--help, usage errors, and interpreters or machines that cannot run the tutorials."""

import os
import re
import sys

from common.catalogue import TUTORIALS, read_title, resolve_script
from common.runtime import RUNTIMES, is_x86, require_runtime
from common.system import LAUNCHER, ROOT
from helpers import assert_error, run_birnn, run_in_process, run_process, run_tutorial

import pytest


def test_list_prints_every_tutorial():
    names = [line.split()[0] for line in run_birnn("list").stdout.splitlines()]
    scripts = [*ROOT.glob("tutorials/[0-9][0-9]_*.py"), *ROOT.glob("tutorials/minimal/*.py")]
    assert sorted(map(resolve_script, names)) == sorted(scripts)
    assert [name[:2] for name in names[: len(TUTORIALS)]] == list(TUTORIALS)


@pytest.mark.parametrize("number", TUTORIALS)
def test_tutorial_help_shows_title_and_options(number):
    stdout = run_in_process(number, "--help").stdout
    assert "--seed" in stdout
    assert read_title(TUTORIALS[number]) in stdout


# (command line, error code, error fields, a value that the message must contain)
USAGE_ERRORS = [
    ("run 99", "unknown_tutorial", {}, "99"),
    ("run my/01_gru.py", "path_not_found", {"path": "my/01_gru.py"}, "my/01_gru.py"),
    ("01 --max-samples 100 --n-hidden 2", "no_updates", {}, ""),
    ("01 --batch-size 0", "invalid_argument", {"option": "--batch-size"}, "'0'"),
    ("01 --learning-rate nan", "invalid_argument", {"option": "--learning-rate"}, "'nan'"),
    ("01 --resume", "missing_option", {"option": "--out"}, "--out"),
    ("01 --data nowhere", "path_not_found", {}, "nowhere"),
    ("03 --keep-prob 2", "invalid_argument", {"option": "--keep-prob"}, " 1,"),
    ("predict . x.png", "not_a_run", {}, ""),
    ("diff 1 nowhere", "path_not_found", {}, "nowhere"),
    ("frobnicate", "invalid_argument", {"option": None}, "frobnicate"),
]


@pytest.mark.parametrize(
    ("command_line", "code", "fields", "value"),
    [pytest.param(*case, id=case[0]) for case in USAGE_ERRORS],
)
def test_usage_error_prints_one_line_and_leaves_no_run(
    tmp_path, monkeypatch, command_line, code, fields, value
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("common.commands.main.exec_process", None)  # it would replace pytest
    result = run_in_process(*command_line.split(), status=2)
    assert_error(result.error, code, **fields)
    [line] = result.stderr.splitlines()
    assert value in line
    assert not list(tmp_path.glob("runs/*"))


def test_run_forwards_arguments_and_exit_status(tmp_path):
    result = run_birnn("run", "1", "--batch-size", "0", status=2, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert "--batch-size" in line


def test_non_empty_output_directory_is_not_modified(tmp_path):
    (tmp_path / "thesis.txt").write_text("user data")
    assert_error(run_in_process("05", "--out", tmp_path, status=2).error, "directory_not_empty")
    assert os.listdir(tmp_path) == ["thesis.txt"]


def test_out_of_memory_prints_message_and_leaves_no_run(tmp_path):
    result = run_in_process("01", "--n-hidden", 1_000_000, "--out", tmp_path / "run", status=1)
    assert "out of memory" in result.stderr
    assert not (tmp_path / "run").exists()


def test_missing_packages_error_suggests_launcher():
    result = run_process(sys.executable, "-S", TUTORIALS["01"], status=2)
    assert f"{LAUNCHER} run" in result.stderr
    assert len(result.stderr.splitlines()) == 2


def test_wrong_python_error_names_required_version():
    [other_runtime] = set(RUNTIMES.values()) - {require_runtime()}
    result = run_tutorial("01", status=2, env={**os.environ, "BIRNN_RUNTIME": other_runtime.name})
    assert f"Python {other_runtime.python}" in result.stderr


@pytest.mark.skipif(not is_x86(), reason="AVX is an x86 feature")
def test_cpu_without_avx_is_rejected(tmp_path):
    run_without_avx = (
        "import runpy, sys; from cpuinfo.cpuinfo import CPUID;"
        "CPUID.get_flags = lambda *_: ['sse2'];"
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", run_without_avx, TUTORIALS["05"]]
    result = run_process(*command, status=2, cwd=tmp_path)
    assert "AVX" in result.stderr
    assert len(result.stderr.splitlines()) == 2


@pytest.mark.parametrize("runtime", RUNTIMES.values(), ids=list(RUNTIMES))
def test_lock_file_pins_tensorflow_and_hashes_every_package(runtime):
    lock_text = (ROOT / runtime.lock_file).read_text()
    assert f"\ntensorflow=={runtime.tensorflow} " in lock_text
    assert all("--hash=sha256:" in entry for entry in re.split(r"\n(?=[a-z])", lock_text))
