"""The values of `loop.carry`: flattened for a checkpoint, and restored from one."""

from __future__ import annotations

from typing import Any, Dict, List, Union

import numpy as np

from ..errors import UserError, log_info
from ..run_format.migrations.to_format_3 import name_carried_values
from ..tf1 import tf

FlatValues = Dict[str, List[Any]]  # the leaves of each nested value, by name
StoredValues = Union[FlatValues, List[Any]]  # a list if the checkpoint has no names


def flatten_values(values: dict[str, Any]) -> FlatValues:
    """Replace each nested structure in `values` with the list of its numbers and arrays."""
    return {name: tf.nest.flatten(value) for name, value in values.items()}


def restore_values(initial_values: dict[str, Any], stored: StoredValues) -> dict[str, Any]:
    """Return `stored` in the structures of `initial_values`. A new name keeps its initial value."""
    flat_initial = flatten_values(initial_values)
    if isinstance(stored, list):
        shapes = {name: list(map(np.shape, leaves)) for name, leaves in flat_initial.items()}
        named = name_carried_values(stored, list(map(np.shape, stored)), shapes)
        if named is None:
            raise _create_mismatch_error(f"unnamed values do not match {', '.join(shapes)}")
        stored = named
    values = dict(initial_values)
    for name, initial_value in initial_values.items():
        if name not in stored:
            log_info(f"The checkpoint has no carried value {name}; using its initial value.")
        elif len(stored[name]) != len(flat_initial[name]):
            raise _create_mismatch_error(f"{name} has another structure")
        else:
            values[name] = tf.nest.pack_sequence_as(initial_value, stored[name])
    return values


def _create_mismatch_error(cause: str) -> UserError:
    return UserError(
        f"the checkpoint's {cause}. Undo the change to loop.carry, or start a new run.",
        code="carried_values_mismatch",
    )
