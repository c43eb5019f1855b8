"""Translating Python 2's string literals, in lib2to3's concrete syntax tree."""

from __future__ import annotations

import ast
import codecs
import re
import token
from contextlib import suppress
from typing import Any

_LITERAL_PATTERN = re.compile(r"(?is)([ub]?r?)('''|\"\"\"|'|\")(.*)\2")


def _evaluate_literal(source: str, has_unicode_literals: bool) -> str | bytes:
    match = _LITERAL_PATTERN.fullmatch(source)
    if not match:
        raise ValueError(f"not a Python 2 literal: {source}")
    prefix, quote, body = match[1].lower(), match[2], match[3]
    if "u" in prefix or (has_unicode_literals and "b" not in prefix):
        if "r" in prefix:  # \u is an escape even here
            return body.encode("raw_unicode_escape").decode("raw_unicode_escape")
        return ast.literal_eval(quote + body + quote)
    content = body.encode("utf-8")
    return content if "r" in prefix else codecs.escape_decode(content)[0]


def _translate_group(sources: list[str], has_unicode_literals: bool, is_text: bool) -> str:
    """Return an expression for adjacent literals. If `is_text`, a `str` becomes plain text."""
    values = [_evaluate_literal(source, has_unicode_literals) for source in sources]
    if any(isinstance(value, str) for value in values):
        return ascii(
            "".join(value if isinstance(value, str) else value.decode() for value in values)
        )
    content = b"".join(value for value in values if isinstance(value, bytes))
    if any(source[0] in "bB" for source in sources):
        return f"__adopt_bytes__({content!r})"
    if is_text or content.isascii():
        with suppress(UnicodeDecodeError):
            return ascii(content.decode())
    return f"__decode_bytes__({content!r})"


def translate_literals(concrete_tree: Any, is_utf_8: bool) -> None:
    """Replace each string literal with an expression of the types in `strings`, on as many lines.

    `is_utf_8` is whether the file declares that encoding or none. Otherwise a literal is text.
    """
    has_unicode_literals = "unicode_literals" in concrete_tree.future_features
    for leaf in list(concrete_tree.leaves()):
        if leaf.type != token.STRING:
            continue
        callee = leaf.parent.prev_sibling
        if getattr(callee, "value", None) == "type" and str(leaf.parent) in ('(u"")', "(u'')"):
            callee.value = "unicode"  # for type(u""), which could not be told from type("")
            for child in leaf.parent.children:
                child.value = ""
            continue
        group = [leaf]
        if all(sibling.type == token.STRING for sibling in leaf.parent.children):
            group = leaf.parent.children
            if leaf is not group[0]:
                continue
        statement = leaf.parent.children
        is_docstring = statement[0] is leaf and statement[-1].type == token.NEWLINE
        sources = [literal.value for literal in group]
        try:
            expression = _translate_group(
                sources, has_unicode_literals, is_docstring or not is_utf_8
            )
        except (ValueError, SyntaxError):
            continue  # the parser reports it, with its line
        line_breaks = "".join(map(str, group))[len(leaf.prefix) :].count("\n") * "\n"
        leaf.value = f"({expression}{line_breaks})"
        for literal in group[1:]:
            literal.prefix = literal.value = ""
