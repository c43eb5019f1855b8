"""The entry point of the interpreter that runs a program. See `build_command`.

Usage: bootstrap.py OPTIONS_JSON FILE.py|MODULE [ARGUMENT ...]
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    # The program may have a common.py of its own, so this package is loaded under another name.
    package = sys.modules["_birnn"] = ModuleType("_birnn")
    package.__path__ = [str(Path(__file__).parents[1])]
    options = import_module("_birnn.tf1_exec").ExecOptions(*json.loads(sys.argv[1]))
    sys.argv = sys.argv[2:]
    import_module("_birnn.tf1_exec.runner").run_program(options)
