"""The probes that post_1.toml refers to. probes.py describes their signature."""

from __future__ import annotations

import re

import numpy as np

from ..data.splits import BatchOrder
from ..demonstrations import agree
from ..options import TargetOptions
from ..run_format.metadata import load_metadata
from ..runs.trained_model import TrainedModel
from ..tasks import classify, tag
from ..tf1 import tf
from .probes import (
    compute_weight_update,
    get_ancestor_ops,
    get_variables,
    open_fixed_weight_session,
    open_initial_session,
    open_trained_session,
)
from .tutorial_runs import TutorialRun, run_tutorial

_DIRECTIONS = ("fw", "bw")


def _load_mnist() -> classify.Examples:
    return classify.load(TargetOptions())


def _create_feed(dataset: classify.Examples, indices: np.ndarray) -> dict[str, np.ndarray]:
    x, y = dataset.batch(indices)
    return {"x:0": x, "y:0": y}


def _create_random_images() -> np.ndarray:
    return np.random.RandomState(1).rand(4, 28, 28)


def _create_random_feed() -> dict[str, np.ndarray]:
    return {"x:0": _create_random_images(), "y:0": np.eye(10)[:4]}


def _compute_direction_outputs(session: tf.Session, images: np.ndarray) -> list[np.ndarray]:
    """Return the forward and the backward outputs, each [steps, batch, units]."""
    return np.split(session.run("outputs:0", {"x:0": images}), 2, axis=2)


def compute_first_ten_losses(run: TutorialRun) -> list[float]:
    """Return the losses of 10 updates from fixed weights, on the first 10 batches of MNIST."""
    dataset = _load_mnist()
    losses = []
    with open_fixed_weight_session(run) as session:
        for indices in np.arange(1280).reshape(10, 128):
            feed = _create_feed(dataset, indices)
            losses.append(float(session.run("cost:0", feed)))
            session.run("optimizer", feed)
    return losses


def measure_learning_rate(run: TutorialRun) -> float:
    """Return the median magnitude of the first update to the output layer's weights.

    Adam's first update changes each weight by the learning rate, whatever its gradient.
    """
    with open_fixed_weight_session(run) as session:
        update = compute_weight_update(session, "optimizer", _create_random_feed())
    output_layer_update = update[: 512 * 10]
    return float(np.median(np.abs(output_layer_update)))


def compare_first_loss_with_replay(run: TutorialRun, batch_size: int, update_count: int) -> float:
    """Return the first logged loss, minus the loss after replaying `update_count` updates."""
    dataset = _load_mnist()
    order = BatchOrder(len(dataset.train.y), batch_size, seed=0)
    with open_initial_session(run) as session:
        for step in range(1, update_count + 1):
            feed = _create_feed(dataset, order.at(step))
            session.run("optimizer", feed)
        logged_loss = re.findall(r"Loss= ([\d.]+)", run.transcript)[0]
        return float(logged_loss) - float(session.run("cost:0", feed))


def measure_initial_output_weight_std(run: TutorialRun) -> float:
    with open_trained_session(run) as session:
        output_weights = get_variables(session)[0]
        session.run(output_weights.initializer)
        return float(session.run(output_weights).std())


def describe_cell_dependencies(run: TutorialRun) -> str:
    """Negate each cell's weights in turn, and report which directions' outputs change."""
    descriptions = []
    images = _create_random_images()
    with open_fixed_weight_session(run) as session:
        for direction in _DIRECTIONS:
            before = _compute_direction_outputs(session, images)
            for variable in get_variables(session, f"/{direction}/"):
                variable.load(-session.run(variable), session)
            after = _compute_direction_outputs(session, images)
            changed = [
                name for name, old, new in zip(_DIRECTIONS, before, after) if (old != new).any()
            ]
            descriptions.append(f"{direction} moves {'+'.join(changed)}")
    return ", ".join(descriptions)


def _describe_dependency_matrix(is_dependent: np.ndarray) -> str:
    """Describe a boolean [step, row] matrix of which outputs depend on which input rows."""
    ones = np.ones_like(is_dependent)
    if (is_dependent == np.tril(ones)).all():
        return "rows 1..t"
    if (is_dependent == np.triu(ones)).all():
        return "rows t..T"
    return "other rows"


def describe_receptive_fields(run: TutorialRun) -> str:
    """Perturb each image row in turn, and report which rows each direction's outputs depend on."""
    is_dependent = np.zeros([2, 28, 28], bool)  # [direction, step, row]
    with open_fixed_weight_session(run) as session:
        before = np.array(_compute_direction_outputs(session, _create_random_images()))
        for row in range(28):
            images = _create_random_images()
            images[:, row] += 5
            after = np.array(_compute_direction_outputs(session, images))
            is_dependent[:, :, row] = (after != before).any(axis=(2, 3))
    forward, backward = map(_describe_dependency_matrix, is_dependent)
    return f"fw: {forward}, bw: {backward}"


def count_rows_affecting_first_output(run: TutorialRun) -> int:
    blank = np.zeros([28, 28, 28])
    perturbed = blank.copy()
    for row in range(28):
        perturbed[row, row] = 5  # image i has row i perturbed
    with open_fixed_weight_session(run) as session:
        blank_output = session.run("outputs:0", {"x:0": blank})[0]
        perturbed_output = session.run("outputs:0", {"x:0": perturbed})[0]
    return int((blank_output != perturbed_output).any(axis=1).sum())


def describe_gradient_flow(run: TutorialRun) -> str:
    """Report the image rows that get a gradient from each direction's output at step 14."""
    with open_fixed_weight_session(run) as session, session.graph.as_default() as graph:
        x = graph.get_tensor_by_name("x:0")
        outputs = graph.get_tensor_by_name("outputs:0")
        ranges = []
        for unit_indices in np.split(np.arange(outputs.shape.as_list()[2]), 2):
            [gradient] = tf.gradients(tf.gather(outputs[13], unit_indices, axis=1), x)
            has_gradient = session.run(gradient, {x: _create_random_images()}).any(axis=(0, 2))
            row_numbers = np.flatnonzero(has_gradient) + 1
            ranges.append(f"{row_numbers.min()}..{row_numbers.max()}")
    return f"from step 14, fw: rows {ranges[0]}, bw: rows {ranges[1]}"


def measure_zero_input_response(run: TutorialRun) -> float:
    """Return the largest output for zero inputs and biases. It is 0 if the initial state is."""
    with open_fixed_weight_session(run) as session:
        for bias in get_variables(session, "cell/bias"):
            bias.load(np.zeros(bias.shape.as_list()), session)
        return float(np.abs(_compute_direction_outputs(session, np.zeros([1, 28, 28]))).max())


def _compute_backward_kernel_gradient(run: TutorialRun) -> np.ndarray:
    with open_fixed_weight_session(run) as session, session.graph.as_default() as graph:
        [kernel] = get_variables(session, "/bw/basic_lstm_cell/kernel")
        [gradient] = tf.gradients(graph.get_tensor_by_name("cost:0"), kernel)
        return np.array(session.run(gradient, _create_random_feed()))


def describe_zero_backward_gradients(run: TutorialRun) -> str:
    """Report how many weights of the backward cell's kernel get no gradient, out of all."""
    gradient = _compute_backward_kernel_gradient(run)
    return f"{np.sum(gradient == 0):,} of {gradient.size:,}"


def count_nonzero_backward_gradients(run: TutorialRun) -> int:
    """Count the kernel weights that one step from a zero state trains.

    At outputs[-1], the backward cell has made exactly that step.
    """
    return int(np.count_nonzero(_compute_backward_kernel_gradient(run)))


def describe_cell_sizes(run: TutorialRun) -> str:
    with open_trained_session(run) as session:
        sizes = [bias.shape.as_list()[0] // 4 for bias in get_variables(session, "cell/bias")]
    return f"{len(sizes)} cells of {' or '.join(map(str, set(sizes)))} units"


def describe_weight_sharing(run: TutorialRun) -> str:
    """Report how many MatMul ops of the loss use the output weights, and the forward kernel."""
    with open_trained_session(run) as session:
        matmul_ops = [op for op in get_ancestor_ops(session, "cost") if op.type == "MatMul"]
        output_weights = get_variables(session)[0]
        forward_kernel = get_variables(session, "/fw/")[0]
    operand_names = [op.inputs[1].op.name for op in matmul_ops]
    output_use_count = operand_names.count(f"{output_weights.op.name}/read")
    kernel_use_count = operand_names.count(f"{forward_kernel.op.name}/read")
    return f"head {output_use_count}, forward kernel {kernel_use_count}"


def find_directions_affecting_prediction(run: TutorialRun) -> str:
    """Report the directions whose trained recurrent weights affect the class probabilities."""
    feed = {"x:0": _create_random_images()}
    directions = []
    for direction in _DIRECTIONS:
        with open_trained_session(run) as session:
            before = session.run("probabilities:0", feed)
            [kernel] = get_variables(session, f"/{direction}/basic_lstm_cell/kernel")
            values = session.run(kernel)
            unit_count = values.shape[1] // 4
            values[-unit_count:] = 0  # the rows that multiply the hidden state
            kernel.load(values, session)
            if not agree(before, session.run("probabilities:0", feed)):
                directions.append(direction)
    return "+".join(directions)


def measure_blank_last_row_fraction(_run: TutorialRun) -> float:
    dataset = _load_mnist()
    last_rows = np.concatenate([split.x[:, -1] for split in (dataset.train, dataset.validation)])
    return float(np.mean(~last_rows.any(axis=1)))


def describe_mnist_splits(_run: TutorialRun) -> str:
    dataset = _load_mnist()
    splits = (dataset.validation, dataset.train, dataset.test)
    sizes = " / ".join(str(len(split.y)) for split in splits)
    return f"{sizes}, pixels up to {dataset.spec.scale_inputs(dataset.test.x).max():g}"


def describe_training_length(run: TutorialRun) -> str:
    update_count = load_metadata(run.directory).step
    return f"{update_count} updates, {run.transcript.count('Iter')} lines"


def count_queue_ops(run: TutorialRun) -> int:
    """Count in the stored graph, because a session has only the ops of the allowlist."""
    return sum("Queue" in node.op for node in TrainedModel(run.directory).index.nodes.values())


def measure_bidirectional_gain(run: TutorialRun) -> float:
    """Return the test F1 of `run`, which has --no-crf, minus that of a --forward-only run."""
    metadata = load_metadata(run.directory)
    arguments = ["--no-crf", "--forward-only"]
    if metadata.options["quick"]:
        arguments.insert(0, "--quick")
    baseline = load_metadata(run_tutorial("13", arguments, run.directory.parent).directory)
    return float(metadata.results["test_f1"] - baseline.results["test_f1"])


def measure_gain_over_dictionary(run: TutorialRun) -> float:
    """Return the model's test F1, minus that of the dictionary baseline."""
    model_f1, baseline_f1 = re.findall(r"(?m)^test F1(?: of a dictionary)?: (.*)", run.transcript)
    return float(model_f1) - float(baseline_f1)


def _create_random_ids(names: list[str], *shape: int) -> dict[str, np.ndarray]:
    """Return a feed of valid ids for the placeholders `names` of a word segmentation model."""
    random = np.random.RandomState(1)
    return {f"{name}:0": random.randint(2 if name == "spaces" else 4, size=shape) for name in names}


def count_invalid_tag_sequences(run: TutorialRun) -> int:
    """Tag 500 random sentences, and count the results that are not a valid segmentation.

    A word is tagged S, or B, then any number of M, then E.
    """
    model = TrainedModel(run.directory)
    assert isinstance(model.spec, tag.TaggerSpec)
    feed = {**_create_random_ids(model.spec.inputs, 500, 9), "lengths:0": [9] * 500}
    with model.open_session() as session:
        tag_sequences = np.array(model.spec.labels)[session.run("tags:0", feed)]
    return sum(not re.fullmatch("(S|BM*E)+", "".join(tags)) for tags in tag_sequences)


def describe_padding_effects(run: TutorialRun) -> str:
    """Report what changes when two sentences are padded with random ids instead of zeros."""
    model = TrainedModel(run.directory)
    lengths = np.array([5, 3])
    is_token = np.arange(9) < lengths[:, None]
    random_padded = _create_random_ids([*model.spec.inputs, "labels"], 2, 9)
    zero_padded = {name: ids * is_token for name, ids in random_padded.items()}
    random_padded["lengths:0"] = zero_padded["lengths:0"] = lengths
    fetches = [f"{model.spec.outputs[0]}:0", "cost:0"]
    with model.open_session() as session:
        expected_predictions, expected_loss = session.run(fetches, zero_padded)
        predictions, loss = session.run(fetches, random_padded)
    changed = []
    if not agree(expected_predictions[is_token], predictions[is_token]):
        changed.append("predictions")
    if not agree(expected_loss, loss):
        changed.append("loss")
    return " and ".join(changed) or "nothing"


def find_tokens_affecting_third_tag(run: TutorialRun) -> str:
    """Report which of 5 tokens, numbered from 1, affect the third token's tag probabilities."""
    sentences = np.tile(len(tag.SPECIAL_TOKENS) + np.arange(5), [6, 1])
    for index in range(5):
        sentences[index, index] += 10  # sentence i has token i replaced; the last is the original
    with open_trained_session(run) as session:
        feed = {"tokens:0": sentences, "lengths:0": [5] * 6}
        *perturbed, original = session.run("probabilities:0", feed)[:, 2]
    return " ".join(
        str(number)
        for number, probabilities in enumerate(perturbed, 1)
        if not agree(probabilities, original)
    )
