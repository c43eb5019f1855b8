"""Deliberate bugs in the tutorials, each with the claim or the test that must detect it.

tests/slow/test_mutations.py applies them. tests/verification/test_mutation_table.py checks that
they still match the code.
"""

from typing import NamedTuple, Optional

from common.verification.claims import load_claims


class ClaimMutation(NamedTuple):
    """A replacement of `old` with `new` in a tutorial, which makes a claim of verify fail."""

    tutorial: str
    old: str
    new: str
    claim_key: str  # the claim's probe, or one of its line labels
    # These two shorten the claim's run. The claim must still pass on the unmodified tutorial.
    stop_step: Optional[int] = None
    extra_arguments: str = ""

    def find_claim(self):
        """Return the tutorial's first claim with `claim_key` that a plain verify evaluates."""
        for claim in load_claims():
            keys = [*claim.probe[:1], *claim.lines]
            if claim.tutorial == self.tutorial and not claim.needs and self.claim_key in keys:
                return claim
        raise LookupError(f"tutorial {self.tutorial} has no claim with {self.claim_key!r}")


class UnitTestMutation(NamedTuple):
    """A replacement of `old` with `new` in a tutorial, which makes a test fail."""

    tutorial: str
    old: str
    new: str
    test_id: str  # a pytest node id


_ZERO_CONTEXT = "tf.nest.map_structure(lambda part: 0 * part, context)"
_STATE_OF_ONES = "tf.nest.map_structure(np.ones_like, sess.run(model.initial_state))"
_FEED_ZERO_STATE = "model.initial_state: sess.run(model.initial_state)"
_CARRY_TEST = "tests/test_against_numpy.py::test_training_carries_state_and_scores_exactly"

# fmt: off
CLAIM_MUTATIONS = {
    "00_missing_transpose": ClaimMutation(
        "00", "d_sum @ weights.W.T", "d_sum @ weights.W", "backward by hand equals tf.gradients",
        extra_arguments="--steps 3 --updates 2",
    ),
    "00_gradient_through_hidden_state": ClaimMutation(
        "00", "tf.stop_gradient(state.h)", "state.h",
        "recall, first/last gradient ratio before training, forget_bias 4, through c only",
    ),
    "01_forget_bias": ClaimMutation(
        "01", "forget_bias=1.0", "forget_bias=0.0", "compute_first_ten_losses", stop_step=1
    ),
    "01_readout_step": ClaimMutation(
        "01", "outputs[-1], weights", "outputs[0], weights", "compute_first_ten_losses", stop_step=1
    ),
    "01_columns_as_steps": ClaimMutation(
        "01", "tf.transpose(x, [1, 0, 2])", "tf.transpose(x, [2, 0, 1])",
        "compute_first_ten_losses", stop_step=1,
    ),
    "01_zero_output_weights": ClaimMutation(
        "01", "tf.random_normal([2 * n_hidden", "tf.zeros([2 * n_hidden",
        "measure_initial_output_weight_std", stop_step=1,
    ),
    "01_learning_rate": ClaimMutation(
        "01", "learning_rate=options.learning_rate", "learning_rate=0.02", "measure_learning_rate",
        stop_step=1,
    ),
    "02_nonzero_initial_state": ClaimMutation(
        "02", "numpy_state=sess.run(model.initial_state)", f"numpy_state={_STATE_OF_ONES}",
        "compare_first_loss_with_zero_state", stop_step=1,
    ),
    "02_forget_bias": ClaimMutation(
        "02", "BasicLSTMCell(lstm_size)", "BasicLSTMCell(lstm_size, 0.0)", "measure_forget_bias",
        stop_step=1,
    ),
    "03_forget_bias": ClaimMutation(
        "03", "forget_bias=0.0", "forget_bias=1.0", "measure_forget_bias", stop_step=1
    ),
    "03_late_decay": ClaimMutation(
        "03", "epoch + 1 - options.max_epoch", "epoch - options.max_epoch",
        "compare_weights_with_replay",
    ),
    "03_constant_learning_rate": ClaimMutation(
        "03", "model.learning_rate: learning_rate", "model.learning_rate: 1.0",
        "compare_weights_with_replay",
    ),
    "03_mean_loss": ClaimMutation(
        "03", "tf.reduce_sum(losses) / batch_size", "tf.reduce_mean(losses)", "measure_loss_scale",
        stop_step=1,
    ),
    "03_init_scale": ClaimMutation(
        "03", "(-options.init_scale, options.init_scale)", "(-0.05, 0.05)",
        "measure_initial_weight_ranges", stop_step=1,
    ),
    "03_clipping_norm": ClaimMutation(
        "03", "weights), options.max_grad_norm)", "weights), 10)", "measure_clipping_norm",
        stop_step=1,
    ),
    "03_dropout_rate": ClaimMutation(
        "03", "c, output_keep_prob=keep_prob", "c, output_keep_prob=0.9", "measure_dropout_rates"
    ),
    "04_first_mask_length": ClaimMutation(
        "04", "tf.sequence_mask([1, 3, 2], 5)", "tf.sequence_mask([1, 3, 3], 5)",
        "sequence_mask([1, 3, 2], 5)",
    ),
    "04_second_mask_length": ClaimMutation(
        "04", "tf.sequence_mask([[1, 3], [2, 0]])", "tf.sequence_mask([[1, 3], [2, 1]])",
        "sequence_mask([[1, 3], [2, 0]])",
    ),
    "04_unmasked_loss": ClaimMutation(
        "04", "losses * masks", "losses", "garbage in the padding changes the masked loss"
    ),
    "04_no_sequence_length": ClaimMutation(
        "04", "encoder_embed, source_sequence_len, dtype", "encoder_embed, dtype",
        "steps with an output",
    ),
    "05_no_identity": ClaimMutation(
        "05", "tf.identity(x) if with_identity else x", "x", "y = tf.identity(x), five runs"
    ),
    "06_flipped_kernel": ClaimMutation(
        "06", "conv2d_transpose(y, kernel,", "conv2d_transpose(y, kernel[::-1],",
        "equals the NumPy version",
    ),
    "07_penalized_bias": ClaimMutation(
        "07", "tf.reduce_sum(tf.square(weights))", "(tf.reduce_sum(weights**2) + bias**2)",
        "adding 100 to the target moves the bias by",
    ),
    "07_unscaled_loss": ClaimMutation(
        "07", "n_rows * mean_squared_error", "mean_squared_error",
        "weights within 1e-4 of the closed form",
    ),
    "08_shuffled_first_epoch": ClaimMutation(
        "08", "shuffle_first=False", "shuffle_first=True", "Epoch: 0001 cost",
        extra_arguments="--epochs 1",
    ),
    "09_unmasked_loss": ClaimMutation(
        "09", "losses * masks", "losses", "is_loss_affected_by_padding", stop_step=10
    ),
    "09_no_sequence_length": ClaimMutation(
        "09", "embedded, source_lengths, dtype", "embedded, dtype", "is_loss_affected_by_padding",
        stop_step=10,
    ),
    "09_zero_context": ClaimMutation(
        "09", "target_lengths, context", f"target_lengths, {_ZERO_CONTEXT}", "test phoneme error"
    ),
    "10_readout_step": ClaimMutation(
        "10", "outputs[readout_step]", "outputs[-1]", "find_directions_affecting_prediction",
        stop_step=5,
    ),
    "12_rolled_batch": ClaimMutation(
        "12", "lstm, lstm_inputs,", "lstm, tf.roll(lstm_inputs, 1, 0),",
        "describe_forecasts_affected_by_step",
    ),
    "12_reversed_batch": ClaimMutation(
        "12", "lstm, lstm_inputs,", "lstm, lstm_inputs[::-1],",
        "describe_forecasts_affected_by_step",
    ),
    "12_narrow_interval": ClaimMutation(
        "12", "low=low, high=high",
        "low=(low + ensemble) / 2, high=(high + ensemble) / 2", "measure_held_out_coverage",
    ),
    "13_unmasked_loss": ClaimMutation(
        "13", "losses * masks", "losses", "describe_padding_effects", stop_step=5
    ),
    "13_no_sequence_length": ClaimMutation(
        "13", "backward_cell, x, inputs.lengths,", "backward_cell, x,", "describe_padding_effects",
        stop_step=5,
    ),
    "13_unconstrained_transitions": ClaimMutation(
        "13", "transitions += forbidden", "transitions *= 0", "count_invalid_tag_sequences",
        stop_step=5,
    ),
    "13_zero_backward_outputs": ClaimMutation(
        "13", "tf.concat(outputs, axis=2)", "tf.concat([outputs[0], 0 * outputs[1]], axis=2)",
        "find_tokens_affecting_third_tag", stop_step=5,
    ),
    "14_unmasked_attention": ClaimMutation(
        "14", "scores + NEG_INF * (1 - is_letter[:, None])", "scores", "sum_attention_weights",
        stop_step=1,
    ),
}
UNIT_TEST_MUTATIONS = {
    "02_state_not_carried": UnitTestMutation(
        "02", "model.initial_state: carried.numpy_state", _FEED_ZERO_STATE, f"{_CARRY_TEST}[02]"
    ),
    "03_state_not_carried": UnitTestMutation(
        "03", "model.initial_state: carried.state", _FEED_ZERO_STATE, f"{_CARRY_TEST}[03]"
    ),
    "11_state_not_carried": UnitTestMutation(
        "11", "model.initial_state: carried.state", _FEED_ZERO_STATE, f"{_CARRY_TEST}[11]"
    ),
    "11_no_sampling_correction": UnitTestMutation(
        "11", "softmax_b - np.log(p_candidate)", "softmax_b",
        "tests/test_against_numpy.py::test_11_sampled_loss_estimates_full_softmax_loss",
    ),
    "12_state_not_carried": UnitTestMutation(
        "12", "if not window.is_first:", "if False:",
        "tests/tasks/test_forecast.py::test_training_carries_state_between_windows",
    ),
    "14_beam_state_not_reordered": UnitTestMutation(
        "14", "gather_state(state, parents)", "state",
        "tests/test_crf_and_beam_search.py::test_wide_beam_search_matches_brute_force",
    ),
}
# fmt: on
