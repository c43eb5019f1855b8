"""Python 2's built-in functions, whose semantics no lib2to3 fixer preserves."""

from __future__ import annotations

import builtins
import functools
import importlib
import itertools
import math
import operator
import sys
from decimal import ROUND_HALF_UP, Context, Decimal
from types import FunctionType, ModuleType
from typing import Any, Callable, Iterable, Iterator

from ..source import read_source, translate_python_2
from .attributes import get_attribute
from .comparisons import add_comparison_methods, compare, find_extreme, get_sorted, make_orderable
from .division import DIVISION_BUILTINS
from .files import configure_stdout, open_file
from .modules import import_module
from .string_methods import STRING_METHODS, TextContainer, Unicode
from .strings import (
    ByteString,
    UndecodedText,
    adopt_bytes,
    adopt_item,
    decode_bytes,
    prepare_addend,
    release_bytes,
    restore_bytes,
    to_text,
)
from .transforms import apply_python_2_semantics

# A function named _x below implements Python 2's builtin x.


def _round(number: Any, ndigits: int = 0) -> float:
    """Return a float, rounding halves away from zero."""
    number = float(number)
    if not math.isfinite(number):
        return number
    context = Context(prec=400, rounding=ROUND_HALF_UP)
    return float(context.quantize(Decimal(number), Decimal(1).scaleb(-operator.index(ndigits))))


def _map(function: Callable[..., Any] | None, *sequences: Iterable[Any]) -> list[Any]:
    """Return a list. The shorter `sequences` are padded with None."""
    rows = itertools.zip_longest(*sequences)
    if function is None:
        return list(sequences[0]) if len(sequences) == 1 else list(rows)
    return [function(*row) for row in rows]


def _filter(function: Callable[[Any], Any] | None, items: Iterable[Any]) -> Any:
    selected = filter(function, items)
    if isinstance(items, (str, bytes)):
        return STRING_METHODS["join"](items[:0], selected)
    return tuple(selected) if isinstance(items, tuple) else list(selected)


def _chr(code: int) -> Any:
    return decode_bytes(bytes([code])) if 128 <= code < 256 else chr(code)


def _isinstance(value: Any, types: Any) -> bool:
    """Bytes are a `str` and a `basestring`, both of which are Python 3's `str`."""
    return isinstance(value, types) or (
        isinstance(value, bytes) and str in (types if isinstance(types, tuple) else [types])
    )


def _has_type(value: Any, types: Any) -> bool:
    """Return `type(value) in types`, where a string has its type of Python 2."""
    if type(value) in (str, bytes, ByteString, UndecodedText):
        return _isinstance(value, tuple(item for item in types if isinstance(item, type)))
    return type(value) in types


def _reload(module: ModuleType) -> ModuleType:
    """Programs reload sys only to call setdefaultencoding, and the default is already UTF-8."""
    if module is sys:
        vars(sys)["setdefaultencoding"] = lambda name: None
        return sys
    return importlib.reload(module)


def _build_class(*arguments: Any, **keywords: Any) -> Any:
    cls = builtins.__build_class__(*arguments, **keywords)
    if isinstance(cls, type):
        add_comparison_methods(cls)
        for name in ("__str__", "__repr__"):
            if isinstance(vars(cls).get(name), FunctionType):
                setattr(cls, name, _with_text_result(vars(cls)[name]))
    return cls


def _with_text_result(method: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(method)(lambda *arguments: to_text(method(*arguments)))


def _stop_on_exhaustion(generator: Iterator[Any]) -> Iterator[Any]:
    """Yield from a generator expression, which ends if it raises StopIteration."""
    try:
        yield from generator
    except RuntimeError as error:
        if not isinstance(error.__cause__, StopIteration):
            raise


def _input(prompt: str = "") -> Any:
    caller = sys._getframe(1)
    return eval(input(prompt), caller.f_globals, caller.f_locals)


def _execfile(path: str, *namespaces: Any) -> None:
    caller = sys._getframe(1)
    tree = translate_python_2(read_source(path), path)
    apply_python_2_semantics(tree)
    code = compile(tree, path, "exec", dont_inherit=True)
    exec(code, *(namespaces or (caller.f_globals, caller.f_locals)))


# The functions that `transforms` and `literals` insert calls to.
_HOOKS = {
    **DIVISION_BUILTINS,
    "__adopt_bytes__": adopt_bytes,
    "__adopt_each__": functools.partial(map, adopt_bytes),
    "__adopt_item__": adopt_item,
    "__container__": lambda value: TextContainer(value) if isinstance(value, str) else value,
    "__decode_bytes__": decode_bytes,
    "__get_attribute__": get_attribute,
    "__has_type__": _has_type,
    "__orderable__": make_orderable,
    "__prepare_addend__": prepare_addend,
    "__release_bytes__": release_bytes,
    "__restore_bytes__": restore_bytes,
    "__stop_on_exhaustion__": _stop_on_exhaustion,
    "__unicode_type__": lambda value: Unicode if value is str else value,
}
_BUILTIN_OVERRIDES = {
    "__build_class__": _build_class,
    "__import__": import_module,
    "StandardError": Exception,
    "apply": lambda function, arguments=(), keywords=None: function(*arguments, **keywords or {}),
    "basestring": str,
    "chr": _chr,
    "cmp": compare,
    "execfile": _execfile,
    "file": open_file,
    "filter": _filter,
    "input": _input,
    "intern": sys.intern,
    "isinstance": _isinstance,
    "long": int,
    "map": _map,
    "max": functools.partial(find_extreme, max),
    "min": functools.partial(find_extreme, min),
    "open": open_file,
    "range": lambda *bounds: list(range(*bounds)),
    "raw_input": input,
    "reduce": functools.reduce,
    "reload": _reload,
    "round": _round,
    "sorted": get_sorted,
    "unichr": chr,
    "unicode": str,
    "xrange": range,
    "zip": lambda *sequences: list(zip(*sequences)),
}


class Python2Builtins(dict):
    """The `__builtins__` of one translated module. Libraries keep Python 3's builtins."""

    def __init__(self) -> None:
        super().__init__(vars(builtins), **_HOOKS, **_BUILTIN_OVERRIDES)
        configure_stdout()

    def __missing__(self, name: str) -> Any:
        return vars(builtins)[name]  # a builtin that was added after construction
