"""The probes that post_2.toml refers to. probes.py describes their signature."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

import numpy as np

from .. import reader
from ..demonstrations import agree, outcome
from ..options import TextOptions
from ..run_format.metadata import load_metadata
from ..runs.checkpoints import read_loop_state
from ..runs.trained_model import TrainedModel
from ..tasks import forecast, language
from ..tasks.forecast.metrics import compute_coverage
from ..tf1 import tf
from .probes import (
    compute_weight_update,
    get_ancestor_ops,
    get_variables,
    open_initial_session,
    open_trained_session,
)
from .tutorial_runs import TutorialRun

_PERTURBED_STEP = 50


def _create_first_window_feed(run: TutorialRun) -> dict[str, Any]:
    """Return the first training window of Penn Treebank: [20, 20] words, then their targets."""
    max_words = load_metadata(run.directory).options["max_words"]
    token_ids = language.load(TextOptions(max_words=max_words)).train
    row_length = len(token_ids) // 20
    rows = token_ids[: 20 * row_length].reshape(20, row_length)
    return {"words:0": rows[:, :20], "targets:0": rows[:, 1:21]}


def _get_cross_entropy_tensors(session: tf.Session) -> list[tf.Tensor]:
    ops = get_ancestor_ops(session, "cost")
    return [op.outputs[0] for op in ops if "SoftmaxCrossEntropy" in op.type]


def compare_first_loss_with_zero_state(run: TutorialRun) -> float:
    """Return the first recorded loss, minus the loss of the initial weights from a zero state."""
    curves = read_loop_state(run.directory, load_metadata(run.directory).step).curves
    _, recorded_loss = curves["train_loss"][0]
    words, targets = _create_first_window_feed(run).values()
    with open_initial_session(run) as session:
        zero_state_loss = reader.compute_token_losses(session, words, targets).mean(dtype=float)
    return recorded_loss - float(zero_state_loss)


def count_training_softmaxes(run: TutorialRun) -> int:
    with open_trained_session(run, ["cost"]) as session:
        return len(_get_cross_entropy_tensors(session))


def describe_losses_affected_by_word(run: TutorialRun) -> str:
    """Replace word 5 of row 3, and report the rows and the first step whose losses change."""
    feed = _create_first_window_feed(run)
    perturbed_words = feed["words:0"].copy()
    perturbed_words[3, 5] += 1
    with open_trained_session(run, ["cost"]) as session:
        losses = _get_cross_entropy_tensors(session)
        before = np.array(session.run(losses, feed))
        after = np.array(session.run(losses, {**feed, "words:0": perturbed_words}))
    steps, rows = np.nonzero(before != after)
    return f"rows {sorted(set(rows.tolist()))}, from step {steps.min()}"


def is_output_affected_by_cell_state(run: TutorialRun) -> bool:
    """Compare two rows with the same word and hidden state h, but different cell states c."""
    model = TrainedModel(run.directory)
    with model.open_session(model.spec.outputs) as session:
        state = reader.create_zero_state(session, 2)
        state[:, 0, 1] = 1  # c of the second row, in every layer
        feed = {"tokens:0": [[0], [0]], "state:0": state}
        log_probabilities = session.run("log_probabilities:0", feed)
    return not agree(log_probabilities[0], log_probabilities[1])


def measure_forget_bias(run: TutorialRun) -> float:
    """Zero all weights, so that one step multiplies the cell state by sigmoid(forget_bias)."""
    with open_trained_session(run) as session:
        for variable in get_variables(session):
            variable.load(np.zeros(variable.shape.as_list()), session)
        feed = {"tokens:0": [[0]], "state:0": reader.create_zero_state(session, 1) + 1}
        forget_gate = session.run("next_state:0", feed)[:, 0].mean(dtype=float)
    return round(float(np.log(forget_gate / (1 - forget_gate))), 4)


def get_window_shape(run: TutorialRun) -> list[int]:
    with open_trained_session(run, ["cost"]) as session:
        return list(session.graph.get_tensor_by_name("words:0").shape.as_list())


def measure_initial_weight_ranges(run: TutorialRun) -> list[float]:
    """Return the largest absolute initial value of each trainable variable."""
    with open_initial_session(run) as session:
        return [float(np.abs(values).max()) for values in session.run(get_variables(session))]


def measure_clipping_norm(run: TutorialRun) -> float:
    """Return the norm of an SGD update with a learning rate of 1 and a very large gradient.

    All targets are the same word, which puts the gradient's norm far above the threshold.
    """
    feed = {"words:0": np.arange(400).reshape(20, 20), "targets:0": np.zeros([20, 20], int)}
    with open_initial_session(run) as session:
        update = compute_weight_update(session, "train_op", {**feed, "learning_rate:0": 1})
    return float(np.linalg.norm(update.astype(float)))


def count_random_ops(run: TutorialRun) -> int:
    """Count the random ops that the training loss depends on."""
    with open_trained_session(run, ["cost"]) as session:
        return sum("Random" in op.type for op in get_ancestor_ops(session, "cost"))


def _get_dropout_masks(session: tf.Session, op_name: str) -> list[tf.Tensor]:
    ops = get_ancestor_ops(session, op_name)
    return [op.outputs[0] for op in ops if re.search("dropout.*Equal$", op.name)]


def measure_dropout_rates(run: TutorialRun) -> list[float]:
    """Return the dropout rates of the embeddings and each layer, then evaluation's mask count."""
    with open_trained_session(run, ["cost", reader.TOKEN_LOSSES]) as session:
        masks_by_layer = defaultdict(list)
        for mask in _get_dropout_masks(session, "cost"):
            match = re.search(r"cell_\d", mask.name)
            masks_by_layer[match[0] if match else ""].append(mask)  # "" is for the embeddings
        is_kept = session.run(dict(masks_by_layer), {"words:0": np.zeros([20, 35], int)})
        evaluation_mask_count = len(_get_dropout_masks(session, reader.TOKEN_LOSSES))
    rates = [1 - float(np.mean(is_kept[layer])) for layer in sorted(is_kept)]
    return [*rates, evaluation_mask_count]


def compare_weights_with_replay(run: TutorialRun, constant_epochs: int, epoch_count: int) -> float:
    """Replay the published learning rate schedule, and return the largest weight difference.

    Args:
        run: A run whose training text is one window long.
        constant_epochs: The number of epochs before the learning rate starts to halve.
        epoch_count: The total number of epochs.
    """
    feed = _create_first_window_feed(run)
    with open_trained_session(run) as trained, open_initial_session(run) as replay:
        for epoch in range(1, epoch_count + 1):
            learning_rate = 0.5 ** max(epoch - constant_epochs, 0)
            replay.run("train_op", {**feed, "learning_rate:0": learning_rate})
        pairs = zip(trained.run(get_variables(trained)), replay.run(get_variables(replay)))
    return float(max(np.abs(actual - expected).max() for actual, expected in pairs))


def describe_ptb_splits(_run: TutorialRun) -> str:
    corpus = language.load(TextOptions())
    sizes = " / ".join(str(len(split)) for split in corpus.get_arrays())
    return f"{sizes}, {len(corpus.vocabulary)} words from {' '.join(corpus.vocabulary.tokens[:3])}"


def try_misspelled_keyword(_run: TutorialRun) -> str:
    cells = [tf.contrib.rnn.BasicLSTMCell(1)]
    return outcome(lambda: tf.contrib.rnn.MultiRNNCell(cells, state_is_tupe=True))


def measure_loss_scale(run: TutorialRun) -> float:
    """Return a window's training loss, divided by its mean cross-entropy per word."""
    words, targets = np.random.RandomState(0).randint(100, size=[2, 20, 20])
    with open_trained_session(run) as session:
        cost = session.run("cost:0", {"words:0": words, "targets:0": targets})
        return float(cost / reader.compute_token_losses(session, words, targets).mean())


def measure_state_carrying_gain(run: TutorialRun) -> float:
    """Return the validation perplexity with the state reset, divided by that with it carried."""
    results = load_metadata(run.directory).results
    return float(results["valid_perplexity_reset"] / results["valid_perplexity_carried"])


def sum_next_word_probabilities(run: TutorialRun) -> float:
    """Sum over the vocabulary. The result is 1 only with a full softmax."""
    model = TrainedModel(run.directory)
    with model.open_session(model.spec.outputs) as session:
        feed = {"tokens:0": [[0, 1, 2]], "state:0": reader.create_zero_state(session, 1)}
        return float(np.exp(session.run("log_probabilities:0", feed)[0, -1]).sum())


def _find_affected_forecasts(run: TutorialRun) -> np.ndarray:
    """Perturb one step of row 1, and return a [row, step] mask of the forecasts that change."""
    with open_trained_session(run, ["change"]) as session:
        feature_count = session.graph.get_tensor_by_name("x:0").shape.as_list()[-1]
        # With 4 rows, row 1 is not the middle one, so reversing the batch is detected.
        x = np.random.RandomState(0).randn(4, 120, feature_count)
        before = session.run("change:0", {"x:0": x})
        x[1, _PERTURBED_STEP] += 5
        return (before != session.run("change:0", {"x:0": x})).any(axis=-1)


def describe_forecasts_affected_by_step(run: TutorialRun) -> str:
    rows, steps = np.nonzero(_find_affected_forecasts(run))
    return f"from step {steps.min()}, in rows {sorted(set(rows.tolist()))}"


def has_dependency_beyond_lag(run: TutorialRun, lag: int) -> bool:
    """Return whether an input affects a forecast that is made `lag` or more steps later."""
    return bool(_find_affected_forecasts(run)[1, _PERTURBED_STEP + lag :].any())


def measure_held_out_coverage(run: TutorialRun) -> float:
    """Return the fraction of held-out targets that lie inside the prediction interval.

    The whole series is fed as one row, independently of the tutorial's own batching.
    """
    model = TrainedModel(run.directory)
    dataset = forecast.load(forecast.SeriesOptions(**model.metadata.options))
    series = dataset.final_series
    x = series.get_inputs(np.arange(len(series.panel.steps)))
    with model.open_session(["low", "high"]) as session:
        low, high = session.run(["low:0", "high:0"], {"x:0": x[None]})
    origins = dataset.held_out.origins
    targets = series.get_target_changes(dataset.held_out)
    return compute_coverage(low[0, origins], high[0, origins], targets)
