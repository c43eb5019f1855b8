"""Building and traversing syntax trees."""

from __future__ import annotations

import ast
from typing import Iterable, Iterator

_NESTED_SCOPES = (
    ast.FunctionDef,
    ast.Lambda,
    ast.ClassDef,
    ast.SetComp,
    ast.DictComp,
    ast.GeneratorExp,
)


def build_call(function_name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function_name, ast.Load()), list(arguments), [])


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield `nodes` and their descendants, except those in a nested scope of Python 2."""
    for node in nodes:
        if not isinstance(node, _NESTED_SCOPES):
            yield node
            yield from walk_scope(ast.iter_child_nodes(node))


def get_future_imports(tree: ast.Module) -> set[str]:
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    return {alias.name for node in imports if node.module == "__future__" for alias in node.names}
