"""Warnings for code that still runs without an error, but no longer computes what it did."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache, wraps
from typing import Any, Callable

from ..errors import log_info


@lru_cache(maxsize=None)
def warn_once(path: str, line_number: int, problem: str, edit: str) -> None:
    """Log `problem` and its `edit`, the first time that they occur at this line of `path`."""
    log_info(f"birnn: warning: {path}, line {line_number}: {problem}\nbirnn: edit: {edit}")


def _get_identifier(node: ast.AST) -> str | None:
    """Return the name of a variable or an attribute, and None for any other `node`."""
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _is_named_call(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names


def _is_set_expression(node: ast.AST) -> bool:
    return _is_named_call(node, "set", "frozenset") or isinstance(node, ast.SetComp)


def warn_on_set_ordering(tree: ast.Module, path: str) -> None:
    """Warn wherever `tree`, the file `path`, depends on a set's iteration order.

    Many programs assign their token ids with list(set(text)).
    """
    assignments = [
        (_get_identifier(target), node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        for target in node.targets
    ]
    set_names = {name for name, value in assignments if _is_set_expression(value)}
    set_names -= {name for name, value in assignments if not _is_set_expression(value)} | {None}
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    methods = [call.func for call in calls if isinstance(call.func, ast.Attribute)]
    sorted_names = {_get_identifier(method.value) for method in methods if method.attr == "sort"}
    order_independent = [value for name, value in assignments if name and name in sorted_names]
    order_independent += [
        call.args[0] for call in calls if call.args and _is_named_call(call, "sorted", "len")
    ]

    for call in calls:
        is_conversion = call.args and _is_named_call(call, "list", "tuple", "enumerate")
        if not is_conversion or call in order_independent:
            continue
        if _is_set_expression(call.args[0]) or _get_identifier(call.args[0]) in set_names:
            warn_once(
                path,
                call.lineno,
                "this depends on a set's iteration order, which is the same in every run here, "
                "but differs from the order in the author's saved model.",
                "To train from scratch, write sorted(...). A saved model needs its saved list.",
            )


def _unwrap_cell(cell: Any) -> Any:
    """Return the cell inside any wrappers, such as DropoutWrapper."""
    inner_cell = getattr(cell, "cell", None) or getattr(cell, "_cell", None)
    return _unwrap_cell(inner_cell) if inner_cell else cell


def patch_multi_rnn_cell(multi_rnn_cell_class: Any) -> None:
    """Make the constructor of `multi_rnn_cell_class` warn when two layers are the same cell."""
    original_init = multi_rnn_cell_class.__init__

    @wraps(original_init)
    def init_and_check(self: Any, cells: Any, *arguments: Any, **keywords: Any) -> None:
        original_init(self, cells, *arguments, **keywords)
        if len({id(_unwrap_cell(cell)) for cell in cells}) < len(cells):
            caller = sys._getframe(1)
            warn_once(
                caller.f_code.co_filename,
                caller.f_lineno,
                "these layers are the same cell object, as in [cell] * n, so they share their "
                "weights. Up to TensorFlow 1.0 each layer had its own.",
                "Create a new cell for each layer: [make_cell() for _ in range(n)].",
            )

    multi_rnn_cell_class.__init__ = init_and_check


def wrap_bidirectional_rnn(bidirectional_rnn: Callable[..., Any]) -> Callable[..., Any]:
    """Return `bidirectional_rnn` with a warning for when both directions are the same cell."""

    @wraps(bidirectional_rnn)
    def check_and_call(cell_fw: Any, cell_bw: Any, *arguments: Any, **keywords: Any) -> Any:
        if _unwrap_cell(cell_fw) is _unwrap_cell(cell_bw):
            caller = sys._getframe(1)
            warn_once(
                caller.f_code.co_filename,
                caller.f_lineno,
                "both directions are the same cell object, so they share their weights. Up to "
                "TensorFlow 1.0 each had its own.",
                "Create a new cell for each direction.",
            )
        return bidirectional_rnn(cell_fw, cell_bw, *arguments, **keywords)

    return check_and_call
