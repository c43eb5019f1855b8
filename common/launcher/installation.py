"""Installing a runtime: a base interpreter, a virtual environment and the locked packages."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import UserError, log_info
from ..runtime import TF1, Runtime, is_x86
from ..runtime.onnx_runtime import CLEAR_EXECUTABLE_STACK_SCRIPT
from ..system import ROOT, WINDOWS
from ..system.installers import InstallerError, run_installer

_BASE_PYTHON_DIRECTORY = "base"
_LOG_FILE = "setup.log"
_VENV_ENTRIES = "pyvenv.cfg bin Scripts lib Lib lib64 include Include man share".split()
# Every file and directory that an installation creates at the top of the environment.
INSTALLED_ENTRIES = [_BASE_PYTHON_DIRECTORY, _LOG_FILE, *_VENV_ENTRIES]

# pip takes the latest that it can. 0.25.0 is the last release for Python 3.8, and for macOS's 3.9.
_RATTLER_REQUIREMENT = "py-rattler>=0.25.0,<=0.30.2"
_MINIMUM_MACOS = 14
_VERSION_CHECK = "import sys; sys.exit(not sys.version.startswith('{}.') or sys.maxsize < 2**32)"
# On Windows, conda's Python finds OpenSSL and its other DLLs only through PATH.
_CONDA_DLL_PATH_HOOK = (
    "import os, sys; os.environ['PATH'] = os.pathsep.join("
    "[os.path.join(sys.base_prefix, 'Library', 'bin'), os.environ.get('PATH', '')])\n"
)
_PIP_LOCK_ENTRY = re.compile(r"^pip==.*(?:\n +--hash=.*)*", re.MULTILINE)  # with its hashes
# Failures that any step can have and that no mirror fixes. They override the step's own remedy.
_REMEDIES_BY_PATTERN = {
    r"Errno 28|os error (28|112)\)|WinError 112": "Free 3 GB of disk space, then try again.",
    r"WinError 206|(Errno 2|WinError 3)\].*'[^'\n]{260}": "Move birnn to a shorter path.",
}


def get_venv_python(venv_directory: Path) -> Path:
    """Return the path of the interpreter in `venv_directory`, which need not exist."""
    return venv_directory / ("Scripts/python.exe" if WINDOWS else "bin/python")


def _is_matching_python(executable: str, version: str) -> bool:
    """Return whether `executable` is a working 64-bit Python with the major.minor `version`."""
    command = [executable, "-c", _VERSION_CHECK.format(version)]
    try:
        return subprocess.run(command, input=b"", capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def _find_base_python(runtime: Runtime) -> str | None:
    """Return BIRNN_PYTHON, or this interpreter if it matches `runtime`, or None to fetch one."""
    override = os.environ.get("BIRNN_PYTHON")
    if override:
        if _is_matching_python(override, runtime.python):
            return override
        raise UserError(
            f"BIRNN_PYTHON must be a working Python {runtime.python} (64-bit), "
            f"and {override} is not.",
            code="invalid_environment_variable",
            path=override,
            option="BIRNN_PYTHON",
        )
    if sysconfig.get_platform() == "win-arm64":
        raise UserError(
            "this is a Python for Windows on Arm, which has no TensorFlow and cannot fetch another "
            "Python.\nInstall the x64 build of Python, which Windows 11 emulates, and start birnn "
            "with that.",
            code="unsupported_platform",
        )
    if _is_matching_python(sys.executable, runtime.python):
        return sys.executable
    if sys.version_info[:2] == (3, 7):
        raise UserError(
            f"this Python is too old to fetch a 64-bit Python {runtime.python}.\nStart birnn with "
            f"Python 3.8 or later, or set BIRNN_PYTHON to a Python {runtime.python}.",
            code="wrong_python_version",
            option="BIRNN_PYTHON",
        )
    return None


class Installation:
    """An installation of `runtime` into `venv_directory`.

    The constructor validates the platform and BIRNN_PYTHON, and writes nothing. `run` installs.
    """

    def __init__(self, runtime: Runtime, venv_directory: Path) -> None:
        if runtime == TF1 and not is_x86():
            raise UserError(
                "TensorFlow 1.15 runs on x86-64 only. Unset BIRNN_RUNTIME to use compat.",
                code="unsupported_platform",
                option="BIRNN_RUNTIME",
            )
        macos_version = platform.mac_ver()[0]  # empty on any other system
        if macos_version and not is_x86() and int(macos_version.split(".")[0]) < _MINIMUM_MACOS:
            raise UserError(
                f"onnxruntime needs macOS {_MINIMUM_MACOS} or later on Apple Silicon, and this is "
                f"{macos_version}. Update macOS, or use Docker.",
                code="unsupported_platform",
            )
        self._runtime = runtime
        self._venv_directory = venv_directory
        self._base_python = python = _find_base_python(runtime)
        if python and venv_directory in Path(shutil.which(python) or "").absolute().parents:
            raise UserError(
                f"{venv_directory} must be rebuilt. Set BIRNN_PYTHON to a Python outside it.",
                code="environment_in_use",
                path=venv_directory,
                option="BIRNN_PYTHON",
            )

    def run(self) -> None:
        """Create the environment and install the lock file. A failed step raises UserError."""
        runtime = self._runtime
        self._create_venv(self._base_python or self._fetch_python(), self._venv_directory)
        log_info(
            f"  installing TensorFlow {runtime.tensorflow} and the other packages in "
            f"{runtime.lock_file}"
        )
        lock_file = ROOT / runtime.lock_file
        self._install_locked_pip(lock_file)
        self._install_requirements("the packages", lock_file)
        command = (get_venv_python(self._venv_directory), CLEAR_EXECUTABLE_STACK_SCRIPT)
        self._run_step("patch onnxruntime", "Try again.", *command)

    def _install_locked_pip(self, lock_file: Path) -> None:
        """Upgrade pip: Python 3.7's own may not recognize macOS wheels, and builds from source."""
        entry = _PIP_LOCK_ENTRY.search(lock_file.read_text(encoding="utf-8"))
        if not entry:
            return
        with TemporaryDirectory() as temp_directory:
            requirements_file = Path(temp_directory, "pip.txt")
            requirements_file.write_text(entry[0] + "\n", encoding="utf-8")
            self._install_requirements("pip", requirements_file)

    def _install_requirements(self, description: str, requirements_file: Path) -> None:
        arguments = ("--require-hashes", "--requirement", requirements_file)
        self._run_pip_install(description, self._venv_directory, *arguments)

    def _run_step(self, action: str, remedy: str, *command: object) -> None:
        """Run `command`. On failure, save its output and raise "could not `action`"."""
        try:
            run_installer(*command)
        except InstallerError as error:
            log_file = self._venv_directory / _LOG_FILE
            log_file.write_text(error.output, encoding="utf-8")
            for pattern, specific_remedy in _REMEDIES_BY_PATTERN.items():
                if re.search(pattern, error.output):
                    remedy = specific_remedy
                    break
            raise UserError(
                f"could not {action}: {error}\n{remedy} The full output is in {log_file}",
                code="installation_failed",
                path=log_file,
            ) from None

    def _create_venv(self, python: object, directory: Path) -> None:
        remedy = "Python needs its venv module. On Debian or Ubuntu: apt install python3-venv."
        self._run_step("create an environment", remedy, python, "-m", "venv", directory)
        if WINDOWS:
            (directory / "Lib/site-packages/conda-libraries.pth").write_text(_CONDA_DLL_PATH_HOOK)

    def _run_pip_install(self, description: str, venv_directory: Path, *arguments: object) -> None:
        remedy = "If the index is unreachable, set PIP_INDEX_URL to a mirror; then try again."
        pip_install = (get_venv_python(venv_directory), "-m", "pip", "install")
        self._run_step(f"install {description}", remedy, *pip_install, *arguments)

    def _fetch_python(self) -> Path:
        """Install the runtime's Python from conda-forge, and return its executable."""
        version = self._runtime.python
        prefix = self._venv_directory / _BASE_PYTHON_DIRECTORY
        mirror = os.environ.get("BIRNN_CONDA_CHANNEL")
        origin = "your mirror of conda-forge" if mirror else "conda-forge"
        log_info(f"  fetching Python {version} from {origin}")
        remedy = (
            f"Set BIRNN_CONDA_CHANNEL to a mirror of conda-forge, or BIRNN_PYTHON to a Python "
            f"{version}."
        )
        script = Path(__file__).with_name("fetch_python.py")
        with TemporaryDirectory() as temp_directory:
            temp_venv = Path(temp_directory)
            self._create_venv(sys.executable, temp_venv)
            self._run_pip_install(
                _RATTLER_REQUIREMENT, temp_venv, "--only-binary=:all:", _RATTLER_REQUIREMENT
            )
            arguments = (version, mirror or "conda-forge", prefix)
            self._run_step("fetch Python", remedy, get_venv_python(temp_venv), script, *arguments)
        return prefix / ("python.exe" if WINDOWS else "bin/python")
