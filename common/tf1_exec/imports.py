"""Import hooks: they translate the program's own modules, and set up TensorFlow on first import."""

from __future__ import annotations

import builtins
import linecache
import os
import site
import sys
import sysconfig
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any, Sequence

from ..errors import UserError, handle_errors
from ..runtime import COMPAT, get_installed_runtime
from . import mnist
from .migration_warnings import warn_on_set_ordering
from .source import Dialect, is_version_dependent, parse_source, read_source, translate_python_2

_ROOT_PACKAGE = __name__.partition(".")[0]  # "_birnn", under bootstrap.py
_TENSORFLOW_PACKAGES = ("tensorflow", "tensorflow_estimator", "keras")  # each imports TensorFlow


def _get_library_prefixes() -> tuple[str, ...]:
    """Return the library directories. Any other file is the program's: it may extend sys.path."""
    directories = [sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib")]
    directories.append(site.getusersitepackages())
    tensorflow_spec = PathFinder.find_spec("tensorflow")  # it may be on PYTHONPATH
    if tensorflow_spec and tensorflow_spec.origin:
        directories.append(os.path.dirname(os.path.dirname(tensorflow_spec.origin)))
    return tuple(os.path.normcase(os.path.join(directory, "")) for directory in directories)


class ProgramLoader(SourceFileLoader):
    """Loads one of the program's own modules. It writes no .pyc, which plain Python would reuse."""

    # Applies to the whole program: a module without a print statement may parse in both versions.
    is_python_2 = False
    # The files that have run as Python 3, and would behave differently as Python 2.
    version_dependent_paths: list[str] = []

    def get_source(self, fullname: str) -> str:
        with handle_errors():
            return read_source(self.path)

    def get_code(self, fullname: str) -> CodeType:
        text = self.get_source(fullname)
        # Tracebacks read their lines from linecache, which cannot decode undeclared GBK itself.
        lines = [line + "\n" for line in text.split("\n")]
        linecache.cache[self.path] = (len(text), None, lines, self.path)
        tree, dialect = parse_source(text, self.path)
        if dialect is Dialect.PYTHON_2 and not ProgramLoader.is_python_2:
            self._switch_to_python_2()
        warn_on_set_ordering(tree, self.path)
        self._is_translated = ProgramLoader.is_python_2 and dialect is not Dialect.PYTHON_3
        if self._is_translated:
            from .python2.transforms import apply_python_2_semantics  # it imports NumPy

            # Under -m, the module __main__ is in a package too.
            is_in_package = bool(getattr(sys.modules.get(fullname), "__package__", None))
            if is_in_package or dialect is Dialect.EITHER:  # otherwise it is translated already
                tree = translate_python_2(text, self.path, is_in_package)
            apply_python_2_semantics(tree)
        elif dialect is Dialect.EITHER and is_version_dependent(tree):
            ProgramLoader.version_dependent_paths.append(self.path)
        return compile(tree, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        code = self.get_code(module.__name__)
        if self._is_translated:
            from .python2.builtins import Python2Builtins

            vars(module)["__builtins__"] = Python2Builtins()
        exec(code, vars(module))

    def _switch_to_python_2(self) -> None:
        """Handle a Python 2 file that `has_python_2_file` missed, as with a dynamic import."""
        if ProgramLoader.version_dependent_paths:
            with handle_errors():
                raise UserError(
                    f"{self.path} is Python 2, but {ProgramLoader.version_dependent_paths[0]} has "
                    "already run as Python 3.\nRun it again with birnn exec --python2.",
                    code="mixed_python_versions",
                    path=self.path,
                    option="--python2",
                )
        ProgramLoader.is_python_2 = True


class _MnistModuleLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        mnist.patch_contrib_module(module)


class _Importer(Loader):
    """A meta path finder, and also the loader of the first import of _TENSORFLOW_PACKAGES."""

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._is_tensorflow_set_up = False
        self._library_prefixes = _get_library_prefixes()

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name.startswith(_ROOT_PACKAGE + "."):
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin and isinstance(spec.loader, SourceFileLoader)):
            return spec
        if not os.path.normcase(spec.origin).startswith(self._library_prefixes):
            spec.loader = ProgramLoader(name, spec.origin)
        elif name.endswith(mnist.CONTRIB_MODULE_SUFFIX):
            spec.loader = _MnistModuleLoader(name, spec.origin)
        elif name in _TENSORFLOW_PACKAGES and not self._is_tensorflow_set_up:
            spec.loader = self
        return spec

    def exec_module(self, placeholder: ModuleType) -> None:
        """Set up TensorFlow, then replace `placeholder` in sys.modules with the real module."""
        self._is_tensorflow_set_up = True
        del sys.modules[placeholder.__name__]
        from .tensorflow_setup import set_up_tensorflow

        set_up_tensorflow(self._seed)
        import_module(placeholder.__name__)


def _redirect_to_compat_v1() -> None:
    """Make `import tensorflow` return compat.v1 in the program, but not in Keras or TensorFlow."""
    original_import = builtins.__import__

    def import_with_redirect(name: str, globals: Any = None, *rest: Any, **keywords: Any) -> Any:
        module = original_import(name, globals, *rest, **keywords)
        is_program_module = isinstance((globals or {}).get("__loader__"), ProgramLoader)
        if is_program_module and module is sys.modules.get("tensorflow"):
            return module.compat.v1
        return module

    builtins.__import__ = import_with_redirect


def install_import_hooks(seed: int | None) -> None:
    """Install the hooks. Unless `seed` is None, it becomes the seed of every graph."""
    if get_installed_runtime() == COMPAT:
        _redirect_to_compat_v1()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Importer(seed))
