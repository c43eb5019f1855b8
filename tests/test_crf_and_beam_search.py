"""Tutorial 13's CRF and tutorial 14's beam search and attention, against reference results."""

from itertools import product

from common.runtime import TF1, get_installed_runtime
from common.tasks.seq2seq import EOS, GO, PAD
from common.tf1 import tf
from helpers import create_session, import_script

import numpy as np
import pytest

TAG_COUNT = 3
START_STOP = TAG_COUNT  # the id of the start/stop tag
LENGTHS = np.array([5, 1, 3, 4], np.int32)
VOCABULARY_SIZE = 4
MAX_OUTPUT_LENGTH = 3


def run_crf(logits, transitions, labels):
    """Return the log-likelihood of each sentence's `labels`, and its Viterbi path."""
    tutorial = import_script("13")
    is_token = np.arange(labels.shape[1]) < LENGTHS[:, None]
    path = np.where(is_token, labels, START_STOP)
    path = np.pad(path, [[0, 0], [0, 1]], constant_values=START_STOP)
    emissions = tutorial.build_emissions(tf.constant(logits), LENGTHS)
    transitions, path = tf.constant(transitions), tf.constant(path.T, tf.int32)
    log_likelihoods, best_paths = create_session().run(
        [
            tutorial.compute_log_likelihood(emissions, transitions, path),
            tutorial.decode_viterbi(emissions, transitions),
        ]
    )
    return log_likelihoods, [row[:length].tolist() for row, length in zip(best_paths.T, LENGTHS)]


def generate_crf_inputs(seed):
    """Return random logits, transition scores and labels."""
    random = np.random.RandomState(seed)
    logits = 3 * random.randn(len(LENGTHS), LENGTHS.max(), TAG_COUNT).astype("float32")
    transitions = 2 * random.randn(TAG_COUNT + 1, TAG_COUNT + 1).astype("float32")
    return logits, transitions, random.randint(TAG_COUNT, size=logits.shape[:2])


@pytest.mark.parametrize("seed", range(4), ids="seed_{}".format)
def test_crf_matches_brute_force(graph, seed):
    logits, transitions, labels = generate_crf_inputs(seed)
    log_likelihoods, best_paths = run_crf(logits, transitions, labels)
    for row, length in enumerate(LENGTHS):
        scores = {
            path: logits[row, range(length), path].sum()
            + transitions[(START_STOP, *path), (*path, START_STOP)].sum()
            for path in product(range(TAG_COUNT), repeat=length)
        }
        expected = scores[tuple(labels[row, :length])] - np.logaddexp.reduce(list(scores.values()))
        assert log_likelihoods[row] == pytest.approx(expected, abs=1e-4)
        assert tuple(best_paths[row]) == max(scores, key=scores.get)


@pytest.mark.skipif(get_installed_runtime() != TF1, reason="needs tf.contrib.crf")
def test_crf_matches_tf_contrib_crf(graph):
    logits, transitions, labels = generate_crf_inputs(7)
    transitions[START_STOP] = transitions[:, START_STOP] = 0  # tf.contrib.crf has no such tag
    log_likelihoods, best_paths = run_crf(logits, transitions, labels)

    inputs, lengths = tf.constant(logits), tf.constant(LENGTHS)
    tag_transitions = tf.constant(transitions[:TAG_COUNT, :TAG_COUNT])
    expected_log_likelihoods, _ = tf.contrib.crf.crf_log_likelihood(
        inputs, tf.constant(labels, tf.int32), lengths, tag_transitions
    )
    expected_paths, _ = tf.contrib.crf.crf_decode(inputs, tag_transitions, lengths)
    expected_log_likelihoods, expected_paths = create_session().run(
        [expected_log_likelihoods, expected_paths]
    )
    np.testing.assert_allclose(log_likelihoods, expected_log_likelihoods, atol=1e-4)
    assert best_paths == [path[:length].tolist() for path, length in zip(expected_paths, LENGTHS)]


def build_stub_decoder(seed):
    """Return a table of log-probabilities, a decoder step that reads it, and 3 initial states.

    The state is an integer that encodes all the previous tokens, and selects a row of the table.
    """
    state_count = 3 * VOCABULARY_SIZE ** (MAX_OUTPUT_LENGTH + 1)
    logits = 2 * np.random.RandomState(seed).randn(state_count, VOCABULARY_SIZE)
    logits[:, PAD] = -30
    logits[:, EOS] -= 3  # so that most outputs have several tokens
    table = (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype("float32")

    def decode_step(token, state):
        state = state * VOCABULARY_SIZE + token
        return tf.gather(table, state), state

    return table, decode_step, tf.placeholder_with_default([0, 1, 2], [None])


@pytest.mark.parametrize("seed", range(4), ids="seed_{}".format)
def test_wide_beam_search_matches_brute_force(graph, seed):
    table, decode_step, initial_states = build_stub_decoder(seed)
    width = VOCABULARY_SIZE**MAX_OUTPUT_LENGTH
    outputs = import_script("14").beam_search(decode_step, initial_states, MAX_OUTPUT_LENGTH, width)
    for initial_state, (tokens, probability) in enumerate(zip(*create_session().run(outputs))):
        scores = {}
        for path in product(range(VOCABULARY_SIZE), repeat=MAX_OUTPUT_LENGTH):
            hypothesis = path[: path.index(EOS) + 1] if EOS in path else path
            state, scores[hypothesis] = initial_state, 0
            for previous_token, token in zip((GO, *hypothesis), hypothesis):
                state = state * VOCABULARY_SIZE + previous_token
                scores[hypothesis] += table[state, token]
        best = max(scores, key=scores.get)
        assert tuple(tokens[tokens != PAD]) == best
        assert probability == pytest.approx(np.exp(scores[best]), rel=1e-4)


def test_beam_search_of_width_1_matches_greedy_decode(graph):
    _, decode_step, initial_states = build_stub_decoder(9)
    beam = import_script("14").beam_search(decode_step, initial_states, MAX_OUTPUT_LENGTH, width=1)
    greedy = import_script("09").greedy_decode(decode_step, initial_states, MAX_OUTPUT_LENGTH)
    beam, greedy = create_session().run([beam, greedy])
    np.testing.assert_array_equal(beam[0], greedy[0])
    np.testing.assert_allclose(beam[1], greedy[1], rtol=1e-4)


def test_attention_matches_numpy(graph):
    random = np.random.RandomState(0)
    queries, memory = (random.randn(len(LENGTHS), steps, 6).astype("float32") for steps in (2, 5))
    contexts, _ = create_session().run(import_script("14").attend(queries, memory, LENGTHS))
    for query, keys, length, context in zip(queries, memory, LENGTHS, contexts):
        weights = np.exp(query @ keys[:length].T)
        expected = weights / weights.sum(axis=1, keepdims=True) @ keys[:length]
        np.testing.assert_allclose(context, expected, atol=1e-5)
