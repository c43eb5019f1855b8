"""birnn predict: print a line for each input, with its prediction, or with NA and the error."""

from __future__ import annotations

from argparse import Namespace
from typing import Sequence

from ..data import tsv
from ..errors import UserError
from ..parsers.names import format_list
from ..parsers.read_options import ReadOptions
from ..runs.trained_model import TrainedModel
from ..tasks.base import InputBatch

_LINES_PER_PRINT = 10_000


def main(arguments: Namespace) -> None:
    model = TrainedModel(arguments.run)
    model.require_usable()
    spec = model.spec
    spec.inherit_options(model.metadata.options)
    read_options = ReadOptions.from_mapping(vars(arguments))
    batches = spec.load_inputs(arguments.inputs, read_options)
    id_names = list(read_options.id or []) if spec.has_row_ids else []
    invalid_names: list[str] = []
    with model.open_session([*spec.inputs, *spec.outputs]) as session:
        if arguments.header:
            name_header, *prediction_header = spec.get_output_header()
            print(tsv.format_row([*(id_names or [name_header]), *prediction_header]))
        for batch in batches:
            name_columns = _get_name_columns(batch, id_names)
            columns = spec.predict(session, batch.values) if batch.has_valid_inputs else []
            lines = _format_lines(batch, name_columns, columns)
            for start in range(0, len(lines), _LINES_PER_PRINT):
                print("\n".join(lines[start : start + _LINES_PER_PRINT]))
            invalid_names += [batch.names[index] for index in batch.errors]
    if invalid_names:
        raise UserError(
            f"no prediction for {format_list(invalid_names)}. Each NA line gives the cause.",
            code="invalid_inputs",
        )


def _get_name_columns(batch: InputBatch, id_names: list[str]) -> Sequence[Sequence[str]]:
    """Return the columns that precede the predictions: one for each of `id_names`, if any."""
    if batch.id_columns:
        return batch.id_columns
    if id_names and batch.has_valid_inputs:
        raise UserError(
            f"--id {' '.join(id_names)} names columns, but {batch.names[0]!r} is not a table row.",
            code="option_not_applicable",
            option="--id",
        )
    return [batch.names, *([""] * len(batch.names) for _ in id_names[1:])]


def _format_lines(
    batch: InputBatch, name_columns: Sequence[Sequence[str]], columns: Sequence[Sequence[str]]
) -> list[str]:
    lines = tsv.format_columns([*name_columns, *columns])
    for index, message in batch.errors.items():
        lines[index] = tsv.format_row([*(names[index] for names in name_columns), "NA", message])
    if not batch.line_count:
        return lines
    aligned_lines = [""] * batch.line_count
    for line_number, line in zip(batch.line_numbers, lines):
        aligned_lines[line_number - 1] = line
    return aligned_lines
