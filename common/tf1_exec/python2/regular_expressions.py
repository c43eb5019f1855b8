"""Python 2's `re`: a pattern matches strings of either type, and is ASCII without re.UNICODE."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from .strings import UndecodedText, call_with_coercion, to_bytes, to_text

# For each method of a pattern: how many arguments precede `flags` in the module's function.
PATTERN_METHODS = dict(findall=1, finditer=1, match=1, search=1, split=2, sub=3, subn=3)
_OFFSET_METHODS = {"finditer", "match", "search"}
_INLINE_UNICODE_FLAG = re.compile(r"\(\?[a-z]*u")


def _compile(pattern: Any, flags: int = 0) -> re.Pattern[Any]:
    if isinstance(pattern, re.Pattern):
        return re.compile(pattern, flags)
    if isinstance(pattern, bytes):
        return re.compile(to_bytes(pattern), flags & ~re.UNICODE)
    is_unicode_aware = flags & re.UNICODE or _INLINE_UNICODE_FLAG.search(pattern)
    return re.compile(pattern, flags if is_unicode_aware else flags | re.ASCII)


def call_pattern_method(
    name: str, pattern: re.Pattern[Any], *arguments: Any, **keywords: Any
) -> Any:
    """Call a method of PATTERN_METHODS, with `pattern` recompiled for its subject's type."""
    arguments += tuple(keywords.pop(key) for key in ("repl", "string") if key in keywords)
    subject = arguments[1 if name.startswith("sub") else 0]

    def call_method(source: Any, *rest: Any) -> Any:
        if isinstance(source, bytes) and callable(rest[0]):
            rest = (lambda match: to_bytes(arguments[0](match)), *rest[1:])
        is_same_type = isinstance(source, bytes) == isinstance(pattern.pattern, bytes)
        compiled = pattern if is_same_type else _compile(source, pattern.flags)
        return getattr(compiled, name)(*rest, **keywords)

    # A match's offsets must index the subject, so a match in text is not made on its bytes.
    is_undecoded = isinstance(subject, UndecodedText) and name not in _OFFSET_METHODS
    if is_undecoded or isinstance(subject, bytes):
        return call_with_coercion(call_method, [pattern.pattern, *arguments])
    return call_method(to_text(pattern.pattern), *map(to_text, arguments))


def _call_function(
    name: str, pattern: Any, *arguments: Any, flags: int = 0, **keywords: Any
) -> Any:
    if len(arguments) > PATTERN_METHODS[name]:
        arguments, flags = arguments[:-1], arguments[-1]
    return call_pattern_method(name, _compile(pattern, flags), *arguments, **keywords)


RE_OVERRIDES = {
    "compile": _compile,
    **{name: partial(_call_function, name) for name in PATTERN_METHODS},
}
