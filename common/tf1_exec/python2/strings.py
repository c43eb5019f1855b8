"""Python 2's `str`, which is bytes that also compare and combine with text.

Libraries run as Python 3, so each value has the type that they are most likely to accept:

    Python 2 value                             here
    unicode; an ASCII literal or line          str
    a UTF-8 literal or line                    UndecodedText, a subclass of str
    binary data, b"...", result of encode()    ByteString, a subclass of bytes
"""

from __future__ import annotations

import locale
import operator
import sys
from collections import Counter, OrderedDict, defaultdict
from itertools import islice
from types import FrameType
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from ..migration_warnings import warn_once

_SYSTEM_ENCODING = locale.getpreferredencoding(False)
# `adopt_bytes` runs after every call, so it examines only this many items of a container.
_PEEK_COUNT = 8
# Longer concatenations are plain text: only an exact str grows in place, in linear time.
_MAX_CONCATENATED_LENGTH = 4096
# These call the program's `len` for it, as in map(len, words) and max(words, key=len).
_CALLBACK_MODULES = (f"{__package__}.builtins", f"{__package__}.comparisons")
_BYTES_TYPES = {bytes, np.bytes_}
_ADOPTED_TYPES = {*_BYTES_TYPES, tuple, list, set, dict, Counter, OrderedDict, defaultdict}
_ADOPTED_ITEM_TYPES = _ADOPTED_TYPES - {list}


def to_text(value: Any) -> Any:
    """Decode bytes as UTF-8, else in the system's encoding. Return any other `value` as it is."""
    if not isinstance(value, bytes):
        return value
    try:
        return str(value, "utf-8")
    except UnicodeDecodeError:
        return str(value, _SYSTEM_ENCODING, "surrogateescape")


def to_bytes(value: Any) -> Any:
    """Convert a string of any type to exact `bytes`. Return any other `value` as it is."""
    if isinstance(value, str):
        return str.encode(value, "utf-8", "surrogateescape")
    return memoryview(value).tobytes() if isinstance(value, ByteString) else value


def decode_bytes(content: bytes) -> Any:
    """Return `content` as text if it is UTF-8 without a NUL, and otherwise as a ByteString."""
    if 0 in content:
        return ByteString(content)
    try:
        return content.decode() if content.isascii() else UndecodedText(content, "utf-8")
    except UnicodeDecodeError:
        return ByteString(content)


def map_strings(convert: Callable[[Any], Any], value: Any) -> Any:
    """Apply `convert` to each string in `value`, which may be nested lists, tuples and dicts."""
    if isinstance(value, (str, bytes)):
        return convert(value)
    if type(value) in (list, tuple):
        return type(value)([map_strings(convert, item) for item in value])
    if isinstance(value, dict):
        return {map_strings(convert, key): map_strings(convert, value[key]) for key in value}
    return value


def is_unicode(value: Any) -> bool:
    """Return whether `value` is certainly a `unicode`. ASCII text may be of either type."""
    return isinstance(value, str) and not isinstance(value, UndecodedText) and not value.isascii()


def _list_strings(value: Any) -> list[Any]:
    strings: list[Any] = []
    map_strings(strings.append, value)
    return strings


def call_with_coercion(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Call `function` with the strings in `arguments` converted to one type, as in Python 2."""
    operands = _list_strings(arguments)
    has_bytes = any(isinstance(operand, bytes) for operand in operands)
    if not has_bytes and UndecodedText not in map(type, operands):
        return function(*arguments)
    if any(map(is_unicode, operands)):
        return function(*map_strings(to_text, arguments))
    result = function(*map_strings(to_bytes, arguments))
    return map_strings(ByteString if has_bytes else decode_bytes, result)


def _concatenate(left: Any, right: Any) -> Any:
    if not (isinstance(left, (str, bytes)) and isinstance(right, (str, bytes))):
        return NotImplemented
    if isinstance(left, str) and isinstance(right, str) and len(left) > _MAX_CONCATENATED_LENGTH:
        return str.__add__(left, right)
    return call_with_coercion(lambda *parts: parts[0][:0].join(parts), (left, right))


def prepare_addend(target: Any, addend: Any) -> Any:
    """Return the right operand for `target += addend`."""
    is_text = type(addend) is UndecodedText and type(target) is str
    return str(addend) if is_text and len(target) > _MAX_CONCATENATED_LENGTH else addend


def _build_comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compare_strings(self: ByteString, other: Any) -> Any:
        if isinstance(other, str):
            return compare(to_text(self), other)
        return getattr(bytes, f"__{compare.__name__}__")(self, other)

    return compare_strings


class ByteString(bytes):
    """Bytes that equal their text, also as a key, and whose items are strings of length 1."""

    __slots__ = ()
    __eq__ = _build_comparison(operator.eq)
    __ne__ = _build_comparison(operator.ne)
    __lt__ = _build_comparison(operator.lt)
    __le__ = _build_comparison(operator.le)
    __gt__ = _build_comparison(operator.gt)
    __ge__ = _build_comparison(operator.ge)

    def __hash__(self) -> int:
        return hash(to_text(self))

    def __str__(self) -> str:
        return to_text(self)

    def __repr__(self) -> str:
        return super().__repr__()[1:]

    def __format__(self, format_spec: str) -> str:
        return format(to_text(self), format_spec)

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return _SINGLE_BYTES[item] if isinstance(item, int) else ByteString(item)

    def __iter__(self) -> Iterator[Any]:
        return map(_SINGLE_BYTES.__getitem__, super().__iter__())

    def __contains__(self, item: Any) -> bool:
        return super().__contains__(to_bytes(item))

    def __add__(self, other: Any) -> Any:
        return _concatenate(self, other)

    def __radd__(self, other: Any) -> Any:
        return _concatenate(other, self)

    def __mul__(self, count: Any) -> ByteString:
        return ByteString(super().__mul__(count))

    __rmul__ = __mul__

    def __mod__(self, values: Any) -> ByteString:
        return ByteString(to_bytes(to_text(self) % values))

    def __deepcopy__(self, memo: Any) -> ByteString:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a built-in type. As text, it still equals a ByteString when it is loaded."""
        value = decode_bytes(to_bytes(self))
        return (str, (str(value),)) if isinstance(value, str) else (bytes, (to_bytes(self),))


_SINGLE_BYTES = [ByteString([code]) for code in range(256)]


def _is_program_frame(frame: FrameType) -> bool:
    return "__adopt_bytes__" in frame.f_builtins


def _warn_on_byte_count(frame: FrameType) -> None:
    warn_once(
        frame.f_code.co_filename,
        frame.f_lineno,
        "this counts the characters of a non-ASCII str, and Python 2 counted its bytes.",
        'For characters, call .decode("utf-8") first. For bytes, call .encode("utf-8").',
    )


class UndecodedText(str):
    """Non-ASCII text that was bytes in Python 2. It warns where the program counts characters."""

    __slots__ = ("content",)
    content: ByteString  # set by `restore_bytes`

    def __len__(self) -> int:
        frame = sys._getframe(1)
        while frame.f_globals.get("__name__") in _CALLBACK_MODULES and frame.f_back:
            frame = frame.f_back
        if _is_program_frame(frame):
            _warn_on_byte_count(frame)
        return super().__len__()

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: Any) -> Any:
        item = str.__getitem__(self, key)
        if not _is_program_frame(sys._getframe(1)):
            return item
        if restore_bytes(self)[key] != item:
            _warn_on_byte_count(sys._getframe(1))
        return item if item.isascii() else UndecodedText(item)

    def __iter__(self) -> Iterator[str]:
        frame: FrameType | None = sys._getframe(1)
        while frame and not _is_program_frame(frame):  # as in Counter(text)
            frame = frame.f_back
        if frame:
            _warn_on_byte_count(frame)
        return super().__iter__()

    def __add__(self, other: Any) -> Any:
        return _concatenate(self, other)

    def __radd__(self, other: Any) -> Any:
        return _concatenate(other, self)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def restore_bytes(value: Any) -> Any:
    """Return an UndecodedText as a ByteString, and any other `value` as it is."""
    if type(value) is not UndecodedText:
        return value
    if not hasattr(value, "content"):  # cached, because a loop may slice a whole corpus
        value.content = ByteString(to_bytes(value))
    return value.content


def adopt_bytes(value: Any) -> Any:
    """Return `value`, a result that may come from a library, with its bytes as ByteStrings.

    A list, set or dict is changed in place, if one of its first items or keys is bytes.
    """
    if type(value) not in _ADOPTED_TYPES:
        return value
    value_type = type(value)
    if value_type in _BYTES_TYPES:
        return ByteString(value)
    for item in value if len(value) <= _PEEK_COUNT else islice(value, _PEEK_COUNT):
        if type(item) in _BYTES_TYPES:
            break
    else:
        return value
    if value_type is tuple:
        return tuple(map(adopt_bytes, value))
    if value_type is list:
        value[:] = map(adopt_bytes, value)
    elif value_type is set:
        items = list(map(adopt_bytes, value))
        value.clear()
        value.update(items)
    else:
        entries = list(value.items())
        value.clear()
        for key, item in entries:
            value[adopt_bytes(key)] = item
    return value


def adopt_item(value: Any) -> Any:
    """`adopt_bytes` for the result of a subscript. It skips lists, so that a[i][j] stays fast."""
    return adopt_bytes(value) if type(value) in _ADOPTED_ITEM_TYPES else value


def release_bytes(value: Any) -> Any:
    """Undo `adopt_bytes` in nested lists: NumPy 1.26 parses a subclass of bytes as an integer."""
    first = value
    while type(first) in (list, tuple) and first:
        first = first[0]
    if isinstance(first, (str, bytes)) and ByteString in map(type, _list_strings(value)):
        return map_strings(lambda item: item if isinstance(item, str) else to_bytes(item), value)
    return value
