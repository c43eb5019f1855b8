"""Generating text with a trained language model."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import Callable, Iterator

import numpy as np

from ... import reader
from ...data.vocabulary import Vocabulary
from ...errors import log_info
from ...tf1 import tf
from .dataset import Corpus
from .spec import LanguageModelSpec

Sampler = Callable[[np.ndarray], int]  # maps log-probabilities, [vocabulary], to a token id

_PROMPT_TOKENS_PER_CALL = 200
_EXAMPLE_COUNT = 3
_EXAMPLE_CONTEXT_TOKENS = 50
_EXAMPLE_PROMPT_TOKENS = 5  # the end of the context, which is printed
_EXAMPLE_GENERATED_TOKENS = 12


def sample_token(
    log_probabilities: np.ndarray, temperature: float, top_k: int, random: np.random.RandomState
) -> int:
    """Sample a token id.

    Args:
        log_probabilities: The model's output for one step, [vocabulary].
        temperature: Divides the log-probabilities; 0 selects the most probable token.
        top_k: Restricts sampling to this many of the most probable tokens; 0 allows all.
        random: The random number generator.
    """
    if temperature == 0:
        return int(log_probabilities.argmax())
    if top_k:
        ids = np.argsort(-log_probabilities, kind="stable")[:top_k]
    else:
        ids = np.arange(len(log_probabilities))
    weights = np.exp((log_probabilities[ids].astype(float) - log_probabilities.max()) / temperature)
    return int(random.choice(ids, p=weights / weights.sum()))


def continue_text(
    session: tf.Session, spec: LanguageModelSpec, prompt: str, length: int, sampler: Sampler
) -> str:
    """Return `prompt`, followed by `length` tokens that `sampler` draws from the model."""
    vocabulary = spec.to_vocabulary()
    prompt_ids = []
    for line in prompt.split("\n"):
        prompt_ids += [vocabulary.eos_id, *vocabulary.encode(line)]
    unknown_count = vocabulary.count_unknown(prompt, prompt_ids)
    if unknown_count:
        log_info(f"Out-of-vocabulary tokens in the prompt, read as <unk>: {unknown_count}.")

    context = _generate_warm_up(session, vocabulary, spec.warm_up) + prompt_ids
    generated_ids = list(islice(_generate_tokens(session, vocabulary, context, sampler), length))

    # Decode with the prompt's last token, which determines whether a space follows it.
    prefix_ids = prompt_ids[-1:]
    prefix_length = len(vocabulary.decode(prefix_ids))
    continuation = vocabulary.decode(prefix_ids + generated_ids)[prefix_length:]
    return prompt.rstrip(vocabulary.ignored_padding) + continuation


def print_examples(session: tf.Session, corpus: Corpus) -> None:
    """Log the model's continuations of a few passages of `corpus.valid` to stderr."""
    if not any(op.name == "log_probabilities" for op in session.graph.get_operations()):
        return  # the script does not call reader.expose
    vocabulary = corpus.vocabulary
    sampler = _create_default_sampler()
    for passage in np.array_split(corpus.valid, min(_EXAMPLE_COUNT, len(corpus.valid))):
        context = passage[:_EXAMPLE_CONTEXT_TOKENS].tolist()
        token_stream = _generate_tokens(session, vocabulary, context, sampler)
        prompt, continuation = (
            vocabulary.decode(ids).strip().replace("\n", " / ")
            for ids in (
                context[-_EXAMPLE_PROMPT_TOKENS:],
                list(islice(token_stream, _EXAMPLE_GENERATED_TOKENS)),
            )
        )
        log_info(f"example: {prompt} -> {continuation}")


def _create_default_sampler() -> Sampler:
    return partial(sample_token, temperature=1, top_k=5, random=np.random.RandomState(0))


def _generate_tokens(
    session: tf.Session, vocabulary: Vocabulary, context: list[int], sampler: Sampler
) -> Iterator[int]:
    """Feed `context` to the model, then yield token ids autoregressively, without end."""
    state = reader.create_zero_state(session, 1)
    input_ids = context
    while True:
        for start in range(0, len(input_ids), _PROMPT_TOKENS_PER_CALL):
            chunk = input_ids[start : start + _PROMPT_TOKENS_PER_CALL]
            feed = {"tokens:0": [chunk], "state:0": state}
            outputs, state = session.run(["log_probabilities:0", "next_state:0"], feed)
        log_probabilities = outputs[0, -1]
        log_probabilities[vocabulary.unk_id] = -np.inf  # never generate <unk>
        token_id = sampler(log_probabilities)
        yield token_id
        input_ids = [token_id]


def _generate_warm_up(session: tf.Session, vocabulary: Vocabulary, min_length: int) -> list[int]:
    """Generate whole lines to precede the prompt: training rarely starts from the zero state."""
    if not min_length:
        return []
    ids = [vocabulary.eos_id]
    sampler = _create_default_sampler()
    for token_id in _generate_tokens(session, vocabulary, [vocabulary.eos_id], sampler):
        is_line_end = token_id == vocabulary.eos_id
        if (is_line_end and len(ids) > min_length) or len(ids) > 10 * min_length:
            break
        ids.append(token_id)
    return ids
