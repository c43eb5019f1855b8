"""Finding and reading the files of a checkpoint."""

import os

from common.graphs.loading import load_external_model
from common.tf1 import tf
from helpers import expect_error

import numpy as np
import pytest

VALUES = np.arange(10, dtype=np.float32).reshape(5, 2)


def save_partitioned_variable(prefix, **saver_options):
    """Save VALUES in two parts on two devices, which a sharded Saver writes to two files."""
    config = tf.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        with tf.device(lambda op: f"/cpu:{int('part_1' in op.name)}"):
            parts = tf.get_variable("table", VALUES.shape, partitioner=tf.fixed_size_partitioner(2))
        for part, values in zip(parts, np.split(VALUES, [3])):
            part.load(values, session)
        tf.train.Saver(**saver_options).save(session, prefix)


def assert_parts_load(path):
    weights = load_external_model(path).weights
    np.testing.assert_equal(dict(weights), {"table/part_0": VALUES[:3], "table/part_1": VALUES[3:]})


@pytest.mark.parametrize("name", [".", "model-3", "model-3.meta", "model-3-00001-of-00002"])
def test_load_reads_sharded_v1_checkpoint(tmp_path, name):
    (tmp_path / "saved").mkdir()
    prefix = str(tmp_path / "saved" / "model-3")
    save_partitioned_variable(prefix, sharded=True, write_version=tf.train.SaverDef.V1)
    assert_parts_load(tmp_path / "saved" / name)
    (tmp_path / "saved").rename(tmp_path / "[moved]")
    assert_parts_load(tmp_path / "[moved]" / name)


@pytest.mark.parametrize("name", [".", ".meta", ".index"])
def test_load_reads_checkpoint_whose_prefix_is_directory(tmp_path, name):
    save_partitioned_variable(os.path.join(tmp_path, ""))
    assert_parts_load(tmp_path / name)
    (tmp_path / "checkpoint").unlink()
    assert_parts_load(tmp_path / name)


def test_load_rejects_graph_of_other_shapes(tmp_path):
    for step in (1, 2):
        with tf.Graph().as_default(), tf.Session() as session:
            session.run(tf.get_variable("bias", [step]).initializer)
            tf.train.Saver().save(
                session, str(tmp_path / "model"), step, write_meta_graph=step == 1
            )
    with expect_error("graph_mismatch"):
        load_external_model(tmp_path)
