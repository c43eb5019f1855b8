"""Export to a SavedModel, for TensorFlow 2 and TensorFlow Serving."""

from __future__ import annotations

import json
from pathlib import Path

from ..graphs.sessions import get_tensors, open_session
from ..session import session_config
from ..tf1 import tf
from .frozen import FrozenGraph
from .parity import Sample, check_samples
from .sample_inputs import Arrays

_INFO_FILE = Path("assets.extra", "model.json")
_SAMPLE_FILE = Path("assets.extra", "sample.npz")
# All that an export's directory contains.
EXPORTED_PATHS = {
    Path("saved_model.pb"),
    Path("variables"),
    _INFO_FILE.parent,
    _INFO_FILE,
    _SAMPLE_FILE,
}


def write_savedmodel(model: FrozenGraph, directory: Path) -> float:
    """Write `model` to `directory`, reload it, and return the result of its parity check."""
    with open_session(model.graph_def) as session:
        inputs = get_tensors(session.graph, model.info["inputs"])
        outputs = get_tensors(session.graph, model.info["outputs"])
        try:
            tf.saved_model.simple_save(session, str(directory), inputs, outputs)
        except tf.errors.OpError as error:  # TensorFlow's form of a failed write
            raise OSError(error.message) from None
    (directory / _INFO_FILE).parent.mkdir()
    (directory / _INFO_FILE).write_text(json.dumps(model.info))
    (directory / _SAMPLE_FILE).write_bytes(model.sample.to_npz_bytes())
    return _check_savedmodel(directory, model.samples)


def _check_savedmodel(directory: Path, samples: list[Sample]) -> float:
    with tf.Graph().as_default(), tf.Session(config=session_config()) as session:
        meta_graph = tf.saved_model.loader.load(session, ["serve"], str(directory))
        signature = meta_graph.signature_def["serving_default"]
        fetches = {name: info.name for name, info in signature.outputs.items()}

        def run_model(inputs: Arrays) -> Arrays:
            feed = {signature.inputs[name].name: value for name, value in inputs.items()}
            return session.run(fetches, feed)

        return check_samples(run_model, samples)


def is_savedmodel_export(directory: Path) -> bool:
    """Return whether `write_savedmodel` wrote `directory`."""
    try:
        return {"inputs", "outputs"} <= set(json.loads((directory / _INFO_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
