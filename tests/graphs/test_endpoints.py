"""Choosing a graph's output, and listing its candidates. No graph is run."""

from common.graphs.candidates import Candidates
from common.graphs.cutting import normalize_graph
from common.graphs.dataflow import Dataflow
from common.graphs.endpoints import choose_outputs
from common.runtime import TF1, get_installed_runtime
from common.tf1 import tf
from helpers import expect_error

import pytest

requires_contrib = pytest.mark.skipif(get_installed_runtime() != TF1, reason="requires tf.contrib")


def analyze_head(build_head):
    """Return the dataflow of `build_head`(scores, labels), where both are [batch, 2]."""
    with tf.Graph().as_default() as graph:
        hidden = tf.layers.dense(tf.placeholder(tf.float32, [None, 4], "x"), 3, name="hidden")
        scores = tf.identity(tf.layers.dense(hidden, 2), "scores")
        build_head(scores, tf.placeholder(tf.float32, [None, 2], "labels"))
        weights = [variable.op.name for variable in tf.trainable_variables()]
    return Dataflow(normalize_graph(graph.as_graph_def()), weights, [])


def add_cross_entropy(scores, labels):
    return tf.losses.softmax_cross_entropy(labels, scores)


def add_manual_log_loss(scores, labels):
    p = tf.clip_by_value(tf.sigmoid(scores, "y"), 1e-7, 1)
    tf.reduce_sum(labels * tf.log(p) + (1 - labels) * tf.log(1 - p))


def add_rounded_accuracy(scores, labels):
    tf.losses.sigmoid_cross_entropy(labels, scores)
    tf.reduce_mean(tf.cast(tf.equal(tf.round(tf.sigmoid(scores, "y")), labels), tf.float32))


def add_denormalized_prediction(scores, labels):
    tf.reduce_mean(tf.square(scores - labels))
    tf.add(scores * 10, 3, "y")


def add_sampled_choice(scores, labels):
    add_cross_entropy(scores, labels)
    tf.nn.softmax(scores, name="y")
    tf.squeeze(tf.multinomial(scores, 1))


def add_second_head(scores, _labels):
    tf.layers.dense(tf.get_default_graph().get_tensor_by_name("hidden/BiasAdd:0"), 7)
    tf.layers.dense(scores, 1, tf.sigmoid)


def add_embedding_output(scores, labels):
    add_cross_entropy(scores, labels)
    tf.nn.l2_normalize(tf.get_default_graph().get_tensor_by_name("hidden/BiasAdd:0"))


def add_gaussian_loss(scores, labels):
    mean, log_variance = scores[:, :1], scores[:, 1:]
    tf.reduce_sum(tf.square(mean - labels) / tf.exp(log_variance) + log_variance)


def add_split_gaussian_loss(scores, labels):
    mean, log_variance = tf.split(scores, 2, axis=1)
    tf.reduce_sum(tf.square(tf.tanh(mean) - labels) / tf.exp(log_variance) + log_variance)


def add_sampled_softmax_with_tied_weights(scores, labels):
    [kernel] = tf.trainable_variables("dense/kernel")
    ids = tf.cast(labels[:, :1], tf.int64)
    tf.reduce_sum(tf.nn.sampled_softmax_loss(kernel, tf.zeros([3]), ids, scores, 2, 3))


def add_attention_pooling(scores, labels):
    pooled = tf.reduce_sum(tf.nn.softmax(scores) * scores, 1)
    tf.reduce_sum(tf.nn.relu(1 - labels[:, 0] * pooled))


@pytest.mark.parametrize(
    ("build_head", "expected"),
    [
        (add_cross_entropy, "scores"),
        (add_manual_log_loss, "y"),
        (add_rounded_accuracy, "y"),
        (add_denormalized_prediction, "y"),
        (add_sampled_choice, "y"),
        (lambda scores, labels: tf.nn.l2_loss(labels - tf.tanh(scores, "y")), "y"),
        (lambda scores, _: tf.argmax(scores, 1), "scores"),
    ],
    ids=["cross_entropy", "log_loss", "accuracy", "denormalized", "sampled", "l2_loss", "argmax"],
)
def test_choose_outputs_finds_only_prediction(build_head, expected):
    assert choose_outputs(analyze_head(build_head), "model") == [expected]


@pytest.mark.parametrize(
    ("build_head", "code"),
    [
        (add_second_head, "ambiguous_output"),
        (add_embedding_output, "ambiguous_output"),
        (add_gaussian_loss, "ambiguous_output"),
        (add_split_gaussian_loss, "ambiguous_output"),
        (add_sampled_softmax_with_tied_weights, "output_not_found"),
        (add_attention_pooling, "output_not_found"),
        (lambda scores, labels: tf.nn.l2_loss(tf.log1p(scores) - labels), "output_not_found"),
        (lambda scores, labels: scores - labels, "output_not_found"),
    ],
    ids=[
        "two_heads",
        "embedding",
        "gaussian",
        "split_gaussian",
        "sampled_softmax",
        "attention",
        "log",
        "residual",
    ],
)
def test_choose_outputs_rejects_unprovable_choice(build_head, code):
    with expect_error(code, option="--outputs"):
        choose_outputs(analyze_head(build_head), "model")


def analyze_crf(is_decoded):
    def build_head(scores, labels):
        logits = tf.reshape(scores, [1, -1, 2], "logits")
        tags, lengths = tf.cast(labels[None, :, 0], tf.int32), tf.shape(scores)[:1]
        likelihood, transitions = tf.contrib.crf.crf_log_likelihood(logits, tags, lengths)
        tf.reduce_sum(likelihood)
        if is_decoded:
            decoded, _ = tf.contrib.crf.crf_decode(logits, transitions, lengths)
            tf.metrics.accuracy(tags, tf.identity(decoded, "tags"))

    return analyze_head(build_head)


@requires_contrib
def test_choose_outputs_finds_logits_and_transitions_of_crf_loss():
    assert choose_outputs(analyze_crf(is_decoded=False), "model") == ["logits", "transitions"]


@requires_contrib
def test_list_by_role_starts_with_crf_tags_that_metric_reads():
    flow = analyze_crf(is_decoded=True)
    assert list(Candidates(flow).list_by_role())[:3] == ["tags", "logits", "transitions"]
    assert choose_outputs(flow, "model") == ["tags"]
