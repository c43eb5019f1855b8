"""Quoting commands for the user's shell, and expanding wildcards where the shell does not."""

import glob
import re
import shlex
import sys
from typing import List, Sequence

from . import ROOT, WINDOWS

_NEEDS_NO_QUOTES = re.compile(r"[\w\\/:.~=+-]+")
# cmd and PowerShell parse these characters identically between double quotes.
_SAFE_IN_DOUBLE_QUOTES = re.compile(r"[\w\\/:.~=+ ()\[\]'#,;@{}（）【】，、·-]+")


def _quote_cmd_argument(argument: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(argument):
        return argument
    # Trailing backslashes would escape the closing quote, so they are doubled.
    return '"' + re.sub(r"(\\+)$", r"\1\1", argument) + '"'


def _quote_powershell_argument(argument: str) -> str:
    # PowerShell treats curly single quotes as delimiters too.
    return "'" + re.sub("(['‘’])", r"\1\1", argument) + "'"


def quote_windows_command(command: Sequence[str]) -> str:
    """Return `command` as one line for both cmd and PowerShell, or else as a line for each."""
    cmd_line = " ".join(map(_quote_cmd_argument, command))
    if not all(map(_SAFE_IN_DOUBLE_QUOTES.fullmatch, command)):
        powershell_line = " ".join(map(_quote_powershell_argument, command))
        return f"in cmd:         {cmd_line}\n  in PowerShell:  & {powershell_line}"
    if _NEEDS_NO_QUOTES.fullmatch(command[0]):
        return cmd_line
    # PowerShell runs a quoted program only after &, which cmd rejects. Both can start cmd.
    return f"cmd /c call {cmd_line}"


def quote_command(*command: object) -> str:
    """Return `command`, a program and its arguments, quoted for this platform's shell."""
    arguments = [str(argument) for argument in command]
    return quote_windows_command(arguments) if WINDOWS else " ".join(map(shlex.quote, arguments))


def format_birnn_command(*arguments: object) -> str:
    """Return a shell command that runs birnn with `arguments` from any working directory."""
    return quote_command(sys.executable, ROOT / "birnn", *arguments)


def expand_wildcards(arguments: Sequence[str]) -> List[str]:
    """Expand * and ? in `arguments`, as sh does and cmd and PowerShell do not.

    A pattern without a match is kept unchanged.
    """
    expanded: List[str] = []
    for argument in arguments:
        matches = []
        if "*" in argument or "?" in argument:
            matches = glob.glob(argument.replace("[", "[[]"))  # on Windows, [ is a literal
        expanded += sorted(matches) or [argument]
    return expanded
