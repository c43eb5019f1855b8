"""Installation from scratch, with the system's python3. These tests need a package index."""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
import time

from common.system import ROOT
from helpers import copy_project, run_process
from mock_mirror import serve_mirror

import pytest

PYTHON = os.environ.get("BIRNN_TEST_PYTHON", "python3")
TUTORIAL_05_LINE = "five runs: 1 2 3 4 5"


def read_lock_entry(name):
    lock_text = (ROOT / "requirements.txt").read_text(encoding="utf-8")
    return re.search(rf"(?m)^{name}==.*(\n +--hash=.*)*", lock_text)[0]


def write_conda_channel(directory):
    """Write a channel with pip and a Python 3.7, whose executable starts this interpreter."""
    records = {}
    (directory / "noarch").mkdir(parents=True)
    (directory / "linux-64").mkdir()
    for name in ("python", "pip"):
        record = dict(name=name, version="3.7.0", build="0_cpython", build_number=0, depends=[])
        paths = {"paths_version": 1, "paths": [{"_path": f"bin/{name}", "path_type": "hardlink"}]}
        file_name = f"{name}-3.7.0-0_cpython.tar.bz2"
        with tarfile.open(directory / "linux-64" / file_name, "w:bz2") as archive:
            for path, text in {
                "info/index.json": json.dumps(record),
                "info/paths.json": json.dumps(paths),
                f"bin/{name}": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n',
            }.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text.encode()), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        records[file_name] = {**record, "subdir": "linux-64"}
    (directory / "linux-64/repodata.json").write_text(json.dumps({"packages": records}))
    (directory / "noarch/repodata.json").write_text(json.dumps({"packages": {}}))


def test_launcher_fetches_python_from_strict_mirror(tmp_path):
    checkout = copy_project(tmp_path / "checkout")
    (checkout / "requirements.txt").write_text("")
    (checkout / "report.py").write_text("import sys; print(sys.prefix)")
    write_conda_channel(tmp_path / "channel")
    with serve_mirror(tmp_path / "channel") as url:
        variables = {"BIRNN_CONDA_CHANNEL": url, "RATTLER_CACHE_DIR": str(tmp_path / "cache")}
        env = {**os.environ, **variables, "NO_PROXY": "127.0.0.1"}
        result = run_process(PYTHON, "birnn", "run", "report.py", cwd=checkout, env=env)
    assert result.stdout.strip() == str(checkout / ".venv")
    assert (checkout / ".venv/base/bin/python").exists()


@pytest.mark.release
def test_launcher_rebuilds_interrupted_or_outdated_environment(tmp_path):
    launcher = [PYTHON, str(copy_project(tmp_path) / "birnn"), "run", "05"]
    marker_file, fetched_python = tmp_path / ".venv/birnn-stamp", tmp_path / ".venv/base/bin/python"
    with subprocess.Popen(launcher, cwd=tmp_path, start_new_session=True) as interrupted:
        while not (tmp_path / ".venv" / "bin" / "python").exists():
            assert interrupted.poll() is None
            time.sleep(0.1)
        os.killpg(interrupted.pid, 9)

    rebuilt = run_process(*launcher, cwd=tmp_path)
    assert "Python 3.7" in rebuilt.stderr
    assert fetched_python.exists()
    assert TUTORIAL_05_LINE in rebuilt.stdout
    [library] = tmp_path.glob(".venv/lib/*/site-packages/onnxruntime/capi/onnxruntime_*.so")
    assert re.search(r"GNU_STACK .* RW  ", run_process("readelf", "-lW", library).stdout)
    build_time, marker_content = marker_file.stat().st_mtime_ns, marker_file.read_bytes()
    run_process(*launcher, cwd=tmp_path)
    assert marker_file.stat().st_mtime_ns == build_time

    (tmp_path / "requirements.txt").write_text(read_lock_entry("six"))
    (tmp_path / "report.py").write_text("import six; print(six.__file__)")
    launcher[-1] = tmp_path / "report.py"
    rejected = run_process(*launcher, status=2, env={**os.environ, "BIRNN_PYTHON": PYTHON})
    assert "BIRNN_PYTHON" in rejected.stderr
    assert "Python 3.7" in rejected.stderr
    updated = run_process(
        *launcher, cwd=tmp_path, env={**os.environ, "BIRNN_PYTHON": sys.executable}
    )
    assert marker_file.read_bytes() not in (marker_content, b"")
    assert not (tmp_path / ".venv/base").exists()
    assert updated.stdout.startswith(str(tmp_path / ".venv"))
    assert not list(tmp_path.glob(".venv/lib/*/site-packages/tensorflow"))


def test_launcher_reports_mirror_without_channel(tmp_path):
    env = {**os.environ, "BIRNN_CONDA_CHANNEL": (tmp_path / "empty-mirror").as_uri()}
    result = run_process(PYTHON, copy_project(tmp_path) / "birnn", "run", "05", status=2, env=env)
    cause, remedy = result.stderr.splitlines()[-2:]
    assert cause.startswith("birnn: ")
    assert "empty-mirror" in cause
    assert "BIRNN_CONDA_CHANNEL" in remedy


@pytest.mark.release
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_runs_outside_checkout(tmp_path, shared_directory, origin):
    source, venv_directory = copy_project(tmp_path / "source"), tmp_path / "env"
    run_process(PYTHON, "-m", "venv", venv_directory)
    pip = venv_directory / "bin" / "pip"
    if origin == "wheel":
        run_process(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        run_process(pip, "install", *tmp_path.glob("*.whl"))
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
            run_process(*git, *arguments)
        run_process(pip, "install", f"git+{source.as_uri()}")
    source.rename(tmp_path / "moved")

    [site_packages] = venv_directory.glob("lib/*/site-packages")
    assert not {"common", "tutorials"} & set(os.listdir(site_packages))
    keywords = {"cwd": tmp_path, "env": {**os.environ, "XDG_CACHE_HOME": str(shared_directory)}}
    birnn = venv_directory / "bin" / "birnn"
    tutorial_01 = run_process(birnn, "run", "01", "--quick", "--n-hidden", 8, **keywords)
    assert "Testing Accurancy" in tutorial_01.stdout
    assert "holds: 3" in run_process(birnn, "verify", "05", **keywords).stdout
    transcript = site_packages / "birnn/tutorials/expected/05.txt"
    assert "match" in run_process(birnn, "diff", "05", transcript, **keywords).stdout
