"""The interfaces that every task implements: its spec and its dataset."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import IO, Any, ClassVar, Iterable, Iterator, Mapping, NamedTuple, Sequence, TypeVar

import numpy as np

from ..errors import UserError
from ..parsers.read_options import ReadOptions
from ..tf1 import tf

Dataclass = TypeVar("Dataclass")
REFERENCE_EXAMPLE_COUNT = 16  # the test examples on which a run checks birnn predict


class InputBatch(NamedTuple):
    """A group of inputs to birnn predict.

    Attributes:
        names: The first cell of each input's output line.
        values: The argument of `Spec.predict`, with an element for each name. It may be empty if
            every input is invalid.
        errors: The error message of each invalid input, by index. It replaces the prediction.
        id_columns: For --id, the cells of each column that it names. They replace `names`.
        line_numbers: For a text file, the 1-based line of each input.
        line_count: For a text file, its number of lines. The output has as many, and is blank on
            those that contain no input.
    """

    names: Sequence[str]
    values: Any
    errors: dict[int, str]
    id_columns: Sequence[Sequence[str]] = ()
    line_numbers: Sequence[int] = ()
    line_count: int = 0

    @property
    def has_valid_inputs(self) -> bool:
        return len(self.errors) < len(self.names)

    @classmethod
    def from_error(cls, name: object, error: object) -> InputBatch:
        """Return a batch of the single input `name`, which failed to load with `error`."""
        return cls([str(name)], [], {0: str(error)})


@dataclass
class Spec:
    """The contents of model.json: every preprocessing decision. Each field's name is a key."""

    task: ClassVar[str]  # the name of the task's module in this package
    inputs: ClassVar[list[str]]  # the names of the tensors that a caller feeds
    outputs: ClassVar[list[str]]  # the names of the tensors that a caller fetches
    score_outputs: ClassVar[list[str]] = []  # further tensors that `score` fetches
    has_row_ids: ClassVar[bool] = True  # whether --id selects `InputBatch.id_columns`

    reads: str  # the kind of input, such as "images" or "text"

    def to_json(self) -> dict[str, Any]:
        """Return the contents of model.json."""
        spec_json = {"task": self.task, **asdict(self)}
        for nested_field in ("table", "image_preprocessor"):  # their keys are at the top level
            spec_json.update(spec_json.pop(nested_field, None) or {})
        return spec_json

    @classmethod
    def from_json(cls, spec_json: dict[str, Any]) -> Spec:
        """Build the spec from `spec_json`, a model.json in the current format."""
        return build_dataclass(cls, spec_json)

    def inherit_options(self, options: Mapping[str, Any]) -> None:
        """Before predict and score read a file, adopt the run's `options` that apply to it."""

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        """Load `names`, the arguments of birnn predict, as the training data was loaded.

        `read_options` overrides the stored decisions, such as the encoding.
        """
        raise NotImplementedError

    def predict(self, session: tf.Session, values: Any) -> list[Sequence[str]]:
        """Run the model in `session`, and return columns with one cell for each of `values`."""
        raise NotImplementedError

    def get_output_header(self) -> list[str]:
        """Return the name of each cell of a line of birnn predict, the first cell included."""
        raise NotImplementedError

    def score(self, session: tf.Session, path: Path, read_options: ReadOptions) -> None:
        """Print the run's metrics and baseline on the labelled data at `path`."""
        raise NotImplementedError


def validate_layout(read_options: ReadOptions, layouts: Sequence[str] = ()) -> None:
    """Raise UserError if --layout names none of the task's `layouts`."""
    if read_options.layout and read_options.layout not in layouts:
        remedy = f"Choose from {', '.join(layouts)}." if layouts else "Omit it."
        raise UserError(
            f"--layout {read_options.layout} does not apply to this model. {remedy}",
            code="option_not_applicable",
            option="--layout",
        )


def build_dataclass(cls: type[Dataclass], spec_json: dict[str, Any], **overrides: Any) -> Dataclass:
    """Instantiate `cls` from the keys of `spec_json` that are its fields, and from `overrides`."""
    field_names = {field.name for field in fields(cls)}  # type: ignore[arg-type]
    values = {name: value for name, value in spec_json.items() if name in field_names}
    values.update(overrides)
    return cls(**values)


class Dataset:
    """A task's splits and its spec, as a run uses them."""

    spec: Any
    # The script's predictions for `get_reference_inputs()`, as the columns of `Spec.predict`. Only
    # a task's `record_predictions` sets them. The run compares predict with them when it ends.
    reference_predictions: Sequence[Sequence[str]] | None = None

    def get_reference_inputs(self) -> Any:
        """Return the first few test examples, in the form that `Spec.predict` takes."""
        raise NotImplementedError

    def check_model(self, session: tf.Session) -> None:
        """Before training, raise UserError if the task cannot evaluate the model in `session`."""

    def get_arrays(self) -> Iterable[np.ndarray]:
        """Return the data of every split, for the fingerprint."""
        raise NotImplementedError

    def compute_fingerprint(self, stored_spec: dict[str, Any]) -> str:
        """Return the SHA-256 digest of the data and of `stored_spec`, an unmigrated model.json."""
        spec_json = dict(stored_spec)
        spec_json.pop("readout_step", None)  # it describes the model, not the data
        digest = hashlib.sha256(json.dumps(spec_json, sort_keys=True).encode())
        for array in self.get_arrays():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def print_baseline(
    metric_name: str, baseline_name: str, value: str, is_beaten: bool, file: IO[str] | None = None
) -> None:
    """Print a trivial baseline's `value` to `file`, and a warning unless the model beats it."""
    print(f"{metric_name} of {baseline_name}: {value}", file=file)
    if not is_beaten:
        print(f"The model is no better than {baseline_name}.", file=file)
