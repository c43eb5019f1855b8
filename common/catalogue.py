"""The tutorials' scripts, looked up by number or by name."""

from __future__ import annotations

from pathlib import Path

from .errors import UserError
from .system import ROOT

# Not a glob: a user's copy in tutorials/ must not shadow the original with the same number.
_NAMES = """00_bptt_by_hand 01_birnn_mnist 02_truncated_bptt 03_multi_rnn_cell 04_dynamic_rnn
    05_identity 06_conv_transpose 07_ridge_regression 08_logistic_regression 09_seq2seq
    10_birnn_tuned 11_ptb_tuned 12_forecast 13_birnn_text 14_attention""".split()
TUTORIALS = {name[:2]: ROOT / "tutorials" / f"{name}.py" for name in _NAMES}
MINIMAL_SCRIPTS = {
    f"minimal/{name}": ROOT / "tutorials" / "minimal" / f"{name}.py"
    for name in ("language_model", "seq2seq", "forecast", "bilstm_crf")
}


def get_tutorial_number(name: str) -> str:
    """Return the two-digit number for `name`: "01" for 1, 01 or 01_birnn_mnist[.py]."""
    for number, script in TUTORIALS.items():
        if name.zfill(2) == number or Path(name).name in (script.stem, script.name):
            return number
    raise UserError(
        f"there is no tutorial {name}. birnn list shows the tutorials.", code="unknown_tutorial"
    )


def resolve_script(name: str) -> Path:
    """Return the file `name` if it ends in .py, and otherwise the built-in script `name`."""
    if name in MINIMAL_SCRIPTS:
        return MINIMAL_SCRIPTS[name]
    if not name.lower().endswith(".py"):
        return TUTORIALS[get_tutorial_number(name)]
    if not Path(name).is_file():
        raise UserError(
            f"{name} does not exist. To run a built-in tutorial, pass its number.",
            code="path_not_found",
            path=name,
        )
    return Path(name).resolve()


def read_title(script: Path) -> str:
    """Return the first line of the docstring of `script`."""
    return script.read_text(encoding="utf-8").splitlines()[0].strip('"')
