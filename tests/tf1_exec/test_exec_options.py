"""The -m, --with and --capture options of birnn exec, on programs without TensorFlow."""

import os
import sys
from pathlib import Path
from zipfile import ZipFile

from common.commands.parser import parse_command
from common.tf1_exec.overlays import ensure_overlay
from helpers import assert_error, expect_error, run_birnn, run_in_process, run_process

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("common.commands.exec.exec_process", None)  # it would replace pytest


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a.py -- -m b", ("a.py", None, "-- -m b")),
        ("--se 1 --with a.py --capture=c --python2 b.py --c", ("b.py", None, "--c")),
        ("--with a -m b --seed x", (None, "b", "--seed x")),
        ("-mb c", (None, "b", "c")),
    ],
    ids=["separator", "option_values", "module", "attached_module"],
)
def test_parser_forwards_arguments_after_program(monkeypatch, arguments, expected):
    monkeypatch.setattr(sys, "argv", ["birnn", "exec", *arguments.split()])
    command = parse_command()
    assert (command.program, command.module, " ".join(command.forwarded_arguments)) == expected


@pytest.mark.parametrize("module", ["tool.train", "tool"])
def test_exec_module_matches_plain_python(module):
    program = "import sys\nfrom . import size\n"
    program += "print(size, sys.argv, sys.path[0], __name__, __package__, __file__, __spec__.name)"
    write_files(
        {"tool/__init__.py": "size = 3", "tool/train.py": program, "tool/__main__.py": program}
    )
    expected = run_process(sys.executable, "-m", module, "--flag").stdout
    assert run_birnn("exec", "-m", module, "--flag").stdout == expected


def test_exec_module_detects_python_2_before_importing_package():
    write_files({"old/__init__.py": "half = 7 / 2", "old/train.py": "import old\nprint old.half"})
    assert run_birnn("exec", "-m", "old.train").stdout == "3\n"


@pytest.mark.parametrize("module", ["tool", "tool.train.py"])
def test_exec_rejects_missing_module(module):
    write_files({"tool/__init__.py": "", "tool/train.py": "print('ran')"})
    result = run_birnn("exec", "-m", module, status=2)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 2)


def test_exec_rejects_capture_directory_with_other_files():
    write_files({"a.py": "", "save/model.ckpt": ""})
    error = run_in_process("exec", "--capture", "save", "a.py", status=2).error
    assert_error(error, "not_a_capture", path="save", option="--capture")


def write_wheel(name, version, requirement=""):
    """Write to the working directory a wheel of one empty module."""
    stem = f"{name}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    with ZipFile(f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(
            f"{stem}.dist-info/METADATA",
            metadata + (requirement and f"Requires-Dist: {requirement}\n"),
        )


@pytest.fixture
def local_index(tmp_path, monkeypatch):
    """Give pip user settings that name the working directory as the only source of packages."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    for name in ("target", "prefix", "root"):
        monkeypatch.setenv(f"PIP_{name.upper()}", str(tmp_path / name))


@pytest.mark.skipif(sys.platform != "linux", reason="sets XDG_CACHE_HOME")
def test_exec_with_installs_once_beside_locked_environment(local_index):
    write_wheel("extra_library", "1.0", "numpy")
    write_files({"a.py": "import extra_library, numpy\nprint(numpy.__file__)"})
    site_packages = Path(np.__file__).parents[1]
    locked_files = os.listdir(site_packages)
    first, second = (run_birnn("exec", "--with", "extra_library", "a.py") for _ in range(2))
    assert first.stdout == second.stdout == f"{np.__file__}\n"
    assert (len(first.stderr.splitlines()), second.stderr) == (1, "")
    assert os.listdir(site_packages) == locked_files
    assert sorted(os.listdir()) == ["a.py", "cache", "extra_library-1.0-py3-none-any.whl"]


@pytest.mark.skipif(sys.platform != "linux", reason="sets XDG_CACHE_HOME")
def test_overlay_rejects_other_version_of_locked_package(local_index):
    write_wheel("extra_library", "1.0", "numpy<1")
    write_wheel("numpy", "0.5")
    with expect_error("package_installation_failed", option="--with"):
        ensure_overlay(["extra_library"])
    assert not os.listdir("cache/birnn/with")


def test_overlay_rejects_pip_option():
    with expect_error("invalid_requirement", option="--with"):
        ensure_overlay(["--upgrade"])
