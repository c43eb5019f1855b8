"""A classifier's spec: how it loads and scales inputs, and formats predictions."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Sequence

import numpy as np

from ...data import scaling
from ...data.image_preprocessing import ImagePreprocessor
from ...errors import UserError
from ...parsers import idx, images, npz
from ...parsers.directories import find_split_tables, select_scored_split
from ...parsers.files import validate_path_exists
from ...parsers.read_options import ReadOptions
from ...tf1 import tf
from ..base import InputBatch, Spec, build_dataclass, validate_layout
from ..classes import format_top_classes, print_class_scores
from .formats import detect_data_format

if TYPE_CHECKING:  # the table modules are imported only for a model that reads a table
    from ...data.columns import TableSpec

MIN_IMAGE_SIDE = 8
_VALUES_PER_BATCH = 200_000
_LOGITS_PER_BATCH = 4_000_000


@dataclass
class ClassifierSpec(Spec):
    """The model.json of a classifier.

    Attributes:
        reads: "images", "series" or "table". A table of pixels counts as "images".
        labels: The name of each class id.
        shape: The shape of one example.
        offset: A scalar or nested list that is subtracted from an example.
        scale: A scalar or nested list that then divides it.
        readout_step: The Bi-LSTM step that feeds the output layer, if only one does.
        majority_label: The most frequent training label, which is the baseline.
        image_preprocessor: Set if the model reads images.
        table: Set if the training data was a table.
    """

    task = "classify"
    inputs = ["x"]
    outputs = ["probabilities"]

    labels: list[str] = field(default_factory=list)
    shape: list[int] = field(default_factory=list)
    offset: Any = 0
    scale: Any = 1
    readout_step: int | None = None
    majority_label: str | None = None
    image_preprocessor: ImagePreprocessor | None = None
    table: TableSpec | None = None

    @classmethod
    def from_json(cls, spec_json: dict[str, Any]) -> ClassifierSpec:
        preprocessor = table = None
        if spec_json["reads"] == "images":
            preprocessor = build_dataclass(ImagePreprocessor, spec_json)
        if "columns" in spec_json:
            from ..table_spec import parse_table_spec

            table = parse_table_spec(spec_json)
        return build_dataclass(cls, spec_json, image_preprocessor=preprocessor, table=table)

    def scale_inputs(self, raw: np.ndarray) -> np.ndarray:
        """Return `raw`, [examples, *shape], as float32 model inputs."""
        return np.asarray(scaling.apply_scaler(raw, self.offset, self.scale), np.float32)

    def iter_scaled_batches(self, raw: np.ndarray) -> Iterator[np.ndarray]:
        """Yield `raw`, [examples, *shape], as model inputs in batches of bounded size."""
        logit_count = len(raw) * len(self.labels)
        batch_count = max(raw.size // _VALUES_PER_BATCH, logit_count // _LOGITS_PER_BATCH) + 1
        batch_count = min(batch_count, max(len(raw), 1))
        return (self.scale_inputs(batch) for batch in np.array_split(raw, batch_count))

    def load_inputs(self, names: Sequence[str], read_options: ReadOptions) -> Iterator[InputBatch]:
        validate_layout(read_options)
        # Consecutive images form one batch, which is several times faster than one call each.
        for input_format, group in groupby(names, self._detect_input_format):
            if input_format == "images":
                yield self._load_images(group)
            elif input_format == "table":
                yield from (self._load_table(name, read_options) for name in group)
            else:
                yield from (self._load_npz(name) for name in group)

    def predict(self, session: tf.Session, values: np.ndarray) -> list[Sequence[str]]:
        """Return the top label and its probability for `values`, [examples, *shape], unscaled."""
        _, *input_shape = session.graph.get_tensor_by_name("x:0").shape.as_list()
        labels: list[str] = []
        top_probabilities: list[str] = []
        for batch in self.iter_scaled_batches(values):
            probabilities = session.run("probabilities:0", {"x:0": batch.reshape(-1, *input_shape)})
            batch_labels, batch_probabilities = format_top_classes(probabilities, self.labels)
            labels += batch_labels
            top_probabilities += batch_probabilities
        return [labels, top_probabilities]

    def score(self, session: tf.Session, path: Path, read_options: ReadOptions) -> None:
        validate_layout(read_options)
        x, y = self._read_labelled(path, read_options)
        predictions, _ = self.predict(session, x)
        print_class_scores(path, self.labels, y.tolist(), predictions, self.majority_label)

    def get_output_header(self) -> list[str]:
        return ["input", "prediction", "probability"]

    def _read_labelled(
        self, path: Path, read_options: ReadOptions
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the unscaled examples and the label strings of the scored split at `path`."""
        data_format = detect_data_format(path)
        if data_format == "table" and self.table:
            from ..table_spec import read_labelled_rows

            table_path = select_scored_split(path, find_split_tables(path))
            rows, y = read_labelled_rows(self.table, table_path, read_options, self.labels)
            return self.convert_rows(rows), y
        if data_format == "npz" and self.reads != "table":
            x, y = npz.read_scored_split(path)
            return self._convert_array(npz.reshape_examples(path, x, self.shape)), y
        if data_format == "idx" and self.image_preprocessor:
            [(x, y)] = idx.read_splits(path, only_test=True).values()
            return npz.reshape_examples(path, x, self.shape), y
        if data_format == "images" and self.image_preprocessor:
            files, labels = zip(*select_scored_split(path, images.find_labeled_files(path)))
            pixels = [self.image_preprocessor.load_image(file, self.shape) for file in files]
            return np.stack(pixels), np.array(labels)
        formats = [
            *(["a table"] if self.table else []),
            *(["an .npz"] if self.reads != "table" else []),
            *(["a directory of IDX files or of classes"] if self.image_preprocessor else []),
        ]
        raise UserError(
            f"this model cannot be scored on {path}. Pass {', or '.join(formats)}.",
            code="unsupported_data",
            path=path,
        )

    def _detect_input_format(self, name: str) -> str:
        """Return "images", "table" or "npz" for the path `name`."""
        if self.reads != "table" and name.lower().endswith(".npz"):
            return "npz"
        if not self.image_preprocessor:
            return "table" if self.table else "npz"
        path = Path(name)
        if self.table and not images.has_image_suffix(path) and not path.is_dir():
            return "table"
        return "images"

    def _load_images(self, names: Iterable[str]) -> InputBatch:
        assert self.image_preprocessor
        files = [file for name in names for file in images.expand_image_path(Path(name))]
        pixels = np.zeros([len(files), *self.shape], np.uint8)
        errors = {}
        for index, file in enumerate(files):
            try:
                if validate_path_exists(str(file)).is_dir():
                    raise UserError(f"{file} contains no images.", code="no_data_files", path=file)
                pixels[index] = self.image_preprocessor.load_image(file, self.shape)
            except UserError as error:
                errors[index] = str(error)
        return InputBatch([str(file) for file in files], pixels, errors)

    def _load_table(self, name: str, read_options: ReadOptions) -> InputBatch:
        from ..table_spec import load_table_inputs

        assert self.table
        batch = load_table_inputs(self.table, name, read_options)
        if not batch.has_valid_inputs:
            return batch
        return batch._replace(values=self.convert_rows(batch.values))

    def convert_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return a table's unscaled `rows`, [rows, inputs], as examples, [rows, *shape]."""
        assert self.table
        if self.reads != "series":  # a series is scaled and imputed by `scale_inputs`
            rows = self.table.apply_scaler(rows)
        examples = rows.reshape(-1, *self.shape)
        return downcast_to_uint8(examples) if self.reads == "images" else examples

    def _load_npz(self, name: str) -> InputBatch:
        try:
            raw = npz.read_inputs(validate_path_exists(name), self.shape)
        except UserError as error:
            return InputBatch.from_error(name, error)
        path = str(Path(name))
        names = [f"{path}[{index}]" for index in range(len(raw))]
        is_finite = np.isfinite(raw).reshape(len(raw), -1).all(axis=1)
        invalid_indices = np.flatnonzero(~is_finite).tolist()
        errors = dict.fromkeys(invalid_indices, "the example contains NaN or infinity")
        raw[invalid_indices] = 0
        return InputBatch(names, self._convert_array(raw), errors)

    def _convert_array(self, raw: np.ndarray) -> np.ndarray:
        """Return `raw`, [examples, *shape], with each image in [0, 1] multiplied by 255."""
        if not self.image_preprocessor:
            return raw
        if raw.dtype.kind == "f":
            # Each image is judged alone. Resampling may overshoot 1, and below 2 of 255 is black.
            is_normalized = raw.max(axis=(1, 2)) < 2
            raw[is_normalized] = np.round(raw[is_normalized] * 255.0, 3)
        return downcast_to_uint8(raw)


def downcast_to_uint8(x: np.ndarray) -> np.ndarray:
    """Return `x` as uint8 if all its values are integers from 0 to 255, and else unchanged."""
    if x.dtype == np.uint8 or not x.size:
        return x
    if x.min() >= 0 and x.max() <= 255:
        pixels = x.astype(np.uint8)
        if (pixels == x).all():
            return pixels
    return x
