"""Saving a small TF1 graph, exporting it to ONNX, and running the export."""

import base64
import io

from common.tf1 import tf

import numpy as np
from export_helpers import assert_export_fails, run_export

ONNX_FILE = "exported.onnx"


def save_model(directory, build_model, feed=None, source_format="checkpoint", **saver_options):
    """Save the graph of `build_model`, and return the value of its result for `feed`, if given."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        outputs = build_model()
        session.run(tf.global_variables_initializer())
        if source_format == "checkpoint":
            tf.train.Saver(**saver_options).save(session, str(directory / "model"))
        elif source_format == "frozen":
            frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
            (directory / "model.pb").write_bytes(frozen.SerializeToString())
        else:
            inputs = {"in": graph.get_tensor_by_name("x:0")}
            tf.saved_model.simple_save(session, str(directory / "model"), inputs, {"out": outputs})
        return feed and session.run(outputs, {f"{name}:0": value for name, value in feed.items()})


def export_onnx(directory, *options, source="."):
    """Export the model `source` in `directory` to ONNX_FILE there, and return the report."""
    return run_export(directory / source, directory / ONNX_FILE, *options, format="onnx").stdout


def assert_onnx_export_fails(code, directory, *options, **keywords):
    target = directory / ONNX_FILE
    return assert_export_fails(code, directory, target, *options, format="onnx", **keywords)


def open_onnx_session(directory):
    import onnxruntime

    return onnxruntime.InferenceSession(str(directory / ONNX_FILE))


def assert_export_computes(directory, expected, **inputs):
    """Assert that the first output of the export in `directory` is `expected` for `inputs`."""
    np.testing.assert_allclose(
        open_onnx_session(directory).run(None, inputs)[0], expected, atol=1e-5
    )


def load_sample(session):
    encoded = session.get_modelmeta().custom_metadata_map["birnn_sample"]
    return np.load(io.BytesIO(base64.b64decode(encoded)))
