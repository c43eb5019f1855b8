"""Rewriting a translated module so that it calls the hooks of Python2Builtins."""

from __future__ import annotations

import ast
from typing import Any

from .attributes import ATTRIBUTE_NAMES
from .comprehensions import leak_comprehension_variables
from .division import apply_classic_division
from .syntax import build_call, get_future_imports, walk_scope

_ORDERING_OPERATORS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_ARRAY_PACKAGES = ("numpy", "tensorflow")
# These take an argument's list by reference, so it must not be copied.
_MUTATING_FUNCTIONS = ("shuffle",)


def _wrap(hook_name: str, node: ast.expr, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(build_call(hook_name, node, *arguments), node)


def _find_array_names(tree: ast.Module) -> set[str]:
    """Return the names that `tree` imports from _ARRAY_PACKAGES, such as np and tf."""
    return {
        (alias.asname or alias.name).partition(".")[0]
        for node in ast.walk(tree)
        if isinstance(node, (ast.Import, ast.ImportFrom))
        for alias in node.names
        if (getattr(node, "module", None) or alias.name).partition(".")[0] in _ARRAY_PACKAGES
    }


def _get_root_name(node: ast.expr) -> str | None:
    """Return "a" for the expression a.b.c, and None if it does not start with a name."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return getattr(node, "id", None)


def _resolve_unicode(node: ast.expr) -> ast.expr:
    if isinstance(node, (ast.Tuple, ast.List)):
        node.elts = list(map(_resolve_unicode, node.elts))
    return _wrap("__unicode_type__", node) if getattr(node, "id", None) == "unicode" else node


def _is_ascii_constant(node: ast.expr) -> bool:
    try:
        return ascii(ast.literal_eval(node)) == repr(ast.literal_eval(node))
    except (ValueError, TypeError):
        return False


def _measure_in_bytes(node: ast.expr) -> None:
    """Make len(s), or s[0] with constant indices, count bytes as in Python 2.

    This is for a comparison with a constant, where no count reaches the rest of the program.
    """
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "len" and node.args:
        node.args[0] = _wrap("__restore_bytes__", node.args[0])
    elif isinstance(node, ast.Subscript) and ast.Name not in map(type, ast.walk(node.slice)):
        node.value = _wrap("__restore_bytes__", node.value)


def _is_type_check(node: ast.Compare) -> bool:
    """Detect type(x) == T, type(x) is not T, type(x) in (T, U) and the like."""
    call = node.left
    is_type_call = isinstance(call, ast.Call) and getattr(call.func, "id", None) == "type"
    is_single = len(node.ops) == 1 and not isinstance(node.ops[0], _ORDERING_OPERATORS)
    return is_type_call and is_single and len(getattr(call, "args", ())) == 1


class _HookTransformer(ast.NodeTransformer):
    def __init__(self, array_names: set[str]) -> None:
        self._array_names = array_names

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_array_call = _get_root_name(node.func) in self._array_names
        is_mutating = (
            getattr(node.func, "attr", getattr(node.func, "id", None)) in _MUTATING_FUNCTIONS
        )
        self.generic_visit(node)
        node.func = _resolve_unicode(node.func)
        if getattr(node.func, "id", None) == "isinstance":
            node.args[1:] = map(_resolve_unicode, node.args[1:])
        if is_array_call and not is_mutating:
            node.args = [
                argument
                if isinstance(argument, ast.Starred)
                else _wrap("__release_bytes__", argument)
                for argument in node.args
            ]
            for keyword in node.keywords:
                keyword.value = _wrap("__release_bytes__", keyword.value)
        return _wrap("__adopt_bytes__", node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        return _wrap("__adopt_item__", node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr not in ATTRIBUTE_NAMES or not isinstance(node.ctx, ast.Load):
            return node
        return ast.copy_location(
            build_call("__get_attribute__", node.value, ast.Constant(node.attr)), node
        )

    def visit_For(self, node: Any) -> ast.AST:
        self.generic_visit(node)
        node.iter = _wrap("__adopt_each__", node.iter)
        return node

    visit_comprehension = visit_For

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if _is_type_check(node):
            return self._translate_type_check(node)
        if all(map(_is_ascii_constant, node.comparators)):
            _measure_in_bytes(node.left)
        self.generic_visit(node)
        if all(isinstance(operator, _ORDERING_OPERATORS) for operator in node.ops):
            node.left = _wrap("__orderable__", node.left)
            node.comparators = [_wrap("__orderable__", operand) for operand in node.comparators]
        elif isinstance(node.ops[-1], (ast.In, ast.NotIn)):
            node.comparators[-1] = _wrap("__container__", node.comparators[-1])
        return node

    def _translate_type_check(self, node: Any) -> ast.AST:
        operator, types = node.ops[0], _resolve_unicode(self.visit(node.comparators[0]))
        if not isinstance(operator, (ast.In, ast.NotIn)):
            types = ast.Tuple([types], ast.Load())
        check = _wrap("__has_type__", self.visit(node.left.args[0]), types)
        is_negated = isinstance(operator, (ast.NotEq, ast.IsNot, ast.NotIn))
        return ast.copy_location(ast.UnaryOp(ast.Not(), check), node) if is_negated else check

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        is_constant = _is_ascii_constant(node.value)
        self.generic_visit(node)
        if isinstance(node.op, ast.Add) and isinstance(node.target, ast.Name) and not is_constant:
            target = ast.copy_location(ast.Name(node.target.id, ast.Load()), node)
            node.value = _wrap("__prepare_addend__", target, node.value)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        calls_next = any(getattr(child, "id", None) == "next" for child in ast.walk(node))
        self.generic_visit(node)
        return _wrap("__stop_on_exhaustion__", node) if calls_next else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """End a generator when its body raises StopIteration."""
        self.generic_visit(node)
        if any(isinstance(child, ast.Yield) for child in walk_scope(node.body)):
            start = int(ast.get_docstring(node) is not None)
            handler = ast.ExceptHandler(ast.Name("StopIteration", ast.Load()), None, [ast.Pass()])
            node.body[start:] = [ast.Try(node.body[start:], [handler], [], [])]
        return node


def apply_python_2_semantics(tree: ast.Module) -> None:
    """Rewrite `tree`, a result of `translate_python_2`, in place."""
    _HookTransformer(_find_array_names(tree)).visit(tree)
    ast.fix_missing_locations(tree)
    leak_comprehension_variables(tree)
    if "division" not in get_future_imports(tree):
        apply_classic_division(tree)
    ast.fix_missing_locations(tree)
