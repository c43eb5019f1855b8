"""Detecting, before a program runs, whether any of its files has Python 2 syntax."""

from __future__ import annotations

import ast
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from ..errors import UserError
from .source import Dialect, parse_source, read_source


def has_python_2_file(program_path: str, root_directory: Path | None = None) -> bool:
    """Return whether `program_path`, or a local file it imports transitively, is Python 2 only.

    Absolute imports start at `root_directory`, by default the directory of `program_path`.
    """
    main_file = Path(program_path).resolve()
    root_directory = root_directory or main_file.parent
    pending, visited = [main_file], set()
    while pending:
        path = pending.pop()
        if path in visited:
            continue
        visited.add(path)
        with suppress(SyntaxError, UserError):  # reported later, if the file is really imported
            tree, dialect = parse_source(read_source(str(path)), str(path))
            if dialect is Dialect.PYTHON_2:
                return True
            pending += _find_imported_files(tree, [root_directory, path.parent])
    return False


def _find_imported_files(tree: ast.Module, search_directories: list[Path]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            continue
        package = getattr(node, "module", None) or ""
        for alias in node.names:
            components = f"{package}.{alias.name}".strip(".").split(".")
            for directory in search_directories:
                for depth in range(1, len(components) + 1):
                    stem = directory.joinpath(*components[:depth])
                    yield from filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"])
