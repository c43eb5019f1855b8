"""The minimal scripts, against the numbered tutorials and against brute force."""

import ast
from itertools import product

from common import loaders
from common.catalogue import MINIMAL_SCRIPTS
from common.tf1 import tf
from fixture_data import DATA
from helpers import assert_error, create_session, import_script
from minimal_scripts import run_minimal_script

import numpy as np
import pytest


@pytest.mark.parametrize("path", MINIMAL_SCRIPTS.values(), ids=lambda path: path.stem)
def test_script_imports_only_tensorflow_and_one_loader(path):
    imports = [
        (node.module, alias.name)
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("common")
        for alias in node.names
    ]
    assert [module for module, _ in imports] == ["common.loaders", "common.tf1"]


def get_weight_key(variable):
    """Return (layer index, short name), which does not depend on the variable scopes."""
    return int("cell_1/" in variable.name), variable.op.name.rpartition("/")[2]


@pytest.mark.parametrize(
    ("number", "constants", "options"),
    [
        ("02", {}, {"lstm_size": 12}),
        ("03", {"num_of_layers": 2, "forget_bias": 0.0}, {"hidden_size": 12}),
    ],
    ids=["one_layer_as_02", "two_layers_as_03"],
)
def test_language_model_losses_equal_tutorial(graph, number, constants, options):
    """From the same weights, over several updates with the state carried."""
    script = run_minimal_script("language_model", max_words=100, **constants)
    tutorial = import_script(number)
    options = tutorial.Options(batch_size=script.batch_size, num_steps=script.num_steps, **options)
    model = tutorial.build_model(options, len(script.vocabulary))
    weights = dict(zip(map(get_weight_key, script.weights), script.session.run(script.weights)))
    assert len(weights) == len(tf.trainable_variables())

    with create_session() as session:
        for variable in tf.trainable_variables():
            variable.load(weights[get_weight_key(variable)], session)
        state, script_state = (
            session.run(model.initial_state),
            script.session.run(script.initial_state),
        )
        for words, targets in script.cut_into_windows(script.train_text):
            feed = {model.words: words, model.targets: targets, model.initial_state: state}
            if number == "03":
                feed[model.learning_rate] = script.learning_rate
            loss = model.cost if number == "03" else model.loss
            expected, state, _ = session.run([loss, model.final_state, model.train_op], feed)
            feed = {script.words: words, script.target: targets, script.initial_state: script_state}
            fetches = [script.loss, script.final_state, script.train_op]
            actual, script_state, _ = script.session.run(fetches, feed)
            assert actual == pytest.approx(expected, rel=1e-4)


def test_crf_matches_enumeration_of_paths():
    script = run_minimal_script("bilstm_crf", epoch_count=0)
    random = np.random.RandomState(0)
    emissions, transitions, lengths = random.randn(3, 4, 4), random.randn(4, 4), [4, 1, 3]
    tags = random.randint(4, size=[3, 4])
    script.transitions.load(transitions, script.session)

    total_loss = 0.0
    for scores, true_path, length in zip(emissions, tags, lengths):
        path_scores = {
            path: scores[range(length), path].sum() + transitions[path[:-1], path[1:]].sum()
            for path in product(range(4), repeat=length)
        }
        total_loss += np.logaddexp.reduce(list(path_scores.values()))
        total_loss -= path_scores[tuple(true_path[:length])]
        best_path = max(path_scores, key=path_scores.get)
        assert tuple(script.viterbi(scores[:length], transitions)) == best_path
    feed = {(script.tokens, script.tags, script.lengths): (tags, tags, np.array(lengths))}
    loss = script.session.run(script.loss, {**feed, script.emissions: emissions})
    assert loss == pytest.approx(total_loss / sum(lengths), rel=1e-5)


@pytest.mark.parametrize("constant", ["is_bidirectional", "use_crf"])
def test_bilstm_crf_constant_removes_its_component(constant):
    script = run_minimal_script("bilstm_crf", epoch_count=1, **{constant: False})
    emissions = [
        script.session.run(script.emissions, {script.tokens: [[2, last]], script.lengths: [2]})
        for last in (3, 4)
    ]
    reads_future = not np.array_equal(emissions[0][0, 0], emissions[1][0, 0])
    assert reads_future == script.is_bidirectional
    assert script.session.run(script.transitions).any() == script.use_crf


def test_forecast_validates_on_later_steps_than_it_trains_on():
    script = run_minimal_script("forecast", update_count=0)
    past, future = script.cut_into_windows(np.array([*range(11), np.nan, 12]))
    assert (past.tolist(), future.tolist()) == ([list(range(8))], [[8, 9, 10]])
    np.testing.assert_array_equal(script.train_future[-1], script.series[137:140])
    np.testing.assert_array_equal(script.valid_past[0], script.series[140:148])
    seasonal_naive = script.forecasts["the seasonal naive forecast"]
    np.testing.assert_array_equal(seasonal_naive[0], script.series[148 - 7 : 151 - 7])


@pytest.mark.parametrize(
    ("load", "arguments"),
    [(loaders.load_pm25, ["shops.csv", "sales"]), (loaders.load_hkcancor, ["names.bio"])],
    ids=["several_series", "entity_tags"],
)
def test_loader_refuses_data_of_another_kind(load, arguments):
    path = str(DATA / arguments[0])
    with pytest.raises(SystemExit) as exception_info:
        load(path, *arguments[1:])
    assert_error(exception_info.value.__context__, "unsupported_data", path=path)
