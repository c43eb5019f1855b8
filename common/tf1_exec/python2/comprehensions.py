"""Python 2's list comprehensions, which assign their variables in the enclosing scope.

    [f(x) for x in xs]   becomes   [f(x) for item in xs if assign(item)]

`assign` is a generated function that sets `x` as a global or a nonlocal, and returns True.
"""

from __future__ import annotations

import ast
from typing import Any

from .syntax import build_call, walk_scope

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _get_target_names(generators: list[ast.comprehension]) -> set[str]:
    nodes = [node for generator in generators for node in ast.walk(generator.target)]
    return {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


def _find_free_names(node: ast.AST) -> set[str]:
    """Return the names that `node` reads, except in a comprehension that binds them."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    names = set().union(*map(_find_free_names, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        names.add(node.target.id)
    if isinstance(node, _COMPREHENSIONS):
        names -= _get_target_names(node.generators)
        names |= _find_free_names(node.generators[0].iter)
    return names


def _build_assigner(
    name: str, generator: ast.comprehension, global_names: set[str]
) -> list[ast.stmt]:
    """Return the statements that define function `name`, which assigns to `generator.target`."""
    target_names = sorted(_get_target_names([generator]))
    local_names = [target for target in target_names if target not in global_names]
    # The dead assignment makes each name a local of the enclosing function.
    lines = [f"if False: {target} = None" for target in local_names]
    lines.append(f"def {name}(__item__):")
    lines += [
        f" {'nonlocal' if target in local_names else 'global'} {target}" for target in target_names
    ]
    lines += [" target = __item__", " return True"]
    statements: Any = ast.parse("\n".join(lines)).body
    statements[-1].body[-2].targets = [generator.target]
    for statement in statements:
        for node in ast.walk(statement):
            ast.copy_location(node, generator.iter)
    return statements


def _leak_in_scope(scope: ast.Module | ast.FunctionDef) -> None:
    nodes = list(walk_scope(scope.body))
    comprehensions = [node for node in nodes if isinstance(node, ast.ListComp)]
    if not comprehensions:
        return
    generators = [generator for node in comprehensions for generator in node.generators]
    global_names = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    if isinstance(scope, ast.Module):
        global_names = _get_target_names(generators)
    # Only a variable that is read elsewhere can show the difference.
    observed_names = _find_free_names(scope)
    if not isinstance(scope, ast.Module):
        observed_names |= global_names
    definitions: list[ast.stmt] = []
    for index, generator in enumerate(generators):
        if _get_target_names([generator]) & observed_names:
            name = f"__assign_{generator.iter.lineno}_{index}__"
            definitions += _build_assigner(name, generator, global_names)
            generator.target = ast.Name("__item__", ast.Store())
            generator.ifs.insert(0, build_call(name, ast.Name("__item__", ast.Load())))
    header_length = int(ast.get_docstring(scope) is not None)
    header_length += sum(getattr(node, "module", None) == "__future__" for node in scope.body)
    scope.body[header_length:header_length] = definitions


def leak_comprehension_variables(tree: ast.Module) -> None:
    """Rewrite the list comprehensions of the module `tree` and of its functions, in place."""
    scopes = [node for node in ast.walk(tree) if isinstance(node, (ast.Module, ast.FunctionDef))]
    for scope in scopes:
        _leak_in_scope(scope)
