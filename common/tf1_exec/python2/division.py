"""Python 2's classic division, which no lib2to3 fixer preserves.

An AST transform replaces each `/` with a call to one of DIVISION_BUILTINS.
"""

from __future__ import annotations

import ast
import copy
import functools
import numbers
import operator
from typing import Any

import numpy as np

from .syntax import build_call


def _is_integer(value: Any) -> bool:
    """Only int and NumPy's types count: pandas used true division in Python 2 too."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "iub"
    return isinstance(value, int)


def _divide(left: Any, right: Any, inplace: bool = False) -> Any:
    if isinstance(left, np.ndarray) and isinstance(right, (list, tuple)):
        right = np.asarray(right)
    if _is_integer(left) and _is_integer(right):
        return operator.ifloordiv(left, right) if inplace else left // right
    # Tensors and the program's own classes define Python 2's special methods.
    for method_name, operand, other in (("__div__", left, right), ("__rdiv__", right, left)):
        if hasattr(type(operand), method_name) and not isinstance(operand, numbers.Number):
            result = getattr(operand, method_name)(other)
            if result is not NotImplemented:
                return result
    return operator.itruediv(left, right) if inplace else left / right


def _divide_item(container: Any, key: Any, right: Any) -> None:
    container[key] = _divide(container[key], right, inplace=True)


class _SubscriptKey:
    """Turns subscript syntax into a value: _SubscriptKey()[1:3] is slice(1, 3)."""

    def __getitem__(self, key: Any) -> Any:
        return key


DIVISION_BUILTINS = {
    "__divide__": _divide,
    "__divide_inplace__": functools.partial(_divide, inplace=True),
    "__divide_item__": _divide_item,
    "__key__": _SubscriptKey(),
}


class _DivisionTransformer(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        return ast.copy_location(build_call("__divide__", node.left, node.right), node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        target = node.target
        if isinstance(target, ast.Subscript):  # its key must be evaluated only once
            key = ast.Subscript(ast.Name("__key__", ast.Load()), target.slice, ast.Load())
            call = build_call("__divide_item__", target.value, key, node.value)
            return ast.copy_location(ast.Expr(call), node)
        dividend = copy.copy(target)
        dividend.ctx = ast.Load()
        call = build_call("__divide_inplace__", dividend, node.value)
        return ast.copy_location(ast.Assign([target], call), node)


def apply_classic_division(tree: ast.Module) -> None:
    """Rewrite every `/` and `/=` in `tree`, in place, as a call to one of DIVISION_BUILTINS."""
    _DivisionTransformer().visit(tree)
