"""The parity check that every export passes: it must reproduce the source graph's outputs."""

from __future__ import annotations

import io
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from ..errors import CommandError, UserError, summarize_tensorflow_error
from ..tf1 import tf
from .sample_inputs import EDGE_CASE_LAYOUTS, Arrays, BatchLayout, FeedGenerator

TOLERANCE = 1e-3  # a trained RNN amplifies rounding errors to a tenth of this

_SAMPLE_HINT = "Pass real inputs with --sample FILE.npz, keyed by the input names."


class OutputMismatchError(Exception):
    """An export does not reproduce the source graph's outputs."""


@contextmanager
def handle_output_mismatch() -> Iterator[None]:
    """Report an OutputMismatchError in the block as a CommandError."""
    try:
        yield
    except OutputMismatchError as error:
        raise CommandError(
            f"the export failed its parity check: {error}. Nothing was written.",
            code="output_mismatch",
        ) from None


class Sample(NamedTuple):
    """Inputs and the source graph's outputs for them, by their names in the export."""

    inputs: Arrays
    outputs: Arrays

    def to_arrays(self) -> Arrays:
        """Return all arrays, under the keys `input.NAME` and `output.NAME`."""
        return {
            **{f"input.{name}": array for name, array in self.inputs.items()},
            **{f"output.{name}": array for name, array in self.outputs.items()},
        }

    def to_npz_bytes(self) -> bytes:
        file = io.BytesIO()
        arrays: dict[str, Any] = self.to_arrays()
        np.savez_compressed(file, **arrays)
        return file.getvalue()


def validate_sample_names(sample_inputs: Arrays, inputs: list[str]) -> None:
    """Raise UserError if a key of `sample_inputs`, the arrays of --sample, is not in `inputs`."""
    for name in sorted(sample_inputs.keys() - set(inputs)):
        raise UserError(
            f"--sample has an array named {name}, but the inputs are {', '.join(inputs)}.",
            code="unknown_sample_input",
            option="--sample",
        )


def run_with_generated_feed(
    session: tf.Session,
    fetches: Any,
    inputs: Sequence[tf.Tensor],
    overrides: Arrays,
    is_padded: bool,
) -> tuple[Arrays, Any]:
    """Return the first generated feed on which `fetches` can be computed, and their values.

    `overrides` are the user's values, by tensor name. If `is_padded`, the sequences have different
    lengths.
    """
    generator = FeedGenerator({tensor.name: tensor for tensor in inputs})
    run = partial(session.run, fetches)
    return _run_first_valid_feed(run, generator, overrides, {}, is_padded)[1:]


def _run_first_valid_feed(
    run: Callable[[Arrays], Any],
    generator: FeedGenerator,
    overrides: Arrays,
    shapes: Mapping[str, Sequence[int]],
    is_padded: bool = True,
) -> tuple[BatchLayout, Arrays, Any]:
    """Return the first trial layout that `run` accepts, its feed, and the result."""
    shapes = {**shapes, **{name: value.shape for name, value in overrides.items()}}
    first_cause = ""
    for layout in generator.iter_trial_layouts(is_padded):
        feed = {**generator.generate_feed(layout, shapes), **overrides}
        try:
            return layout, feed, run(feed)
        except (tf.errors.OpError, ValueError) as error:
            first_cause = first_cause or summarize_tensorflow_error(error)
    raise UserError(
        f"the graph fails on {'the sample' if overrides else 'random'} inputs: "
        f"{first_cause}\n{_SAMPLE_HINT}",
        code="sample_run_failed",
        option="--sample",
    )


def record_samples(
    session: tf.Session,
    inputs: dict[str, tf.Tensor],
    outputs: dict[str, tf.Tensor],
    overrides: Arrays | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    constants: Mapping[str, np.ndarray] | None = None,
) -> list[Sample]:
    """Run the source graph on one ordinary batch, and then on each edge case that it accepts.

    Args:
        session: A session on the source graph.
        inputs: The tensors to feed, by their names in the export.
        outputs: The tensors to fetch. They must be finite and deterministic on the first batch.
        overrides: The values of some `inputs` in the first batch. The others are random.
        shapes: The shapes of some `inputs` in the first batch.
        constants: The values of further tensors in every batch, by node name.
    """
    overrides = overrides or {}
    _validate_shapes(inputs, overrides)
    constant_feed = {f"{name}:0": value for name, value in (constants or {}).items()}

    def record_sample(feed: Arrays) -> Sample:
        feed = {name: np.asarray(feed[name], inputs[name].dtype.as_numpy_dtype) for name in inputs}
        values = session.run(outputs, {**constant_feed, **{inputs[key]: feed[key] for key in feed}})
        return Sample(feed, {name: np.asarray(value) for name, value in values.items()})

    generator = FeedGenerator(inputs)
    valid, feed, first = _run_first_valid_feed(record_sample, generator, overrides, shapes or {})
    _validate_outputs(first, record_sample(feed))

    samples = [first]
    for edge_case in EDGE_CASE_LAYOUTS:
        for layout in _list_fallbacks(edge_case, valid):
            feed = generator.generate_feed(layout)
            if any(_is_same_feed(feed, sample.inputs) for sample in samples):
                break  # static shapes leave no such edge case
            with suppress(tf.errors.OpError, ValueError):  # the graph rejects such a batch
                sample = record_sample(feed)
                samples += [sample] if all(map(_is_finite, sample.outputs.values())) else []
                break
    return samples


def _list_fallbacks(layout: BatchLayout, valid: BatchLayout) -> list[BatchLayout]:
    """Return `layout`, then its variants with the sizes of `valid`, which a graph may require."""
    variants = product(
        (layout.step_count, valid.step_count), (layout.batch_size, valid.batch_size), (False, True)
    )
    return [
        layout._replace(
            step_count=step_count,
            batch_size=batch_size,
            is_time_major=is_time_major,
            max_length=valid.max_length,
        )
        for step_count, batch_size, is_time_major in dict.fromkeys(variants)
    ]


def _validate_shapes(inputs: dict[str, tf.Tensor], overrides: Arrays) -> None:
    for name, value in overrides.items():
        if not inputs[name].shape.is_compatible_with(value.shape):
            raise UserError(
                f"--sample gives {name} the shape {list(value.shape)}, but the graph was built for "
                f"{inputs[name].shape.as_list()}, which an export keeps.\nFor another shape, run "
                "the program that builds that graph with birnn exec --capture.",
                code="static_shape_mismatch",
                option="--capture",
            )


def _is_same_feed(first: Arrays, second: Arrays) -> bool:
    return all(np.array_equal(first[name], second[name]) for name in first)


def _is_finite(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def _validate_outputs(sample: Sample, repeated: Sample) -> None:
    for name, value in sample.outputs.items():
        if not _is_finite(value):
            raise UserError(
                f"the output {name} is NaN or infinite on the sample inputs, so the export cannot "
                f"be checked.\n{_SAMPLE_HINT}",
                code="non_finite_output",
                option="--sample",
            )
        if not np.array_equal(value, repeated.outputs[name]):
            raise UserError(
                f"the output {name} is random, so the export cannot be checked.",
                code="random_output",
            )


def check_samples(run_export: Callable[[Arrays], Arrays], samples: Iterable[Sample]) -> float:
    """Apply `check_parity` to `run_export` on each of `samples`; return the largest difference."""
    return max(check_parity(run_export(sample.inputs), sample) for sample in samples)


def check_parity(actual: Arrays, sample: Sample) -> float:
    """Apply `check_output` to every output of `sample`, and return the largest difference."""
    return max(
        check_output(name, actual[name], expected) for name, expected in sample.outputs.items()
    )


def check_output(name: str, actual: np.ndarray, expected: np.ndarray) -> float:
    """Return the maximum absolute difference between `actual` and `expected`.

    Raises:
        OutputMismatchError: The shapes differ, or the difference is NaN or above the tolerance.
    """
    actual = np.asarray(actual)
    if actual.shape != expected.shape:
        raise OutputMismatchError(
            f"{name} has shape {list(actual.shape)}, expected {list(expected.shape)}"
        )
    max_difference = float(np.abs(actual.astype(float) - expected).max(initial=0))
    if not max_difference <= _compute_tolerance(expected):
        raise OutputMismatchError(f"{name} differs from the source graph by {max_difference:.2g}")
    return max_difference


def _compute_tolerance(expected: np.ndarray) -> float:
    """Scale TOLERANCE down for magnitudes below 1 and up for those above 10. Integers get 0."""
    if not np.issubdtype(expected.dtype, np.floating):
        return 0.0
    magnitude = float(np.abs(expected).max(initial=0))
    scale = magnitude if magnitude < 1 else max(1, magnitude / 10)
    rounding_error = 10 * float(np.finfo(expected.dtype).eps) * max(magnitude, 1)
    return max(TOLERANCE * scale, rounding_error)
