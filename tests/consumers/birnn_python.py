"""Running birnn in its own environment, whose Python is not the one that runs these tests."""

import atexit
import json
import subprocess
from functools import lru_cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTHON = ROOT / ".venv" / "bin" / "python"


def run_python(*arguments):
    """Run birnn's Python, assert that it succeeds, and return its stdout."""
    command = [str(argument) for argument in (PYTHON, *arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_birnn(*arguments):
    """Run `./birnn` with `arguments`, and return its stdout."""
    return run_python(ROOT / "birnn", *arguments)


def run_birnn_in_worker(*arguments):
    """Like `run_birnn`, without starting TensorFlow again. The command must start no subprocess."""
    worker = _start_worker()
    print(json.dumps(list(map(str, arguments))), file=worker.stdin, flush=True)
    line = worker.stdout.readline()
    if not line:
        _start_worker.cache_clear()
    assert line, "the worker crashed; its traceback is on stderr"
    returncode, stdout, stderr = json.loads(line)
    assert returncode == 0, stderr
    return stdout


@lru_cache(maxsize=None)
def _start_worker():
    command = [PYTHON, Path(__file__).with_name("command_worker.py")]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(worker.communicate)
    return worker
