"""Decoding and parsing a program's source, and translating it from Python 2.

Translation happens in memory, and preserves line numbers.
"""

from __future__ import annotations

import ast
import codecs
import io
import tokenize
import warnings
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

from ..errors import UserError
from .python2.literals import translate_literals
from .python2.syntax import get_future_imports

# The lib2to3 fixers that preserve semantics. Those that rename builtins are left out, because they
# would also rename a variable called `long` or `input`. python2/builtins.py supplies those names.
_FIXERS = """dict except exec exitfunc funcattrs getcwdu has_key imports imports2
    metaclass methodattrs ne next nonzero numliterals paren print raise renames
    repr throw tuple_params urllib xreadlines""".split()
_PYTHON_3_NODES = (ast.JoinedStr, ast.AnnAssign, ast.Nonlocal, ast.YieldFrom, ast.AsyncFunctionDef)
_CHANGED_BUILTINS = {"range", "map", "zip", "filter", "round", "input"}


class Dialect(Enum):
    """The Python versions in which a file's syntax is valid."""

    PYTHON_2 = auto()
    PYTHON_3 = auto()
    EITHER = auto()


class ParsedSource(NamedTuple):
    tree: ast.Module
    dialect: Dialect


def _list_candidate_encodings(content: bytes) -> list[str]:
    if content.startswith(codecs.BOM_UTF8):
        return ["utf-8-sig"]
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # Notepad's "Unicode"
        return ["utf-16"]
    # Editors on Chinese Windows save GBK, regardless of the coding declaration.
    fallbacks = ["utf-8", "gb18030"]
    try:
        ascii_stream = io.BytesIO(content.decode("ascii", "ignore").encode())
        return [tokenize.detect_encoding(ascii_stream.readline)[0], *fallbacks]
    except SyntaxError:
        return fallbacks


def read_source(path: str) -> str:
    """Decode the file `path` by its BOM or coding declaration, else as UTF-8, else as GBK."""
    with open(path, "rb") as file:
        content = file.read()
    for encoding in _list_candidate_encodings(content):
        with suppress(UnicodeError):
            text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
            if "\0" not in text:
                return text
    raise UserError(
        f"{path} is not UTF-8 or GBK text. If it is a program, save it as UTF-8.",
        code="not_text",
        path=path,
    )


def _parse_python_3(text: str, path: str) -> ast.Module:
    try:
        # Given a real file name, the parser would reread the file in the wrong encoding.
        return ast.parse(text, "")
    except SyntaxError as error:
        error.filename = path
        raise


def translate_python_2(text: str, path: str, is_in_package: bool = False) -> ast.Module:
    """Translate Python 2 source into a Python 3 AST, for `apply_python_2_semantics`.

    Args:
        text: The source code.
        path: The file name for a SyntaxError.
        is_in_package: Whether Python 2's implicit relative imports apply.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # lib2to3 is deprecated, and both runtimes have it
        from lib2to3.pgen2.parse import ParseError
        from lib2to3.pgen2.tokenize import TokenError
        from lib2to3.refactor import RefactoringTool

    fixers = [*_FIXERS, "import"] if is_in_package else _FIXERS
    tool = RefactoringTool([f"lib2to3.fixes.fix_{name}" for name in fixers])
    try:
        concrete_tree = tool.refactor_string(text + "\n", path)
        _expand_tabs(concrete_tree)
        declared_encoding = _list_candidate_encodings(text.encode())[0]
        translate_literals(concrete_tree, declared_encoding.startswith(("utf", "ascii")))
        tree = _parse_python_3(str(concrete_tree), path)
        _restore_line_numbers(tree, concrete_tree)
        return tree
    except ParseError as error:
        line, column = error.context[1]
        token = error.value or ""
        is_non_ascii = len(token) == 1 and not token.isascii()
        problem = f"invalid character {token!r}" if is_non_ascii else "invalid syntax"
    except TokenError as error:
        problem, (line, column) = error.args
    except IndentationError as error:
        error.filename = path
        raise
    lines = text.split("\n")
    source_line = lines[line - 1] if 0 < line <= len(lines) else ""
    syntax_error = SyntaxError(problem, (path, line, column + 1, source_line))
    syntax_error.msg = problem  # for a print statement, the constructor replaces the message
    raise syntax_error


def _expand_tabs(concrete_tree: Any) -> None:
    """Python 2 allowed mixed tabs and spaces, with a tab stop every 8 columns."""
    for leaf in concrete_tree.leaves():
        leaf.prefix = leaf.prefix.expandtabs(8)
        if not leaf.value.strip(" \t"):
            leaf.value = leaf.value.expandtabs(8)


def _restore_line_numbers(tree: ast.Module, concrete_tree: Any) -> None:
    """Undo the shift from lines that fixers insert. Unmodified leaves keep their `lineno`."""
    original: dict[int, int] = {}  # translated line number -> source line number
    line = 1
    for leaf in concrete_tree.leaves():
        line += leaf.prefix.count("\n")
        for offset in range(leaf.value.rstrip("\n").count("\n") + 1):
            if leaf.lineno and leaf.value.strip():
                original.setdefault(line + offset, leaf.lineno + offset)
        line += leaf.value.count("\n")
    previous = 1
    for line_number in range(1, line + 1):
        previous = original[line_number] = max(original.get(line_number, previous), previous)
    for node in ast.walk(tree):
        for name in ("lineno", "end_lineno"):
            if getattr(node, name, None):
                setattr(node, name, original[getattr(node, name)])
        if getattr(node, "end_col_offset", None) is not None:  # the columns are no longer valid
            vars(node).update(col_offset=0, end_col_offset=0)


def is_version_dependent(tree: ast.Module) -> bool:
    """Return whether `tree`, which is valid in both versions, may behave differently in each."""
    nodes = list(ast.walk(tree))
    has_division = any(isinstance(node, ast.Div) for node in nodes)
    if has_division and "division" not in get_future_imports(tree):
        return True
    return any(getattr(node, "id", None) in _CHANGED_BUILTINS for node in nodes)


def _has_python_3_syntax(tree: ast.Module) -> bool:
    has_print_function = "print_function" in get_future_imports(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "print":
            is_starred = any(isinstance(argument, ast.Starred) for argument in node.args)
            if (node.keywords or is_starred) and not has_print_function:
                return True
        if isinstance(node, _PYTHON_3_NODES) or getattr(node, "annotation", None):
            return True
    return False


def _has_print_chevron(tree: ast.AST) -> bool:
    """Detect `print >>file, x`, which Python 3 parses as a shift that fails at run time."""
    return any(
        isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.RShift)
        and getattr(node.left, "id", None) == "print"
        for node in ast.walk(tree)
    )


def parse_source(text: str, path: str) -> ParsedSource:
    """Parse `text`, the content of `path`, as Python 3 or else as Python 2.

    Raises:
        SyntaxError: It is valid in neither. The error is that of the parser that got further.
    """
    errors = []
    try:
        tree = _parse_python_3(text, path)
        if not _has_print_chevron(tree):
            dialect = Dialect.PYTHON_3 if _has_python_3_syntax(tree) else Dialect.EITHER
            return ParsedSource(tree, dialect)
    except SyntaxError as error:
        errors.append(error)
    try:
        return ParsedSource(translate_python_2(text, path), Dialect.PYTHON_2)
    except SyntaxError as error:
        errors.append(error)
    raise max(errors, key=_rank_syntax_error).with_traceback(None)


def _rank_syntax_error(error: SyntaxError) -> tuple[int, bool]:
    """Rank a later line higher, and on the same line an error that is not about `print`."""
    return error.lineno or 0, "print" not in error.msg
