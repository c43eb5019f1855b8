"""Finding the LSTM cells among a model's weights, by the names of TensorFlow 0.12 to 1.15."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

import numpy as np

from ...errors import UserError
from ..lstm_steps import LstmStep, UnsupportedModelError, get_cell_scope
from ..sample_inputs import Arrays

# The variable names changed in TensorFlow 1.0 and in 1.2.
_BIAS_NAME_BY_KERNEL_NAME = {"kernel": "bias", "weights": "biases", "Matrix": "Bias", "W_0": "B"}
_LSTM_KERNEL = re.compile(
    r"(.*/)?(basic_|cudnn_compatible_)?lstm_((block_|fused_)?cell|block_wrapper)(_\d+)?"
    r"/(kernel|weights)|(.*/)?(BasicLSTMCell/Linear/Matrix|LSTMCell/W_0)"
)
_KERNEL = "(kernel|weights|Linear/Matrix)"
# (pattern of a variable's name, error code, reason). Group 1 of a pattern is the cell's scope.
_UNSUPPORTED_CELLS = [
    (
        rf"(.*)/([cC]andidate/{_KERNEL}|w_ru)",
        "unsupported_gru",
        "is a GRU, which applies its reset gate before the matrix product; nn.GRU does so after",
    ),
    (r"(.*)/(w_f|W_F)_diag", "unsupported_peepholes", "has peepholes, and nn.LSTM has none"),
    (
        rf"(.*(basic_rnn_cell|BasicRNNCell)(_\d+)?)/{_KERNEL}",
        "unsupported_plain_rnn",
        "is a plain RNN cell, not an LSTM",
    ),
    (
        r"(.*)/recurrent_kernel(/.*)?",
        "unsupported_cell",
        "is a Keras or NAS layer, whose equations differ from those of nn.LSTM",
    ),
    (
        rf"(.*(\w_lstm|sru|ugrnn|_gru|ind_rnn)_cell(_\d+)?)/({_KERNEL}|W(_0)?|gates/\w+)",
        "unsupported_cell",
        "is not the standard LSTM that nn.LSTM computes",
    ),
]


class LstmCell(NamedTuple):
    """The weights of one TensorFlow LSTM cell.

    Attributes:
        scope: Its variable scope.
        variables: By name and in this order: the kernel [input_size + output_size,
            4 * hidden_size], the bias [4 * hidden_size], and any projection [hidden_size,
            output_size].
        forget_bias: The constant that is added to the forget gate at run time.
        steps: Its calls in the graph. It is empty if no graph contains the cell.
    """

    scope: str
    variables: Arrays
    forget_bias: float
    steps: list[LstmStep]

    @property
    def kernel_name(self) -> str:
        return next(iter(self.variables))

    @property
    def hidden_size(self) -> int:
        _, bias, *_ = self.variables.values()
        return len(bias) // 4

    @property
    def output_size(self) -> int:
        _, _, *projection = self.variables.values()
        return int(projection[0].shape[1]) if projection else self.hidden_size

    @property
    def input_size(self) -> int:
        return len(self.variables[self.kernel_name]) - self.output_size


def reject_unsupported_cells(weights: Mapping[str, np.ndarray]) -> None:
    """Raise UnsupportedModelError if a name in `weights` belongs to another kind of cell."""
    for pattern, code, reason in _UNSUPPORTED_CELLS:
        for name in weights:
            match = re.fullmatch(pattern, name)
            if match and not _LSTM_KERNEL.fullmatch(name):
                raise UnsupportedModelError(f"{match[1]} {reason}", code=code)


def find_lstm_cells(
    weights: Mapping[str, np.ndarray], steps: list[LstmStep], forget_bias: float | None = None
) -> list[LstmCell]:
    """Return the cells of `steps` in graph order, then those that only `weights` names.

    `forget_bias` is the value of --forget-bias, which the latter need.
    """
    named_kernels = [name for name in sorted(weights) if _LSTM_KERNEL.fullmatch(name)]
    kernels = dict.fromkeys([*(step.kernel for step in steps), *named_kernels])
    if not kernels:
        raise UnsupportedModelError("it has no TensorFlow 1 LSTM cell", code="no_lstm")
    return [
        _build_cell(kernel, weights, [step for step in steps if step.kernel == kernel], forget_bias)
        for kernel in kernels
    ]


def _build_cell(
    kernel: str, weights: Mapping[str, np.ndarray], steps: list[LstmStep], forget_bias: float | None
) -> LstmCell:
    scope = get_cell_scope(kernel)
    if steps:
        bias, projection = steps[0].bias, str(steps[0].projection)
    else:
        kernel_scope, _, base_name = kernel.rpartition("/")
        bias = f"{kernel_scope}/{_BIAS_NAME_BY_KERNEL_NAME[base_name]}"
        projection = f"{scope}/W_P_0" if base_name == "W_0" else f"{scope}/projection/{base_name}"
    if bias not in weights or weights[kernel].shape[1:] != weights[bias].shape:
        raise UnsupportedModelError(
            f"{kernel} has no matching bias, so its cell is not one of TensorFlow's",
            code="unsupported_cell",
        )
    variables = {name: weights[name] for name in (kernel, bias, projection) if name in weights}
    cell = LstmCell(scope, variables, _resolve_forget_bias(scope, steps, forget_bias), steps)
    if len(weights[bias]) % 4 or cell.input_size < 1:
        raise UnsupportedModelError(
            f"{kernel} has shape {list(weights[kernel].shape)}, which no LSTM kernel has",
            code="unsupported_cell",
        )
    if projection in weights and cell.output_size >= cell.hidden_size:
        raise UnsupportedModelError(
            f"{scope} projects {cell.hidden_size} units to {cell.output_size}, and nn.LSTM "
            "requires proj_size < hidden_size",
            code="unsupported_projection",
        )
    return cell


def _resolve_forget_bias(scope: str, steps: list[LstmStep], override: float | None) -> float:
    """Return the graph's forget_bias, which `override` must not contradict, or else `override`."""
    stored_values = {step.forget_bias for step in steps}
    if not stored_values and "cudnn_compatible" in scope:
        stored_values = {0.0}  # CudnnLSTM saves its weights under this name, and adds no bias
    if len(stored_values) > 1:
        raise UnsupportedModelError(
            f"{scope} is called with more than one forget_bias", code="unsupported_forget_bias"
        )
    if stored_values:
        [stored] = stored_values
        if override is not None and not np.isclose(override, stored):
            raise UserError(
                f"{scope} has forget_bias {stored:g}, not {override:g}. Remove --forget-bias.",
                code="option_conflict",
                option="--forget-bias",
            )
        return stored
    if override is None or not np.isfinite(override):
        raise UserError(
            f"no saved graph contains the forget_bias of {scope}.\nAdd --forget-bias N, with the "
            "value in the program that built the cell. TensorFlow's default is 1.",
            code="missing_option",
            option="--forget-bias",
        )
    return override
