"""The PyTorch snippets of docs/course.md, against the TensorFlow models that the course teaches.

These tests run on a current Python. course_references.py builds the models on birnn's.
"""

import ast
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from birnn_python import ROOT, run_python
from torch import nn

PAGE = (ROOT / "docs" / "course.md").read_text("utf-8")
# The first Python block is TensorFlow, and tests/test_docs.py runs it.
SNIPPETS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1:]


@pytest.fixture(scope="module")
def course():
    namespace = {}
    for snippet in SNIPPETS:
        exec(snippet, namespace)
    return SimpleNamespace(**namespace)


@pytest.fixture(scope="module")
def references():
    def decode_object(fields):
        return torch.tensor(fields["array"]) if "array" in fields else SimpleNamespace(**fields)

    stdout = run_python(Path(__file__).with_name("course_references.py"))
    return json.loads(stdout, object_hook=decode_object)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=1e-5)


def load_linear(linear, kernel, bias):
    linear.load_state_dict({"weight": kernel.T, "bias": bias})


def load_embedding(embedding, matrix):
    embedding.load_state_dict({"weight": matrix})


def group_by_cell(weights):
    """Return (kernel, bias) pairs from a list in which they alternate."""
    return list(zip(weights[::2], weights[1::2], strict=True))


def convert_state(layers):
    """Convert TensorFlow's (c, h) of each layer to PyTorch's (h, c)."""
    c, h = map(torch.stack, zip(*layers))
    return h, c


def extract_definitions(snippet):
    """Return the names that `snippet` defines. Other statements would escape the tests."""
    nodes = [
        node
        for node in ast.parse(snippet).body
        if not isinstance(node, (ast.Import, ast.ImportFrom))
    ]
    assert nodes
    assert all(isinstance(node, (ast.FunctionDef, ast.ClassDef)) for node in nodes)
    return [node.name for node in nodes]


def test_snippets_all_have_tests():
    names = [name for snippet in SNIPPETS for name in extract_definitions(snippet)]
    called_names = re.findall(r"\bcourse\.(\w+)\(", Path(__file__).read_text("utf-8"))
    assert sorted(names) == sorted(set(called_names))


def test_rnn_matches_basic_rnn_cell(course, references):
    expected = references.rnn
    assert_close(course.run_rnn(expected.x, *expected.weights), expected.hidden_states)


def test_language_model_matches_losses_and_truncated_gradients(course, references):
    def build_model(embedding, softmax_w, softmax_b, kernel, bias, forget_bias):
        model = course.LanguageModel(*embedding.shape)
        load_embedding(model.embedding, embedding)
        load_linear(model.output, softmax_w, softmax_b)
        course.load_lstm(model.lstm, kernel, bias, forget_bias)
        return model

    model = build_model(*references.language_model.weights, forget_bias=1.0)
    state = None
    for words, targets, expected_loss, gradients in references.language_model.windows:
        loss, state = course.backpropagate_window(model, words, targets, state)
        assert_close(torch.tensor(loss), expected_loss)
        # Loading the gradients as weights converts them to PyTorch's layout.
        expected = build_model(*gradients, forget_bias=0.0).state_dict()
        expected["lstm.bias_hh_l0"] = expected["lstm.bias_ih_l0"]  # the two biases are summed
        assert_close({name: weight.grad for name, weight in model.named_parameters()}, expected)


def test_load_rnn_fills_only_named_layer(course, references):
    kernel, bias = references.rnn.weights
    rnn = nn.RNN(len(kernel) - len(bias), len(bias), bidirectional=True)
    forward_weight = rnn.weight_hh_l0.clone()
    course.load_rnn(rnn, kernel, bias, suffix="l0_reverse")
    outputs, _ = rnn(references.rnn.x.flip(0))
    assert_close(outputs.flip(0)[:, :, len(bias) :], references.rnn.hidden_states)
    assert torch.equal(rnn.weight_hh_l0, forward_weight)


def test_stacked_lstm_matches_tutorial_03(course, references):
    expected = references.stacked_lstm
    embedding, *cells, softmax_w, softmax_b = expected.weights
    model = course.LanguageModel(*embedding.shape, num_layers=2)
    load_embedding(model.embedding, embedding)
    course.load_stacked_lstm(model.lstm, group_by_cell(cells), forget_bias=0.0)
    load_linear(model.output, softmax_w, softmax_b)
    logits, state = model(expected.words)
    assert_close(logits.flatten(0, 1), expected.logits)
    assert_close(state, convert_state(expected.state))


def test_row_classifier_matches_tutorial_01(course, references):
    expected = references.row_classifier
    output, forward, backward = group_by_cell(expected.weights)
    model = course.RowClassifier(n_input=3, n_hidden=5, n_class=6)
    course.load_lstm(model.lstm, *forward)
    course.load_lstm(model.lstm, *backward, suffix="l0_reverse")
    load_linear(model.output, *output)
    assert_close(model.lstm(expected.images)[0], expected.outputs)
    assert_close(model(expected.images), expected.logits)


def test_packed_lstm_and_masked_loss_match_tutorial_04(course, references):
    expected = references.padding
    *cells, output = group_by_cell(expected.weights[1:])
    lstm, linear = nn.LSTM(4, 5, num_layers=2, batch_first=True), nn.Linear(*output[0].shape)
    course.load_stacked_lstm(lstm, cells)
    load_linear(linear, *output)
    outputs, state = course.run_packed_lstm(lstm, expected.inputs, expected.lengths)
    assert_close(outputs, expected.outputs)
    assert_close(state, convert_state(expected.state))
    loss = course.compute_masked_loss(linear(outputs), expected.targets, expected.lengths)
    assert_close(loss, expected.loss)


def test_tagger_matches_emissions_and_crf_loss(course, references):
    expected = references.tagger
    embedding, *layers, transitions = expected.weights
    forward, backward, output = group_by_cell(layers)
    model = course.Tagger(*embedding.shape, n_hidden=5, tag_count=len(transitions))
    load_embedding(model.embedding, embedding)
    course.load_lstm(model.lstm, *forward)
    course.load_lstm(model.lstm, *backward, suffix="l0_reverse")
    load_linear(model.output, *output)
    model.transitions.data.copy_(transitions)
    emissions = model(expected.tokens, expected.lengths)
    assert_close(emissions, expected.emissions)

    total_loss = sum(
        course.compute_crf_loss(scores[:length], tags[:length], model.transitions)
        for scores, tags, length in zip(emissions, expected.tags, expected.lengths)
    )
    assert_close(total_loss / expected.lengths.sum(), expected.loss)


def test_seq2seq_matches_teacher_forcing_and_greedy_decoding(course, references):
    expected = references.seq2seq
    source_embedding, *encoder = expected.weights[:5]
    target_embedding, *decoder, kernel, bias = expected.weights[5:]
    model = course.Seq2Seq(len(source_embedding), *target_embedding.shape, size=12, num_layers=2)
    load_embedding(model.source_embedding, source_embedding)
    load_embedding(model.target_embedding, target_embedding)
    course.load_stacked_lstm(model.encoder, group_by_cell(encoder))
    course.load_stacked_lstm(model.decoder, group_by_cell(decoder))
    load_linear(model.output, kernel, bias)
    state = model.encode(expected.source, expected.lengths)
    assert_close(model.decode(expected.previous_tokens, state)[0], expected.logits)

    assert len(expected.predictions.unique(dim=0)) > 1  # they depend on the source
    predictions = course.decode_greedily(
        model, expected.source, expected.lengths, expected.go_id, expected.predictions.shape[1]
    )
    assert_close(predictions, expected.predictions)


def test_attention_matches_tutorial_14(course, references):
    expected = references.attention
    attended = course.attend(expected.queries, expected.memory, expected.lengths)
    assert_close(attended, expected.attended)


def test_forecaster_matches_minimal_script(course, references):
    expected = references.forecaster
    cell, output = group_by_cell(expected.weights)
    model = course.Forecaster(*output[0].shape, expected.mean, expected.std)
    course.load_lstm(model.lstm, *cell)
    load_linear(model.output, *output)
    assert_close(model(expected.past), expected.forecast)


def test_transposed_convolution_matches_tutorial_06(course, references):
    expected = references.transposed_convolution
    assert_close(course.convolve_transposed(expected.y, expected.kernel), expected.output)


def test_ridge_loss_matches_tutorial_07(course, references):
    expected = references.ridge
    linear = nn.Linear(3, 1)
    kernel, bias = expected.weights
    load_linear(linear, kernel, torch.tensor([bias]))
    loss = course.compute_ridge_loss(linear, expected.x, expected.y, expected.alpha)
    assert_close(loss.item(), expected.loss)


def test_softmax_loss_matches_tutorial_08(course, references):
    expected = references.softmax
    linear = nn.Linear(6, 4)
    load_linear(linear, *expected.weights)
    loss = course.compute_softmax_loss(linear, expected.images, expected.labels)
    assert_close(loss, expected.loss)
