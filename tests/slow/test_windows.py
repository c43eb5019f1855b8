"""birnn on a Chinese Windows under Wine. BIRNN_TEST_WINE is the directory that .ci/wine creates."""

import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from common.system import ROOT
from helpers import copy_project, read_run_json
from mock_mirror import serve_mirror

import pytest

WINE_DIRECTORY = Path(os.environ.get("BIRNN_TEST_WINE", "")).absolute()
CHECKOUT = WINE_DIRECTORY / "prefix/drive_c/users/小明/我的 项目/birnn"
pytestmark = [
    pytest.mark.release,
    pytest.mark.skipif("BIRNN_TEST_WINE" not in os.environ, reason="see .ci/release"),
]


def build_environment():
    certificate_variables = ("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
    inherited_variables = """PATH HOME PIP_COMPILE PIP_INDEX_URL BIRNN_DATA_SOURCE
        BIRNN_CONDA_CHANNEL""".split()
    return {
        **{name: "Z:" + os.environ[name] for name in certificate_variables if name in os.environ},
        **{name: os.environ[name] for name in inherited_variables if name in os.environ},
        "WINEPREFIX": str(WINE_DIRECTORY / "prefix"),
        "WINEPATH": r"C:\Python",
        "WINEDEBUG": "-all",
        "LOCPATH": str(WINE_DIRECTORY / "locales"),
        "LC_ALL": "zh_CN.UTF-8",
        "USER": "小明",
    }


def run_cmd(line, status=0):
    """Run `line` in cmd. A batch file prevents Wine from quoting it again."""
    (CHECKOUT / "command.bat").write_text(f"@{line}\r\n@exit %errorlevel%\r\n", encoding="gbk")
    result = subprocess.run(
        ["wine", "cmd", "/c", "command.bat"],
        input="",
        capture_output=True,
        encoding="gbk",
        cwd=CHECKOUT,
        env=build_environment(),
        timeout=3000,
    )
    assert result.returncode == status, result.stdout[-2000:] + result.stderr[-3000:]
    assert "Traceback" not in result.stderr
    return result


@pytest.fixture(scope="module")
def wine_server():
    """A persistent server. Otherwise Wine boots for every command."""
    keywords = {
        "env": build_environment(),
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    subprocess.run(["wineserver", "--persistent"], **keywords)
    subprocess.run(["wineboot"], **keywords)
    yield
    subprocess.run(["wineserver", "--kill"], **keywords)


@pytest.fixture(scope="module", autouse=True)
def launcher_environment(wine_server):
    """Run the launcher once, through a local conda mirror. Later test runs reuse its venv."""
    for name in ("common", "tutorials", "tests", "runs"):
        shutil.rmtree(CHECKOUT / name, ignore_errors=True)
    copy_project(CHECKOUT)
    with serve_mirror(WINE_DIRECTORY / "mirror") as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIRNN_CONDA_CHANNEL", url)
        assert "five runs: 1 2 3 4 5" in run_cmd("python birnn run 05").stdout


@pytest.fixture(scope="module")
def interrupted_run():
    """Tutorial 08, run on a pseudo-terminal and interrupted with Ctrl-C."""
    master_fd, slave_fd = pty.openpty()
    with subprocess.Popen(
        ["wine", "python", "birnn", "run", "08", "--out", r"runs\第一 次"],
        stdin=slave_fd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="gbk",
        cwd=CHECKOUT,
        env=build_environment(),
        start_new_session=True,
    ) as process:
        assert any("cost=" in line for line in process.stdout), process.stderr.read()
        os.killpg(process.pid, signal.SIGINT)
        stderr = process.communicate(timeout=120)[1]
    os.close(master_fd)
    os.close(slave_fd)
    metadata = read_run_json(CHECKOUT / "runs" / "第一 次")
    return SimpleNamespace(returncode=process.returncode, stderr=stderr, metadata=metadata)


@pytest.fixture(scope="module")
def resumed_run(interrupted_run):
    return run_cmd(interrupted_run.stderr.splitlines()[-1].strip())


def test_ctrl_c_saves_checkpoint(interrupted_run):
    assert interrupted_run.returncode == 130, interrupted_run.stderr
    assert interrupted_run.metadata["step"] > 0
    assert not interrupted_run.metadata["finished"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"], ids=["cmd", "PowerShell"])
def test_printed_resume_command_finishes_run(interrupted_run, resumed_run, encoding):
    assert f"step {interrupted_run.metadata['step']}" in resumed_run.stderr
    transcript = resumed_run.stdout.replace("\n", "\r\n")
    (CHECKOUT / "runs/输出.txt").write_bytes(transcript.encode(encoding))
    assert "match" in run_cmd(r"python birnn diff 08 runs\输出.txt").stdout


def test_predict_expands_wildcard(resumed_run):
    shutil.copy(ROOT / "tests/fixtures/format-1/seven.png", CHECKOUT / "runs/七.png")
    prediction = run_cmd(r'python birnn predict "runs\第一 次" runs\*.png').stdout.splitlines()[-1]
    assert prediction.split("\t")[:2] == [r"runs\七.png", "7"]


@pytest.mark.parametrize("export_format", ["savedmodel", "onnx", "torch"])
def test_export_writes_and_overwrites(export_format):
    if not (CHECKOUT / "runs/lstm").exists():
        run_cmd(r"python birnn run 01 --quick --n-hidden 16 --out runs\lstm")
    options = rf"--format {export_format} --to runs\模型-{export_format}"
    for force in ("", "--force"):
        run_cmd(rf"python birnn export runs\lstm {options} {force}")
    [exported] = CHECKOUT.glob(f"runs/模型-{export_format}*")
    files = [path for path in [exported, *exported.rglob("*")] if path.is_file()]
    kernel_bytes = 2 * (28 + 16) * 4 * 16 * 4  # two float32 kernels of [inputs + units, 4 * units]
    assert sum(path.stat().st_size for path in files) > kernel_bytes


def test_diff_reads_pipe():
    assert "match" in run_cmd("python birnn run 05 | python birnn diff 05 -").stdout


def test_verify_runs_tutorials():
    assert "holds: " in run_cmd("python birnn verify 05").stdout


def test_user_error_exits_with_status_2():
    assert "没有" in run_cmd("python birnn run 10 --data 没有", status=2).stderr


def test_killing_launcher_kills_child():
    heartbeat_file = CHECKOUT / "runs" / "beats"
    (CHECKOUT / "runs/beat.py").write_text(
        "import time\nfor _ in range(600): open('runs/beats', 'a').write('.'); time.sleep(0.1)"
    )
    (CHECKOUT / "runs/stop.py").write_text(
        "import os, subprocess, sys, time\n"
        "launcher = subprocess.Popen([sys.executable, 'birnn', 'run', 'runs/beat.py'])\n"
        "while not os.path.exists('runs/beats') and launcher.poll() is None: time.sleep(0.1)\n"
        "launcher.kill()"
    )
    run_cmd(r"python runs\stop.py")
    time.sleep(1)
    assert 0 < heartbeat_file.stat().st_size < 100
