"""Run birnn's commands in one process, on birnn's Python, so that TensorFlow is imported once.

Each line of stdin is a JSON list of arguments. Each line of stdout is the command's result.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

sys.path.append(str(Path(__file__).resolve().parents[2]))
sys.path.append(str(Path(__file__).resolve().parents[1]))  # for tests/helpers.py

from helpers import run_in_process


def main():
    for line in sys.stdin:
        arguments = json.loads(line)
        if arguments[0] == "run":
            del arguments[0]
        with patch("matplotlib.figure.Figure.savefig"):  # rendering takes longer than training
            result = run_in_process(*arguments, status=None)
        print(json.dumps([result.returncode, result.stdout, result.stderr]), flush=True)


if __name__ == "__main__":
    main()
