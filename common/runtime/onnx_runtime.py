"""Importing onnxruntime, which an environment that the launcher did not build may fail to load."""

import sys
from types import ModuleType

from ..errors import UserError
from ..system import ROOT
from ..system.shells import quote_command

CLEAR_EXECUTABLE_STACK_SCRIPT = ROOT / "common" / "launcher" / "clear_executable_stack.py"


def import_onnxruntime() -> ModuleType:
    """Return the onnxruntime module, or raise UserError if glibc refuses its executable stack."""
    try:
        import onnxruntime
    except ImportError as error:
        if "cannot enable executable stack" not in str(error):
            raise
        command = quote_command(sys.executable, CLEAR_EXECUTABLE_STACK_SCRIPT)
        raise UserError(
            "onnxruntime requests an executable stack, which glibc 2.41 and later refuse.\n"
            f"Clear that flag once, then try again: {command}",
            code="executable_stack",
        ) from None
    return onnxruntime
