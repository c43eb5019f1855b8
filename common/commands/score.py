"""birnn score: print a run's metrics and baseline on labelled data."""

from argparse import Namespace
from functools import partial

from ..parsers.files import validate_path_exists
from ..parsers.read_options import ReadOptions
from ..runs.trained_model import TrainedModel
from ..tasks.language.spec import require_language_model


def main(arguments: Namespace) -> None:
    model = TrainedModel(arguments.run)
    model.require_usable()
    spec = model.spec
    spec.inherit_options(model.metadata.options)
    score = spec.score
    if arguments.lines:
        score = partial(require_language_model(spec, model.directory).score, scores_lines=True)
    path = validate_path_exists(arguments.file)
    with model.open_session([*spec.inputs, *spec.outputs, *spec.score_outputs]) as session:
        score(session, path, ReadOptions.from_mapping(vars(arguments)))
