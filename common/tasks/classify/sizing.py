"""Adapting tutorial 10's run to a small dataset or to long examples. MNIST needs neither."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ...errors import log_info
from ...options import TargetOptions, option
from .dataset import Examples

_MAX_QUICK_RUN_VALUES = 100_000_000  # input values, summed over the training samples


class SizingOptions(TargetOptions):
    """The limits of `sizes_for`. The tutorial declares the three options without a default."""

    max_samples: int
    batch_size: int
    rows_per_step: int

    max_passes: int = option(
        300,
        "maximum number of epochs on a small dataset, unless --max-samples is given",
        quick=100,
        zero=True,
    )
    max_steps: int = option(
        32,
        "merge a long example's rows into at most this many steps, unless --rows-per-step is given",
        zero=True,
    )

    def __init__(self, **values: Any) -> None:
        if "max_samples" in values:
            values.setdefault("max_passes", 0)
        if "rows_per_step" in values:
            values.setdefault("max_steps", 0)
        super().__init__(**values)


class Sizes(NamedTuple):
    updates: int
    batch_size: int
    rows_per_step: int


def sizes_for(data: Examples, options: SizingOptions) -> Sizes:
    """Return the sizes in `options`, adjusted for `data` to --max-passes and --max-steps."""
    if data.spec.reads != "images":
        options.warn_unused(["shift"], "only images are shifted")
    sample_count, batch_size = options.max_samples, options.batch_size
    if options.max_passes:
        example_count = len(data.train.y)
        sample_count = min(sample_count, options.max_passes * example_count)
        batch_size = min(batch_size, example_count)
        if options.quick:  # the time per sample grows with its size
            example_size = data.train.x[0].size
            sample_count = min(sample_count, batch_size + _MAX_QUICK_RUN_VALUES // example_size)
    if (sample_count, batch_size) != (options.max_samples, options.batch_size):
        log_info(
            f"On this dataset, the run uses {sample_count:,} samples in batches of {batch_size}."
        )
    rows_per_step = _choose_rows_per_step(data.spec.shape[0], options)
    return Sizes(sample_count // batch_size, batch_size, rows_per_step)


def _choose_rows_per_step(row_count: int, options: SizingOptions) -> int:
    rows_per_step = min(options.rows_per_step, row_count)
    if options.max_steps and math.ceil(row_count / rows_per_step) > options.max_steps:
        minimum = math.ceil(row_count / options.max_steps)
        # Minimize the rows of zero padding that complete the last step.
        rows_per_step = min(range(minimum, 2 * minimum), key=lambda size: -row_count % size)
    if rows_per_step != options.rows_per_step:
        log_info(f"An example has {row_count:,} rows, so each step reads {rows_per_step}.")
    return rows_per_step
