"""The usual mistakes in the exercises: their diagnoses, and the results of those in formulas."""

from __future__ import annotations

from typing import Any, Tuple

import numpy as np

Array = np.ndarray
Mistake = Tuple[str, Any]  # a key of DIAGNOSES, and the result that the mistake gives

DIAGNOSES = {
    "pytorch_gate_order": "You split in PyTorch's gate order, i, f, j, o. Use i, j, f, o.",
    "forget_bias_omitted": "forget_bias is missing. Add it to f before the sigmoid.",
    "concatenation_swapped": "You concatenate [h, x]. The kernel's rows are in the order [x, h].",
    "state_swapped": "c and h are swapped. TensorFlow's state is (c, h); PyTorch's is (h, c).",
    "update_gate_inverted": "u and 1 - u are swapped. u is the fraction of h that is kept.",
    "reset_after_product": "You apply r after the matrix product, as PyTorch does. Apply it to h.",
    "state_not_passed": "Every step reads initial_state. Pass each step's state to the next step.",
    "initial_state_unused": "Feeding initial_state has no effect. Return the first step's state.",
    "final_state_not_updated": "final_state is the initial state. Return the last step's state.",
    "state_not_carried": "Every window starts from zeros. Feed final_state back as initial_state.",
    "missing_sequence_length": "The state has read the padding. Give dynamic_rnn sequence_length.",
    "padding_not_masked": "The mean includes the padding's losses. Mask them.",
    "padding_in_denominator": "You divide by batch * time. Divide by the number of tokens.",
    "mean_of_row_means": "You average each row first. Give every token the same weight.",
    "loss_not_averaged": "That is the sum of the losses. Divide it by the number of tokens.",
    "softmax_applied_twice": "The softmax is applied twice. The cross-entropy takes logits.",
    "logits_not_normalized": "That is the mean of -logits[label]. Add log(sum(exp(logits))).",
    "missing_log_sum_exp": (
        "exp overflows, or a probability underflows to 0. Use the log-sum-exp trick: "
        "with z = logits - max(logits), the loss is log(sum(exp(z))) - z[label]."
    ),
}


def _sigmoid(z: Array) -> Array:
    return 1 / (1 + np.exp(-z))


def compute_lstm_mistakes(
    x: Array, c: Array, h: Array, kernel: Array, bias: Array, forget_bias: float
) -> list[Mistake]:
    """Return the new (c, h) under each mistake. The arguments are those of lstm_step."""

    def compute_state(
        inputs: tuple[Array, Array] = (x, h), order: str = "ijfo", offset: float = forget_bias
    ) -> tuple[Array, Array]:
        blocks = dict(zip(order, np.split(np.hstack(inputs) @ kernel + bias, 4, axis=1)))
        new_c = _sigmoid(blocks["f"] + offset) * c + _sigmoid(blocks["i"]) * np.tanh(blocks["j"])
        return new_c, _sigmoid(blocks["o"]) * np.tanh(new_c)

    return [
        ("pytorch_gate_order", compute_state(order="ifjo")),
        ("forget_bias_omitted", compute_state(offset=0)),
        ("concatenation_swapped", compute_state(inputs=(h, x))),
        ("state_swapped", compute_state()[::-1]),
    ]


def compute_gru_mistakes(x: Array, h: Array, weights: list[Array]) -> list[Mistake]:
    """Return the new h under each mistake. `weights` are gru_step's last four arguments."""
    gate_kernel, gate_bias, kernel, bias = weights
    r, u = np.split(_sigmoid(np.hstack([x, h]) @ gate_kernel + gate_bias), 2, axis=1)
    input_kernel, recurrent_kernel = np.split(kernel, [x.shape[1]])
    candidate = np.tanh(x @ input_kernel + (r * h) @ recurrent_kernel + bias)
    pytorch_candidate = np.tanh(x @ input_kernel + r * (h @ recurrent_kernel) + bias)
    return [
        ("update_gate_inverted", (1 - u) * h + u * candidate),
        ("reset_after_product", u * h + (1 - u) * pytorch_candidate),
    ]


def compute_loss_mistakes(logits: Array, labels: Array, lengths: Array) -> list[Mistake]:
    """Return the loss under each mistake. The arguments are those of masked_loss."""

    def select_labels(scores: Array) -> Array:
        return np.take_along_axis(scores, labels[:, :, None], axis=2)[:, :, 0]

    def compute_losses(scores: Array) -> Array:
        return np.logaddexp.reduce(scores, axis=2) - select_labels(scores)

    is_token = np.arange(labels.shape[1]) < lengths[:, None]
    losses = compute_losses(logits)
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)
    return [
        ("missing_log_sum_exp", -np.log(select_labels(probabilities))[is_token].mean()),
        ("logits_not_normalized", -select_labels(logits)[is_token].mean()),
        ("softmax_applied_twice", compute_losses(probabilities)[is_token].mean()),
        ("loss_not_averaged", losses[is_token].sum()),
        ("padding_not_masked", losses.mean()),
        ("padding_in_denominator", (losses * is_token).mean()),
        ("mean_of_row_means", ((losses * is_token).sum(axis=1) / lengths).mean()),
    ]
