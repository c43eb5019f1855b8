"""A run's stored graph is opened through the op allowlist."""

from common.runs.trained_model import TrainedModel
from common.tf1 import tf
from edited_scripts import HOUSES, run_edited
from fixture_data import extract_stored_runs
from helpers import assert_error, run_in_process

import pytest

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def run_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(extract_stored_runs(4, tmp_path / "runs"))
    return tmp_path / "runs" / "07"


def add_file_write(directory, node_name):
    """Make node `node_name` of the run in `directory` wait for a file write. Return the file."""
    marker_file, graph_file = directory / "marker.txt", directory / "model.meta"
    with tf.Graph().as_default() as graph:
        tf.io.write_file(str(marker_file), "written", name="write")
    meta_graph = tf.MetaGraphDef.FromString(graph_file.read_bytes())
    meta_graph.graph_def.node.extend(graph.as_graph_def().node)
    [node] = [node for node in meta_graph.graph_def.node if node.name == node_name]
    node.input.append("^write")
    graph_file.write_bytes(meta_graph.SerializeToString())
    return marker_file


def test_predict_rejects_output_that_writes_file(run_directory):
    marker_file = add_file_write(run_directory, "prediction")
    error = run_in_process("predict", run_directory, "houses.csv", status=2).error
    assert_error(error, "op_not_allowed", path=run_directory)
    assert "WriteFile" in str(error) and not marker_file.exists()


def test_stored_restore_op_never_runs(run_directory):
    expected = run_in_process("predict", run_directory, "houses.csv").stdout
    marker_file = add_file_write(run_directory, "save/restore_all")
    assert run_in_process("predict", run_directory, "houses.csv").stdout == expected
    with TrainedModel(run_directory).open_session() as session:
        assert "WriteFile" not in {op.type for op in session.graph.get_operations()}
    assert not marker_file.exists()


def test_edited_script_with_unlisted_op_trains_and_names_op(tmp_path):
    new = "tf.matmul(tf.reshape(tf.py_func(abs, [x], x.dtype), tf.shape(x)), weights)"
    result = run_edited(tmp_path, "08", ("tf.matmul(x, weights)", new))
    assert "PyFunc" in result.stderr
    error = run_in_process("predict", result.directory, HOUSES, status=2).error
    assert_error(error, "op_not_allowed")


def test_edited_script_with_print_op_predicts(tmp_path):
    new = "tf.matmul(tf.Print(x, [x], first_n=0), weights)"
    result = run_edited(tmp_path, "08", ("tf.matmul(x, weights)", new))
    assert run_in_process("predict", result.directory, HOUSES).stdout
