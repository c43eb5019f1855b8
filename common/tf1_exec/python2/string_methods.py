"""The methods of Python 2's `str` and `unicode`, for the types in `strings`."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, Callable, Iterable

from .strings import (
    ByteString,
    UndecodedText,
    call_with_coercion,
    decode_bytes,
    is_unicode,
    map_strings,
    to_bytes,
    to_text,
)

_GENERIC_METHODS = """capitalize center count endswith expandtabs isalnum isalpha isdigit islower
    isspace istitle isupper ljust lower lstrip partition replace rjust rpartition rsplit rstrip
    split splitlines startswith strip swapcase title upper zfill""".split()
_OFFSET_METHODS = ("find", "index", "rfind", "rindex")


def _encode(string: Any, encoding: str = "utf-8", errors: str = "strict") -> ByteString:
    errors = "surrogateescape" if errors == "strict" else errors
    return ByteString(str.encode(to_text(string), encoding, errors))


def _decode(string: Any, encoding: str = "utf-8", errors: str = "strict") -> str:
    # Python 3 has already decoded some byte strings: sys.argv, file names, a GBK source file.
    if is_unicode(string) and not re.search("(?i)utf|escape", encoding):
        with suppress(UnicodeEncodeError):
            return str(string.encode(encoding), encoding)
    return str(to_bytes(string), encoding, errors)


def _format(*arguments: Any, **keywords: Any) -> Any:
    template, *values = arguments  # any name may be a keyword
    text = to_text(template).format(*values, **keywords)
    return ByteString(to_bytes(text)) if isinstance(template, bytes) else text


def _translate(string: Any, table: Any, deleted: Any = b"") -> Any:
    if table is not None and not isinstance(table, (str, bytes)):  # unicode.translate's mapping
        return to_text(string).translate(table)
    result = ByteString(to_bytes(string).translate(to_bytes(table), to_bytes(deleted)))
    return result if isinstance(string, bytes) else decode_bytes(to_bytes(result))


def _join(separator: Any, strings: Iterable[Any]) -> Any:
    strings = list(strings)
    if type(separator) is str and set(map(type, strings)) == {str}:
        return separator.join(strings)
    return call_with_coercion(lambda string, items: string.join(items), [separator, strings])


def _build_offset_method(name: str) -> Callable[..., int]:
    """An offset must index the receiver, so the argument is converted to the receiver's type."""

    def find_offset(string: Any, substring: Any, *bounds: Any) -> int:
        convert = to_text if isinstance(string, str) else to_bytes
        return getattr(string, name)(convert(substring), *bounds)

    return find_offset


def _build_generic_method(name: str) -> Callable[..., Any]:
    text_method, bytes_method = getattr(str, name), getattr(bytes, name)

    def call_method(string: Any, *arguments: Any, **keywords: Any) -> Any:
        # Programs call these for every token of a corpus, so text takes the first two branches.
        for argument in arguments:
            if type(argument) is not int and not (type(argument) is str and argument.isascii()):
                break
        else:
            if type(string) is str:
                return text_method(string, *arguments, **keywords)
            if type(string) is UndecodedText and not keywords:
                result = bytes_method(string.encode(), *map(to_bytes, arguments))
                if type(result) is list:
                    return list(map(decode_bytes, result))
                return map_strings(decode_bytes, result)
        return call_with_coercion(
            lambda receiver, *rest: getattr(receiver, name)(*rest, **keywords), [string, *arguments]
        )

    return call_method


# Each takes the receiver as its first argument.
STRING_METHODS: dict[str, Callable[..., Any]] = {
    **{name: _build_generic_method(name) for name in _GENERIC_METHODS},
    **{name: _build_offset_method(name) for name in _OFFSET_METHODS},
    "decode": _decode,
    "encode": _encode,
    "format": _format,
    "join": _join,
    "translate": _translate,
}


class _UnicodeType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, str) and not isinstance(value, UndecodedText)

    def __call__(cls, value: Any = "", *arguments: Any, **keywords: Any) -> str:
        if arguments or keywords:
            return _decode(value, *arguments, **keywords)
        if hasattr(type(value), "__unicode__"):
            value = value.__unicode__()
        return str(value)


class Unicode(metaclass=_UnicodeType):
    """The name `unicode` in a call or in a type check. Anywhere else, it is `str` itself."""


class TextContainer:
    """The right operand of `in`, if it is text. The left operand may then be bytes."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __contains__(self, item: Any) -> bool:
        if isinstance(item, bytes) and not is_unicode(self._text) and not item.isascii():
            return item in to_bytes(self._text)
        return to_text(item) in self._text
