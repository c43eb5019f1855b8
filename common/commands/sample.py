"""birnn sample: continue a prompt with a language model."""

from argparse import Namespace
from functools import partial

import numpy as np

from ..runs.trained_model import TrainedModel
from ..tasks.language.sampling import continue_text, sample_token
from ..tasks.language.spec import require_language_model


def main(arguments: Namespace) -> None:
    model = TrainedModel(arguments.run)
    spec = require_language_model(model.spec, model.directory)
    model.require_usable()
    random = np.random.RandomState(arguments.seed)
    sampler = partial(
        sample_token, temperature=arguments.temperature, top_k=arguments.top_k, random=random
    )
    with model.open_session(spec.outputs) as session:
        print(continue_text(session, spec, arguments.prompt, arguments.length, sampler))
