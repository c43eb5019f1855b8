"""Choosing the nodes that a captured graph keeps."""

from __future__ import annotations

from typing import Any

from ...graphs.index import GraphIndex
from ...graphs.op_allowlist import is_pure
from ...graphs.pure_graph import find_computable_nodes


def find_derived_nodes(index: GraphIndex, required: set[str]) -> set[str]:
    """Return `required`, and the pure nodes that need no further input or variable."""

    def is_kept(node: Any) -> bool:
        return node.name in required or (is_pure(node) and node.op != "Placeholder")

    return required | find_computable_nodes(index, is_kept)
