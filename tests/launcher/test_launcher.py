"""The launcher's environment, built by a fake installer. tests/slow builds real ones."""

import re
import shutil
from types import SimpleNamespace

from common.launcher import environments, installation
from common.launcher.environments import ensure_environment
from common.runtime import COMPAT, require_runtime
from common.system import ROOT
from common.system.installers import InstallerError
from helpers import expect_error, run_process

import pytest

RUNTIME = require_runtime()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A checkout with a fake installer, whose pip fails with `pip_error_output` if that is set."""
    (tmp_path / "pyproject.toml").touch()
    shutil.copy(ROOT / RUNTIME.lock_file, tmp_path)
    state = SimpleNamespace(
        venv_directory=tmp_path / {"tf1": ".venv", "compat": ".venv-compat"}[RUNTIME.name],
        lock_file=tmp_path / RUNTIME.lock_file,
        installed_requirements=[],
        scripts=[],
        pip_error_output=None,
    )

    def run_fake_installer(*command):
        if "venv" in command:
            python = installation.get_venv_python(command[-1])
            python.parent.mkdir()
            python.touch()
        elif "pip" not in command:
            state.scripts.append(command[-1].name)
        elif state.pip_error_output:
            raise InstallerError(state.pip_error_output)
        else:
            state.installed_requirements.append(command[-1].read_text(encoding="utf-8"))

    monkeypatch.delenv("BIRNN_PYTHON", raising=False)
    monkeypatch.setattr(environments, "ROOT", tmp_path)
    monkeypatch.setattr(installation, "ROOT", tmp_path)
    monkeypatch.setattr(installation, "WINDOWS", False)
    monkeypatch.setattr(installation, "run_installer", run_fake_installer)
    return state


def test_ensure_environment_installs_locked_pip_first(checkout):
    ensure_environment(RUNTIME)
    pip_requirement, lock_text = checkout.installed_requirements
    assert re.fullmatch(r"pip==\S+( \\\n +--hash=sha256:\w+)+\n", pip_requirement)
    assert pip_requirement in lock_text
    assert checkout.scripts == ["clear_executable_stack.py"]


def test_ensure_environment_rebuilds_only_after_lock_file_change(checkout):
    ensure_environment(RUNTIME)
    checkout.installed_requirements.clear()
    ensure_environment(RUNTIME)
    assert checkout.installed_requirements == []
    checkout.lock_file.write_text("six==1.16.0")
    ensure_environment(RUNTIME)
    assert checkout.installed_requirements == ["six==1.16.0"]


def test_ensure_environment_preserves_user_venv(checkout):
    user_venv = checkout.venv_directory
    (user_venv / "lib").mkdir(parents=True)
    (user_venv / "lib" / "user_module.py").touch()
    python = ensure_environment(RUNTIME)
    assert str(python.parents[1]) == f"{user_venv}-birnn"
    assert [path.name for path in user_venv.rglob("*")] == ["lib", "user_module.py"]

    shutil.rmtree(user_venv)
    assert ensure_environment(RUNTIME) == python


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [
        pytest.param("No matching distribution found for absent==1", "PIP_INDEX_URL", id="index"),
        pytest.param("[Errno 28] No space left on device", "3 GB", id="disk-full"),
    ],
)
def test_failed_installation_reports_cause_and_keeps_user_files(checkout, cause, remedy):
    venv_directory = checkout.venv_directory
    (venv_directory / "lib").mkdir(parents=True)
    for name in ("birnn-stamp", "lib/stale.py", "notes.txt"):
        (venv_directory / name).write_text("from an older lock file")
    checkout.pip_error_output = f"Collecting absent==1\nERROR: {cause}\n"

    log_file = venv_directory / "setup.log"
    with expect_error("installation_failed", path=log_file) as exception_info:
        ensure_environment(RUNTIME)
    cause_line, remedy_line = str(exception_info.value).splitlines()
    assert cause_line.endswith(cause)
    assert remedy in remedy_line
    assert log_file.read_text() == checkout.pip_error_output
    assert (venv_directory / "notes.txt").exists()
    assert not (venv_directory / "lib" / "stale.py").exists()


def test_invalid_birnn_python_is_rejected_before_writing(checkout, monkeypatch):
    monkeypatch.setenv("BIRNN_PYTHON", "no-such-python")
    with expect_error("invalid_environment_variable", option="BIRNN_PYTHON", path="no-such-python"):
        ensure_environment(RUNTIME)
    assert not checkout.venv_directory.exists()


def test_windows_arm_python_is_rejected(checkout, monkeypatch):
    monkeypatch.setattr(installation.sysconfig, "get_platform", lambda: "win-arm64")
    with expect_error("unsupported_platform") as exception_info:
        ensure_environment(RUNTIME)
    assert "x64" in str(exception_info.value)


def test_macos_13_on_apple_silicon_is_rejected(checkout, monkeypatch):
    monkeypatch.setattr(installation.platform, "mac_ver", lambda: ("13.7.1", (), "arm64"))
    monkeypatch.setattr(installation, "is_x86", lambda: False)
    with expect_error("unsupported_platform") as exception_info:
        installation.Installation(COMPAT, checkout.venv_directory)
    assert "13.7.1" in str(exception_info.value)


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a clone")
def test_autocrlf_checkout_preserves_shebang(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "core.autocrlf=true"]
    for name in ("birnn", ".gitattributes"):
        shutil.copy(ROOT / name, tmp_path)
    for arguments in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=out/"]):
        run_process(*git, *arguments)
    assert (tmp_path / "out" / "birnn").read_bytes().startswith(b"#!/usr/bin/env python3\n")
