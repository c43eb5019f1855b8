"""Converting stacks of TensorFlow's LSTM cells to nn.LSTM, and nn.LSTM's equations in NumPy."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..sample_inputs import Arrays
from .cells import LstmCell
from .stacks import Stack

_DIRECTION_SUFFIXES = ("", "_reverse")


class LstmModule(NamedTuple):
    """One nn.LSTM: its name in the export, its constructor's arguments and its state_dict."""

    name: str
    arguments: dict[str, Any]
    state_dict: Arrays


def convert_stacks(stacks: list[Stack]) -> list[LstmModule]:
    """Return a module per stack. A single one is named lstm, and several lstm_1, lstm_2, ..."""
    return [
        LstmModule(
            name="lstm" if len(stacks) == 1 else f"lstm_{number}",
            arguments=_build_arguments(stack),
            state_dict=_build_state_dict(stack),
        )
        for number, stack in enumerate(stacks, start=1)
    ]


def _build_arguments(stack: Stack) -> dict[str, Any]:
    cell = stack[0][0]
    return {
        "input_size": cell.input_size,
        "hidden_size": cell.hidden_size,
        "num_layers": len(stack),
        "bidirectional": len(stack[0]) == 2,
        "proj_size": cell.output_size if cell.output_size < cell.hidden_size else 0,
    }


def _build_state_dict(stack: Stack) -> Arrays:
    state_dict = {}
    for depth, layer in enumerate(stack):
        for direction, cell in enumerate(layer):
            parameters = _convert_cell(cell)
            if depth and cell.input_size < len(layer) * cell.output_size:
                # A MultiRNNCell reads only its own direction. nn.LSTM reads both, so the weights
                # for the other direction are zero.
                halves = [np.zeros_like(parameters["weight_ih"])] * 2
                halves[direction] = parameters["weight_ih"]
                parameters["weight_ih"] = np.hstack(halves)
            for name, array in parameters.items():
                state_dict[_format_key(name, depth, direction)] = np.ascontiguousarray(array)
    return state_dict


def _convert_cell(cell: LstmCell) -> Arrays:
    """Reorder the gates from TensorFlow's i, j, f, o to PyTorch's i, f, g, o, where g is j."""
    kernel, bias, *projection = (
        array.astype(np.promote_types(array.dtype, np.float32)) for array in cell.variables.values()
    )
    i, j, f, o = np.split(kernel.T, 4)
    weight_ih, weight_hh = np.hsplit(np.concatenate([i, f, j, o]), [cell.input_size])
    i, j, f, o = np.split(bias, 4)
    return {
        "weight_ih": weight_ih,
        "weight_hh": weight_hh,
        "bias_ih": np.concatenate([i, f + cell.forget_bias, j, o]),
        "bias_hh": np.zeros_like(bias),
        **({"weight_hr": projection[0].T} if projection else {}),
    }


def _format_key(parameter: str, depth: int, direction: int) -> str:
    return f"{parameter}_l{depth}{_DIRECTION_SUFFIXES[direction]}"


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2  # this form cannot overflow


def run_lstm(
    state_dict: Arrays, x: np.ndarray, initial_state: Any = None
) -> tuple[np.ndarray, list[Any]]:
    """Compute what nn.LSTM(batch_first=True) does.

    Args:
        state_dict: The parameters, by nn.LSTM's names.
        x: The inputs, [batch, time, input_size].
        initial_state: A (c, h) pair for each cell, by layer and then by direction: c is [batch,
            hidden_size] and h is [batch, output_size]. None means zeros.

    Returns:
        The top layer's hidden states, [batch, time, directions * output_size], and the final
        state, in the form of `initial_state`.
    """
    direction_count = 2 if "bias_ih_l0_reverse" in state_dict else 1
    layer_count = sum(key.startswith("bias_ih") for key in state_dict) // direction_count
    final_state: list[Any] = []
    for depth in range(layer_count):
        outputs = []
        for direction in range(direction_count):
            w_ih, w_hh, b_ih, b_hh = (
                state_dict[_format_key(name, depth, direction)]
                for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            )
            w_hr = state_dict.get(_format_key("weight_hr", depth, direction))
            if initial_state is None:
                c, h = np.zeros(len(b_ih) // 4), np.zeros(w_hh.shape[1])
            else:
                c, h = initial_state[depth * direction_count + direction]
            stride = -1 if direction else 1
            hidden_states = []
            for x_t in x.swapaxes(0, 1)[::stride]:
                i, f, g, o = np.hsplit(x_t @ w_ih.T + b_ih + h @ w_hh.T + b_hh, 4)
                c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
                h = _sigmoid(o) * np.tanh(c)
                if w_hr is not None:
                    h = h @ w_hr.T
                hidden_states.append(h)
            outputs.append(np.stack(hidden_states[::stride], axis=1))
            final_state.append((c, h))
        x = np.concatenate(outputs, axis=2)
    return x, final_state
