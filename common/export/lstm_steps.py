"""Matching LSTM steps in a graph. A checkpoint stores neither forget_bias nor the activation."""

from __future__ import annotations

from typing import Any, Container, NamedTuple

from ..graphs.index import ADD_OPS, GraphIndex

# The ops that compute a whole step or sequence, and the index of the kernel among their inputs.
FUSED_LSTM_OPS = {"LSTMBlockCell": 3, "BlockLSTM": 4}
_CLIP_OPS = ("Minimum", "ClipByValue")


class UnsupportedModelError(Exception):
    """PyTorch's built-in layers cannot represent a model.

    Args:
        reason: A clause that completes "cannot export to PyTorch: ".
        code: The code of the UserError that reports it.
    """

    def __init__(self, reason: str, *, code: str) -> None:
        super().__init__(reason)
        self.code = code


class LstmStep(NamedTuple):
    """One call of an LSTM cell. Every field but `forget_bias` names a variable or a tensor.

    `x` is the input, `c` the cell state and `h` the hidden state.
    """

    kernel: str
    bias: str
    projection: str | None
    forget_bias: float
    x: str
    previous_c: str
    previous_h: str
    c: str
    h: str


def find_lstm_steps(index: GraphIndex, weights: Container[str]) -> list[LstmStep]:
    """Return the LSTM steps whose kernels are named in `weights`, in graph order.

    Raises:
        UnsupportedModelError: A step has LSTM gates, but not the equations of nn.LSTM.
    """
    steps = []
    for node in index.find_nodes("MatMul", *FUSED_LSTM_OPS):
        kernel = index.find_source(node.input[FUSED_LSTM_OPS.get(node.op, 1)], stop_at=weights)
        if kernel not in weights:
            continue
        match_step = _match_fused_step if node.op in FUSED_LSTM_OPS else _match_unfused_step
        step = match_step(index, node, kernel, weights)
        if step:
            steps.append(step)
    return steps


def get_cell_scope(kernel: str) -> str:
    """Return the scope of the cell of `kernel`. Before TensorFlow 1.0, it had a Linear subscope."""
    scope = kernel.rpartition("/")[0] or kernel
    return scope[: -len("/Linear")] if scope.endswith("/Linear") else scope


def _build_clipping_error(kernel: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{get_cell_scope(kernel)} clips its state, and nn.LSTM does not",
        code="unsupported_clipping",
    )


def _match_fused_step(
    index: GraphIndex, node: Any, kernel: str, weights: Container[str]
) -> LstmStep:
    def get_attribute(name: str, default: float) -> float:
        """A saved graph may omit an attribute that has its default value."""
        return float(node.attr[name].f) if name in node.attr else default

    if get_attribute("cell_clip", 3.0) > 0:
        raise _build_clipping_error(kernel)
    forget_bias = get_attribute("forget_bias", 1.0)
    kernel_index = FUSED_LSTM_OPS[node.op]
    x, previous_c, previous_h = node.input[kernel_index - 3 : kernel_index]
    bias = index.find_source(node.input[kernel_index + 4], stop_at=weights)
    c, h = f"{node.name}:1", f"{node.name}:6"
    return LstmStep(kernel, bias, None, forget_bias, x, previous_c, previous_h, c, h)


def _match_unfused_step(
    index: GraphIndex, matmul: Any, kernel: str, weights: Container[str]
) -> LstmStep | None:
    """Match the LSTM equations from `matmul` onwards. Return None if it does not feed 4 gates."""
    concat = index.get_producer(matmul.input[0])
    splits = [
        (split, bias_add)
        for bias_add in index.get_consumers(matmul.name, *ADD_OPS)
        for split in index.get_consumers(bias_add.name, "Split")
        if split.attr["num_split"].i == 4
    ]
    if concat.op not in ("ConcatV2", "Concat") or not splits:
        return None
    x, *_, previous_h = concat.input[:-1] if concat.op == "ConcatV2" else concat.input[1:]
    split, bias_add = splits[0]
    i, j, f, o = split.name, *(f"{split.name}:{output_index}" for output_index in (1, 2, 3))
    if not any(index.get_consumers(gate, "Sigmoid") for gate in (i, o)):
        return None
    scope = get_cell_scope(kernel)

    def match_op(ops: tuple[str, ...], first: str, second: str | None = None) -> str:
        """Return the name of the node of a type in `ops` that reads `first` and `second`."""
        for node in index.get_consumers(first, *ops):
            if second is None or second in node.input:
                return str(node.name)
        actual = [node.op for node in index.get_consumers(first) if node.op not in (*ops, "Shape")]
        if actual and actual[0] in _CLIP_OPS:
            raise _build_clipping_error(kernel)
        raise UnsupportedModelError(
            f"{scope} has {actual[0] if actual else 'another op'} where nn.LSTM has {ops[0]}",
            code="unsupported_cell_op",
        )

    sigmoid, tanh, multiply = ("Sigmoid",), ("Tanh",), ("Mul",)
    biased_f = match_op(ADD_OPS, f)
    forget_bias = index.get_constant_value(index.get_producer(biased_f).input[1])
    if forget_bias is None or forget_bias.size != 1:
        raise UnsupportedModelError(
            f"the forget_bias of {scope} is not a constant scalar", code="unsupported_forget_bias"
        )
    gated_input = match_op(multiply, match_op(sigmoid, i), match_op(tanh, j))
    forget_gate = match_op(sigmoid, biased_f)
    gated_state = match_op(multiply, forget_gate)
    c = match_op(ADD_OPS, gated_state, gated_input)
    h = match_op(multiply, match_op(sigmoid, o), match_op(tanh, c))
    projection = None
    for consumer in index.get_consumers(h, "MatMul"):
        matrix = index.find_source(consumer.input[1], stop_at=weights)
        if matrix.startswith(f"{scope}/") and "/" in kernel:  # the cell's, not a later layer's
            h, projection = consumer.name, matrix
            if index.get_consumers(h, *_CLIP_OPS):
                raise _build_clipping_error(kernel)
            break
    previous_c = next(name for name in index.get_producer(gated_state).input if name != forget_gate)
    bias = index.find_source(bias_add.input[1], stop_at=weights)
    return LstmStep(kernel, bias, projection, forget_bias.item(), x, previous_c, previous_h, c, h)
