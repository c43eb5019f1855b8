"""The packages of `exec --with`, in a virtual environment that extends the locked one.

An overlay has its own site-packages, and a .pth file that adds the locked environment's. pip sees
the locked packages as installed, and modifies nothing outside the overlay.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import site
import sys
import sysconfig
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Sequence

from platformdirs import user_cache_dir

from ..errors import UserError, log_info
from ..runtime import require_runtime
from ..system import ROOT, WINDOWS
from ..system.installers import InstallerError, run_installer

_PYTHON_PATH = "Scripts/python.exe" if WINDOWS else "bin/python"
_LOCKED_VERSION = re.compile(r"^([\w.-]+)(?:\[.*\])?(==[^\\\n]+)", re.MULTILINE)  # with its marker


def ensure_overlay(packages: Sequence[str]) -> Path:
    """Install the pip requirements `packages` unless they are cached, and return an interpreter."""
    requirements = sorted({_resolve_requirement(package) for package in packages})
    lock_text = (ROOT / require_runtime().lock_file).read_text(encoding="utf-8")
    constraints = [name + version for name, version in _LOCKED_VERSION.findall(lock_text)]
    modification_times = [os.path.getmtime(path) for path in requirements if os.path.isabs(path)]
    key = json.dumps([sys.prefix, constraints, requirements, modification_times])
    key_hash = hashlib.sha256(key.encode()).hexdigest()[:12]
    directory = Path(user_cache_dir("birnn"), "with", key_hash).absolute()
    if not directory.exists():
        log_info(f"Installing {', '.join(packages)} in {directory}. This happens once.")
        directory.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=directory.parent) as temp_directory:
            staged = Path(temp_directory, "venv")
            _create_overlay(staged)
            _install_requirements(staged, requirements, constraints)
            try:
                staged.rename(directory)
            except OSError:
                if not directory.exists():  # otherwise another process has just built it
                    raise
    return directory / _PYTHON_PATH


def _resolve_requirement(package: str) -> str:
    """Make a local wheel or project absolute. As in pip, a bare name is never a directory."""
    if not package.strip() or package.startswith("-"):
        raise UserError(
            f"--with takes a pip requirement, such as scipy or keras==2.2.4, got {package!r}.",
            code="invalid_requirement",
            option="--with",
        )
    is_path = re.search(r"^\.|[/\\]|\.(whl|zip|tar\.gz)$", package) and os.path.exists(package)
    if os.path.isabs(package) and not is_path:
        raise UserError(
            f"--with {package}: the path does not exist.",
            code="path_not_found",
            path=package,
            option="--with",
        )
    return os.path.abspath(package) if is_path else package


def _create_overlay(directory: Path) -> None:
    venv.create(directory, symlinks=not WINDOWS)
    site_packages = Path(sysconfig.get_paths(vars={"base": str(directory)})["purelib"])
    locked_directories = [path for path in site.getsitepackages() if path in sys.path]
    if site.getusersitepackages() in sys.path:
        locked_directories.insert(0, site.getusersitepackages())
    lines = [f"import site; site.addsitedir({path!a})\n" for path in locked_directories]
    (site_packages / "birnn-locked.pth").write_text("".join(lines), encoding="ascii")


def _install_requirements(directory: Path, requirements: list[str], constraints: list[str]) -> None:
    constraints_file = directory / "constraints.txt"
    constraints_file.write_text("\n".join(constraints), encoding="utf-8")
    # -I keeps the working directory, which has the program's modules, out of sys.path.
    pip_install = (directory / _PYTHON_PATH, "-I", "-m", "pip", "install")
    # These override the user's pip settings. An empty prefix would mean the working directory.
    destination = ("--no-user", "--target=", f"--prefix={directory}", f"--root={directory.anchor}")
    options = (*destination, "--prefer-binary", "--constraint", constraints_file)
    try:
        run_installer(*pip_install, *options, *requirements)
    except InstallerError as error:
        runtime = require_runtime()
        raise UserError(
            f"could not install {', '.join(requirements)}: {error}\nEach package needs a release "
            f"for Python {runtime.python} that accepts the versions in {runtime.lock_file}. If the "
            "index is unreachable, set PIP_INDEX_URL to a mirror.",
            code="package_installation_failed",
            option="--with",
        ) from None
