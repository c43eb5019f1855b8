"""The samples and the tolerance of the parity check."""

from common.export.parity import OutputMismatchError, check_output, check_samples, record_samples
from common.tf1 import tf

import numpy as np
import pytest


@pytest.mark.parametrize(("magnitude", "tolerance"), [(0.01, 1e-5), (5, 1e-3), (1000, 0.1)])
def test_check_output_scales_tolerance_with_magnitude(magnitude, tolerance):
    expected = np.array([0.0, magnitude])
    assert check_output("y", expected + 0.9 * tolerance, expected) == pytest.approx(0.9 * tolerance)
    with pytest.raises(OutputMismatchError):
        check_output("y", expected + 1.1 * tolerance, expected)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [([np.nan], [1.0]), ([[1.0]], [1.0]), ([1_000_001], [1_000_000])],
    ids=["nan", "other_shape", "integer_off_by_one"],
)
def test_check_output_rejects_mismatch(actual, expected):
    with pytest.raises(OutputMismatchError):
        check_output("y", np.array(actual), np.array(expected))


def record_reversals(encode_ids, is_time_major=False):
    """Return the samples of a graph that reverses `encode_ids` within each row's length."""
    with tf.Graph().as_default(), tf.Session() as session:
        ids, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
        encoded = encode_ids(tf.transpose(ids) if is_time_major else ids)
        # ReverseSequence rejects lengths of another batch size, or beyond the last step.
        y = tf.reverse_sequence(encoded, lengths, seq_axis=1)
        return record_samples(session, {"ids": ids, "lengths": lengths}, {"y": y})


@pytest.mark.parametrize("is_time_major", [False, True], ids=["batch_major", "time_major"])
def test_record_samples_covers_sizes_empty_rows_and_padding(is_time_major):
    samples = record_reversals(lambda ids: tf.one_hot(ids, 9), is_time_major)
    shapes = [sample.outputs["y"].shape[:2] for sample in samples]
    assert (1, 1) in shapes and len(set(shapes)) == len(samples) > 4
    assert any(batch_size < step_count for batch_size, step_count in shapes)
    assert min(sample.inputs["lengths"].min() for sample in samples) == 0
    assert {int(value) for sample in samples for value in sample.inputs["ids"].flat} == {
        *range(-1, 9)
    }


def test_record_samples_omits_batch_that_graph_rejects():
    samples = record_reversals(lambda ids: tf.gather(tf.eye(9), ids))
    assert len(samples) > 1 and all(sample.inputs["ids"].min() >= 0 for sample in samples)


def test_check_samples_detects_fault_in_padding_alone():
    samples = record_reversals(lambda ids: tf.one_hot(ids, 9))

    def run_with_wrapped_ids(inputs):
        y = np.eye(9)[inputs["ids"]]  # id -1 selects the last row, where TensorFlow gives zeros
        for row, length in zip(y, inputs["lengths"]):
            row[:length] = row[:length][::-1].copy()
        return {"y": y}

    assert check_samples(run_with_wrapped_ids, samples[:1]) == 0
    with pytest.raises(OutputMismatchError):
        check_samples(run_with_wrapped_ids, samples)


def test_record_samples_shortens_lengths_after_pooling():
    samples = record_reversals(lambda ids: tf.one_hot(ids, 9)[:, ::8])
    assert all(sample.inputs["lengths"].max() <= sample.outputs["y"].shape[1] for sample in samples)
    assert max(sample.inputs["lengths"].max() for sample in samples) > 1
