"""Operating-system services: atomic writes, processes, resource limits and shell quoting.

The launcher imports this package, so every module but `limits` uses only the standard library.
"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WINDOWS = sys.platform == "win32"
LAUNCHER = "python birnn" if WINDOWS else "./birnn"  # as it is typed in a checkout
