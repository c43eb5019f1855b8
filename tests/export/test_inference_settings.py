"""An export has the inference setting of flags, dropout and statistics, or is refused."""

from common.tf1 import tf

import numpy as np
import pytest
from onnx_helpers import assert_export_computes, assert_onnx_export_fails, export_onnx, save_model

X = np.random.RandomState(0).randn(3, 4).astype(np.float32)


def wrap_in_model(transform):
    """Return a builder of two dense layers with `transform` between them."""

    def build_model():
        hidden = tf.layers.dense(tf.placeholder(tf.float32, [None, 4], "x"), 5)
        return tf.identity(tf.layers.dense(transform(hidden), 2), "y")

    return build_model


def create_flag(name="flag"):
    return tf.placeholder(tf.bool, [], name)


def create_rate():
    return tf.placeholder(tf.float32, [], "rate")


def apply_manual_dropout(x, keep_prob):
    return x * tf.floor(keep_prob + tf.random_uniform(tf.shape(x))) / keep_prob


def apply_legacy_dropout(x, keep_prob):
    """The ops of tf.nn.dropout up to TensorFlow 1.13."""
    return x / keep_prob * tf.floor(keep_prob + tf.random_uniform(tf.shape(x)))


def apply_dropout_and_scaling(x):
    keep_prob = create_rate()
    return tf.nn.dropout(x, keep_prob) * keep_prob


# By name: the transform, and the feed that is inference.
PROVABLE_SETTINGS = {
    "keep_prob": (lambda x: tf.nn.dropout(x, create_rate()), {"rate": 1}),
    "rate": (lambda x: tf.nn.dropout(x, rate=create_rate()), {"rate": 0}),
    "legacy_dropout": (lambda x: apply_legacy_dropout(x, create_rate()), {"rate": 1}),
    "inverted_flag": (lambda x: tf.layers.dropout(x, training=~create_flag()), {"flag": True}),
    "flag_in_rate": (
        lambda x: tf.nn.dropout(x, rate=0.5 * tf.cast(create_flag(), tf.float32)),
        {"flag": False},
    ),
    "flag_without_effect": (
        lambda x: tf.cond(create_flag(), lambda: tf.nn.dropout(x, 1.0), lambda: x),
        {"flag": False},
    ),
    "batch_norm": (
        lambda x: tf.layers.batch_normalization(x, training=~create_flag()),
        {"flag": True},
    ),
}


@pytest.mark.parametrize("name", PROVABLE_SETTINGS)
def test_export_proves_inference_setting(tmp_path, name):
    transform, setting = PROVABLE_SETTINGS[name]
    expected = save_model(tmp_path, wrap_in_model(transform), {"x": X, **setting})
    [(tensor, value)] = setting.items()
    assert f"fixed: {tensor} = {value}\n" in export_onnx(tmp_path)
    assert_export_computes(tmp_path, expected, x=X)


@pytest.mark.parametrize("apply_dropout", [tf.nn.dropout, apply_legacy_dropout])
def test_export_disables_dropout_with_constant_rate(tmp_path, apply_dropout):
    save_model(tmp_path, wrap_in_model(lambda x: apply_dropout(x, 0.6)))
    assert "dropout: off" in export_onnx(tmp_path)
    weights = tf.train.load_checkpoint(str(tmp_path / "model")).get_tensor
    assert_export_computes(tmp_path, X @ weights("dense/kernel") @ weights("dense_1/kernel"), x=X)


def test_export_keeps_rate_with_another_use_as_input(tmp_path):
    expected = save_model(tmp_path, wrap_in_model(apply_dropout_and_scaling), {"x": X, "rate": 1})
    export_onnx(tmp_path)
    assert_export_computes(tmp_path, expected / 2, x=X, rate=np.array(0.5, np.float32))


# By name: the transform, the error code, and the value for --fix that resolves it.
UNPROVABLE_SETTINGS = {
    "manual_dropout": (lambda x: apply_manual_dropout(x, create_rate()), "random_output", 1),
    "other_flag": (
        lambda x: tf.cond(create_flag("rate"), lambda: -x, lambda: x),
        "unproven_flag",
        1,
    ),
    "flag_as_factor": (lambda x: x * tf.cast(create_flag("rate"), tf.float32), "unproven_flag", 1),
}


@pytest.mark.parametrize("name", UNPROVABLE_SETTINGS)
def test_export_requires_fix_for_unprovable_setting(tmp_path, name):
    transform, code, value = UNPROVABLE_SETTINGS[name]
    expected = save_model(tmp_path, wrap_in_model(transform), {"x": X, "rate": value})
    assert "--fix rate=" in assert_onnx_export_fails(code, tmp_path, option="--fix")
    export_onnx(tmp_path, "--fix", f"rate={value}")
    assert_export_computes(tmp_path, expected, x=X)


@pytest.mark.parametrize("options", [("--fix", "rate=0.5"), ("--inputs", "x", "rate")])
def test_export_does_not_override_named_dropout_rate(tmp_path, options):
    save_model(tmp_path, wrap_in_model(PROVABLE_SETTINGS["keep_prob"][0]))
    assert_onnx_export_fails("random_output", tmp_path, *options)


def test_export_rejects_dropout_with_mismatched_scale(tmp_path):
    def transform(x):
        return x / 0.5 * tf.floor(0.9 + tf.random_uniform(tf.shape(x)))

    save_model(tmp_path, wrap_in_model(transform))
    assert_onnx_export_fails("random_output", tmp_path)


def apply_fused_batch_norm(x):
    images = tf.reshape(x, [-1, 1, 1, 5])
    return tf.layers.batch_normalization(images, training=True, fused=True)


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: tf.layers.batch_normalization(x, training=True),
        apply_fused_batch_norm,
        lambda x: x - tf.reduce_mean(x, 0),
    ],
    ids=["moments", "fused", "manual"],
)
def test_export_rejects_batch_statistics(tmp_path, transform):
    save_model(tmp_path, wrap_in_model(transform))
    assert_onnx_export_fails("batch_statistics", tmp_path, option="--capture")


def test_export_accepts_layer_statistics_and_pooling_over_first_axis(tmp_path):
    def transform(x):
        mean, _ = tf.nn.moments(x, [1], keep_dims=True)
        return tf.reduce_mean(tf.stack([x - mean, x]), 0)

    expected = save_model(tmp_path, wrap_in_model(transform), {"x": X})
    export_onnx(tmp_path, "--outputs", "y")
    assert_export_computes(tmp_path, expected, x=X)


def test_export_accepts_moving_statistics_that_another_copy_updates(tmp_path):
    def transform(x):
        tf.layers.batch_normalization(x, training=True, name="norm")
        return tf.layers.batch_normalization(x, training=False, name="norm", reuse=True)

    expected = save_model(tmp_path, wrap_in_model(transform), {"x": X})
    export_onnx(tmp_path, "--outputs", "y")
    assert_export_computes(tmp_path, expected, x=X)


@pytest.mark.parametrize("name", ["ExponentialMovingAverage", "shadow"])
def test_export_rejects_moving_average_weights(tmp_path, name):
    def transform(x):
        tf.train.ExponentialMovingAverage(0.9, name=name).apply(tf.trainable_variables())
        return x

    save_model(tmp_path, wrap_in_model(transform))
    assert_onnx_export_fails("moving_average_weights", tmp_path, option="--capture")
