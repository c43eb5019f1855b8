"""Running pip and other installers, and extracting the cause of a failure from their output."""

from __future__ import annotations

import ast
import os
import re
import subprocess
import sys
from typing import Mapping

# Group 1 is the cause. The most specific pattern comes first: pip's last line is rarely the cause.
_CAUSE_PATTERNS = [
    r"(?s)Retrying .*? broken by '(.+?)': /.*^ERROR: No matching distribution",  # no connection
    r"(?s)^ERROR: Exception:.*\n(\w[\w.]*: [^\n]+)",  # the end of pip's own traceback
    r"^(?:ERROR|Error): (?!Ignored)(.+)",  # the first error
    r"(.+)\s*\Z",  # the last line
]
_OBJECT_REPR_PATTERN = r"<[^<>]+ at 0x\w+>[:,] "
_MAX_CAUSE_LENGTH = 300
_VARIABLES = {"PYTHONIOENCODING": "utf-8", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
_SETTING_PATTERN = re.compile(r"^(install|download|:env:)\.([\w-]+)=(.+)$", re.MULTILINE)
_INDEX_SETTINGS = """cert client-cert default-timeout extra-index-url find-links index-url no-index
    proxy timeout trusted-host""".split()


class InstallerError(Exception):
    """An installer failed. The message is the cause in one line; `output` is the full output."""

    def __init__(self, output: str) -> None:
        super().__init__(_extract_cause(output))
        self.output = output


def _extract_cause(output: str) -> str:
    for pattern in _CAUSE_PATTERNS:
        match = re.search(pattern, output, re.MULTILINE)
        if match:
            return re.sub(_OBJECT_REPR_PATTERN, "", match[1]).strip()[:_MAX_CAUSE_LENGTH]
    return "no output"


def run_installer(*command: object, variables: Mapping[str, str] | None = None) -> str:
    """Run `command` with the extra environment `variables`, and return its stdout and stderr.

    Raises:
        InstallerError: Its status is nonzero.
    """
    result = subprocess.run(
        [str(argument) for argument in command],
        input=b"",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **_VARIABLES, **(variables or {})},
        check=False,
    )
    output = result.stdout.decode(errors="replace").replace("\r", "")
    if result.returncode:
        raise InstallerError(output)
    return output


def read_pip_install_settings() -> dict[str, str]:
    """Return the index settings in the [install] section of pip.conf, as PIP_* variables.

    `pip download` ignores that section. A setting in the environment or in [download] takes
    precedence, so it is left out.
    """
    output = run_installer(sys.executable, "-m", "pip", "config", "list")
    settings = {(section, key): value for section, key, value in _SETTING_PATTERN.findall(output)}
    return {
        "PIP_" + key.upper().replace("-", "_"): ast.literal_eval(settings["install", key])
        for key in _INDEX_SETTINGS
        if ("install", key) in settings and not {(":env:", key), ("download", key)} & set(settings)
    }
