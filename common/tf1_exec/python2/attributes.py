"""Looking up the methods of built-in types whose behaviour Python 3 changed."""

from __future__ import annotations

import re
from functools import partial
from types import MethodType, ModuleType
from typing import Any

from .comparisons import sort_list
from .files import PICKLE_OVERRIDES, is_python_3_stream, write_string, write_strings
from .modules import MODULE_OVERRIDES
from .regular_expressions import PATTERN_METHODS, call_pattern_method
from .string_methods import STRING_METHODS
from .strings import ByteString, UndecodedText

_STRING_TYPES = {str, UndecodedText, ByteString}
_WRITE_METHODS = {"write": write_string, "writelines": write_strings}
# `receiver.name` is rewritten as a call to `get_attribute` for these names.
ATTRIBUTE_NAMES = {*STRING_METHODS, *PATTERN_METHODS, *PICKLE_OVERRIDES, *_WRITE_METHODS, "sort"}


def _inherits_method(receiver: Any, base: type, name: str) -> bool:
    """Return whether `receiver` is a `base`, whose subclass has not overridden method `name`."""
    return isinstance(receiver, base) and getattr(type(receiver), name, None) is getattr(
        base, name, None
    )


def get_attribute(receiver: Any, name: str) -> Any:
    """Return `receiver.name` as in Python 2. `name` is one of ATTRIBUTE_NAMES."""
    if name in STRING_METHODS:
        if (
            type(receiver) in _STRING_TYPES
            or _inherits_method(receiver, str, name)
            or _inherits_method(receiver, bytes, name)
        ):
            return MethodType(STRING_METHODS[name], receiver)
        if receiver is str:  # as in map(str.strip, lines)
            return STRING_METHODS[name]
    if name in PATTERN_METHODS and isinstance(receiver, re.Pattern):
        return partial(call_pattern_method, name, receiver)
    if name in _WRITE_METHODS and is_python_3_stream(receiver):
        return partial(_WRITE_METHODS[name], receiver)
    if name == "sort" and _inherits_method(receiver, list, name):
        return partial(sort_list, receiver)
    # A module that `import_module` did not return: os.path, or six.moves.cPickle.
    if type(receiver) is ModuleType and name in MODULE_OVERRIDES.get(receiver, ()):
        return MODULE_OVERRIDES[receiver][name]
    return getattr(receiver, name)
