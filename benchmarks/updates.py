"""Time one update of 01 and 03, and one word of 03's test pass. Prints seconds as JSON."""

import json
import runpy
import sys
from pathlib import Path
from typing import Dict

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common import placeholders, reader
from common.catalogue import TUTORIALS
from common.demonstrations import agree
from common.runtime.speedups import transpose_weights_once
from common.session import session_config
from common.tasks import classify, language
from common.tf1 import tf

import numpy as np
from timing import time_function


def create_session() -> tf.Session:
    session = tf.Session(config=session_config())
    session.run(tf.global_variables_initializer())
    return session


def time_mnist() -> Dict[str, float]:
    tutorial = runpy.run_path(str(TUTORIALS["01"]))
    x, y = placeholders.floats("x", None, 28, 28), placeholders.floats("y", None, 10)
    head = tf.Variable(tf.random_normal([512, 10])), tf.Variable(tf.random_normal([10]))
    cost = tf.losses.softmax_cross_entropy(y, tutorial["BiRNN"](x, *head, 256)[0])
    optimizer = tf.train.AdamOptimizer(0.01).minimize(cost)
    transpose_weights_once()
    feed = {(x, y): classify.load(tutorial["Options"]()).batch(np.arange(128))}
    with create_session() as sess:
        return {"01 update": time_function(lambda: sess.run([optimizer, cost], feed))}


def time_ptb() -> Dict[str, float]:
    tutorial = runpy.run_path(str(TUTORIALS["03"]))
    options = tutorial["Options"]()
    corpus = language.load(options)
    model = tutorial["build_model"](options, len(corpus.vocabulary))
    weights = embedding, *_, softmax_w, softmax_b = tf.trainable_variables()

    def build_per_step_loss(words: object, targets: object) -> tuple:
        """Return (initial state, final state, loss), with a softmax per step as in post 2."""
        with tf.variable_scope("Model/RNN", reuse=True):
            cells = [tf.contrib.rnn.BasicLSTMCell(200, forget_bias=0.0) for _ in range(2)]
            stack = tf.contrib.rnn.MultiRNNCell(cells)
            outputs, initial_state, state = tutorial["unroll"](stack, tf.gather(embedding, words))
        loss = sum(
            tf.losses.sparse_softmax_cross_entropy(target, output @ softmax_w + softmax_b)
            for output, target in zip(outputs, tf.unstack(targets, axis=1))
        )
        return initial_state, state, loss

    *_, loss = build_per_step_loss(model.words, model.targets)
    gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), 5)
    optimizer = tf.train.GradientDescentOptimizer(1.0)
    per_step_train_op = optimizer.apply_gradients(zip(gradients, weights))
    word, target = (tf.placeholder(tf.int32, [1, 1]) for _ in range(2))
    initial_state, next_state, word_loss = build_per_step_loss(word, target)
    token_ids = corpus.test[:2000]

    def evaluate_word_by_word() -> float:
        state, total_loss = sess.run(initial_state), 0.0
        for word_id, target_id in zip([corpus.start, *token_ids], token_ids):
            feed = {word: [[word_id]], target: [[target_id]], initial_state: state}
            state, loss = sess.run([next_state, word_loss], feed)
            total_loss += float(loss)
        return reader.to_perplexity(total_loss / len(token_ids))

    def evaluate_in_windows() -> float:
        return reader.perplexity(sess, token_ids, corpus.start)

    words, targets = tutorial["cut_into_windows"](corpus.train, 20, 20)[0]
    feed = {model.words: words, model.targets: targets, model.learning_rate: 1.0}
    with create_session() as sess:
        update = time_function(lambda: sess.run(model.train_op, feed))
        per_step_update = time_function(lambda: sess.run(per_step_train_op, feed))
        windowed_pass = time_function(evaluate_in_windows, 5)
        word_by_word_pass = time_function(evaluate_word_by_word, 1)
        if not agree(evaluate_in_windows(), evaluate_word_by_word()):
            sys.exit("the two test passes give different perplexities")
    return {
        "03 update": update,
        "03 update: post 2's softmax per step": per_step_update,
        "03 test word": windowed_pass / len(token_ids),
        "03 test word: one word a call": word_by_word_pass / len(token_ids),
    }


if __name__ == "__main__":
    results = {}
    for benchmark in (time_mnist, time_ptb):
        with tf.Graph().as_default():
            results.update(benchmark())
    print(json.dumps(results))
