"""The launcher with the real venv and pip, from a Python without packages. It needs no index."""

import os
import shutil
import socket
import sys

from common.runtime import require_runtime
from helpers import copy_project, run_process

import pytest

RUNTIME = require_runtime()
VENV_NAME = {"tf1": ".venv", "compat": ".venv-compat"}[RUNTIME.name]
SCRIPT = "import sys; print(ascii([sys.prefix, *sys.argv[1:]])); sys.exit(7)"


@pytest.fixture
def checkout(tmp_path):
    root = copy_project(tmp_path / "我的 birnn")
    (root / RUNTIME.lock_file).write_text("")
    (root / "report.py").write_text(SCRIPT)
    return root


def run_launcher(checkout, *arguments, status=7, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    env.update(BIRNN_RUNTIME=RUNTIME.name, PIP_CONFIG_FILE=os.devnull, PYTHONUTF8="1")
    command = [sys.executable, "-S", "birnn", "run", "report.py", *arguments]
    return run_process(*command, status=status, cwd=checkout, env={**env, **variables})


def test_launcher_runs_script_beside_user_venv(checkout):
    user_venv = checkout / VENV_NAME
    (user_venv / "lib").mkdir(parents=True)
    (user_venv / "lib" / "user_module.py").touch()

    result = run_launcher(checkout, "two words", '"')
    assert result.stdout.strip() == ascii([f"{user_venv}-birnn", "two words", '"'])
    assert f"{user_venv}," in result.stderr  # the notice that the user's directory is skipped
    assert [path.name for path in user_venv.rglob("*")] == ["lib", "user_module.py"]

    shutil.rmtree(user_venv)
    assert run_launcher(checkout).stderr == ""


def test_launcher_reports_unreachable_index(checkout):
    (checkout / RUNTIME.lock_file).write_text(f"absent==1 --hash=sha256:{'0' * 64}")
    with socket.socket() as bound_socket:  # not listening, so it refuses connections
        bound_socket.bind(("127.0.0.1", 0))
        index_url = f"http://127.0.0.1:{bound_socket.getsockname()[1]}"
        result = run_launcher(
            checkout, status=2, PIP_INDEX_URL=index_url, PIP_RETRIES="1", NO_PROXY="*"
        )
    cause, remedy = result.stderr.splitlines()[-2:]
    assert cause.startswith("birnn: ")
    assert ": NewConnectionError" in cause
    assert "PIP_INDEX_URL" in remedy
    assert b"absent==1" in (checkout / VENV_NAME / "setup.log").read_bytes()
