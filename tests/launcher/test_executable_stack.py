"""The executable stack of onnxruntime 1.10, which glibc 2.41 refuses. readelf is the reference."""

import os
import re
import shutil
import sys

from common.launcher.clear_executable_stack import clear_executable_stack
from common.runtime.onnx_runtime import CLEAR_EXECUTABLE_STACK_SCRIPT, import_onnxruntime
from helpers import expect_error, run_process

import pytest

needs_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("cc") and shutil.which("readelf")),
    reason="needs cc and readelf",
)


def read_stack_flags(library):
    headers = run_process("readelf", "--program-headers", "--wide", library).stdout
    return re.search(r"GNU_STACK .* (RW[E ]) ", headers)[1].strip()


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An empty package named onnxruntime, which hides the installed one."""
    (tmp_path / "onnxruntime" / "capi").mkdir(parents=True)
    (tmp_path / "onnxruntime" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    return tmp_path / "onnxruntime"


@needs_compiler
def test_script_clears_only_stack_flag_and_preserves_hard_link(package):
    library, cached = package / "capi" / "state.so", package.parent / "cached"
    run_process("cc", "-shared", "-z", "execstack", "-x", "c", "-o", library, "-", input="int x;")
    os.link(library, cached)

    assert str(library) in run_process(sys.executable, CLEAR_EXECUTABLE_STACK_SCRIPT).stdout
    assert (read_stack_flags(cached), read_stack_flags(library)) == ("RWE", "RW")
    assert sum(old != new for old, new in zip(cached.read_bytes(), library.read_bytes())) == 1
    assert library.stat().st_mode == cached.stat().st_mode
    assert not clear_executable_stack(library)


def test_clear_executable_stack_ignores_other_formats(tmp_path):
    library = tmp_path / "macos.so"
    library.write_bytes(b"\xcf\xfa\xed\xfe")
    assert not clear_executable_stack(library)


def test_import_onnxruntime_names_script_when_glibc_refuses(package):
    message = "state.so: cannot enable executable stack as shared object requires: Invalid argument"
    (package / "__init__.py").write_text(f"raise ImportError({message!r})")
    with expect_error("executable_stack") as exception_info:
        import_onnxruntime()
    assert CLEAR_EXECUTABLE_STACK_SCRIPT.name in str(exception_info.value)
