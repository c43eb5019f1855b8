"""The attributes of standard modules that Python 3 removed or changed."""

from __future__ import annotations

import builtins
import csv
import hashlib
import itertools
import json
import math
import os
import pickle
import re
import string
import struct
from types import ModuleType, SimpleNamespace
from typing import Any, Callable, Iterable

from .files import PICKLE_OVERRIDES
from .regular_expressions import RE_OVERRIDES
from .string_methods import STRING_METHODS
from .strings import decode_bytes, map_strings, to_bytes, to_text

_STRING_FUNCTIONS = """capitalize center count expandtabs find index ljust lower lstrip replace
    rfind rindex rjust rsplit rstrip split strip swapcase translate upper zfill""".split()


def _with_text_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **keywords: function(*map_strings(to_text, arguments), **keywords)


def _with_bytes_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*map(to_bytes, arguments))


def _read_csv(lines: Any, *arguments: Any, **keywords: Any) -> Any:
    return csv.reader(map(to_text, lines), *arguments, **keywords)


def _read_csv_records(lines: Any, *arguments: Any, **keywords: Any) -> Any:
    return csv.DictReader(map(to_text, lines), *arguments, **keywords)


def _flatten(items: Iterable[Any]) -> list[Any]:
    nested = (_flatten(item) if type(item) in (list, tuple) else [item] for item in items)
    return list(itertools.chain.from_iterable(nested))


MODULE_OVERRIDES: dict[ModuleType, dict[str, Any]] = {
    csv: {"reader": _read_csv, "DictReader": _read_csv_records},
    hashlib: {
        name: _with_bytes_arguments(getattr(hashlib, name)) for name in ("md5", "sha1", "sha256")
    },
    itertools: {
        "ifilter": filter,
        "ifilterfalse": itertools.filterfalse,
        "imap": map,
        "izip": zip,
        "izip_longest": itertools.zip_longest,
    },
    json: {"dump": _with_text_arguments(json.dump), "dumps": _with_text_arguments(json.dumps)},
    # These returned floats, so a subsequent `/` was a true division.
    math: {"floor": lambda x: float(math.floor(x)), "ceil": lambda x: float(math.ceil(x))},
    os.path: {"join": _with_text_arguments(os.path.join)},
    pickle: PICKLE_OVERRIDES,
    re: RE_OVERRIDES,
    string: {
        **{name: STRING_METHODS[name] for name in _STRING_FUNCTIONS},
        "atof": float,
        "atoi": int,
        "join": lambda words, sep=" ": STRING_METHODS["join"](sep, words),
        "letters": string.ascii_letters,
        "lowercase": string.ascii_lowercase,
        "maketrans": lambda old, new: decode_bytes(bytes.maketrans(to_bytes(old), to_bytes(new))),
        "uppercase": string.ascii_uppercase,
    },
    struct: {name: _with_bytes_arguments(getattr(struct, name)) for name in ("pack", "unpack")},
}


def import_module(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Python 2's `__import__`. A module of MODULE_OVERRIDES is copied, so libraries keep theirs."""
    if name == "compiler.ast":  # programs import only this function from it
        return SimpleNamespace(flatten=_flatten)
    module = builtins.__import__(name, *arguments, **keywords)
    if not isinstance(module, ModuleType) or module not in MODULE_OVERRIDES:
        return module
    patched_module = ModuleType(module.__name__)
    vars(patched_module).update(vars(module), **MODULE_OVERRIDES[module])
    if hasattr(module, "__all__"):
        vars(patched_module)["__all__"] = [*module.__all__, *MODULE_OVERRIDES[module]]
    return patched_module
