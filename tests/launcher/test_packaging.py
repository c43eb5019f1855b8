"""The packages that `pip install .` includes."""

from common.system import ROOT

import tomli


def test_pyproject_lists_every_package():
    pyproject = tomli.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    directories = {path.parent.relative_to(ROOT) for path in ROOT.glob("common/**/__init__.py")}
    expected = {".".join(["birnn", *directory.parts]) for directory in directories}
    assert set(pyproject["tool"]["setuptools"]["packages"]) == {
        *expected,
        "birnn",
        "birnn.tutorials",
    }
