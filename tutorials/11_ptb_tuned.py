"""Tutorial 03, tuned: a better test perplexity in far less time.

    python tutorials/11_ptb_tuned.py
    python tutorials/11_ptb_tuned.py --preset long           beats 03's large preset
    python tutorials/11_ptb_tuned.py --data novel.txt

One LSTM of 224 units replaces 03's two of 200, and a batch has 64 rows, which suits a CPU. Each
other change is a numbered block below, which you can copy into 03:

1. A sampled softmax. Training scores about 650 candidate words per window instead of all 10,000.
   The softmax was three quarters of the arithmetic. Validation and test still use all the words.
2. Weight tying. The softmax reuses the embedding matrix, which is trained as input and as output.
3. The softmax's bias starts at the log of each word's frequency. SGD takes an epoch to learn that.
4. Tutorial 10's recipe (Adam, warm-up and linear decay), with weight decay and a little dropout,
   needs 2 epochs instead of 13.
5. Model selection: the weights with the lowest validation perplexity are kept.

A wider model that trains for longer would overfit, so the long preset adds four regularizers.
They are in their own section, below the model, and you can skip them at first.

docs/tuning.md has the measurements.
"""

import sys
from pathlib import Path
from typing import Any, Callable, List, NamedTuple, Optional, Sequence, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots, reader, recipe
from common.options import option
from common.runs.run import Run
from common.runtime.speedups import add_gradients_in_one_product, transpose_weights_once
from common.session import session_config
from common.tasks import language
from common.tasks.language.sizing import SizingOptions, epochs_for
from common.tf1 import tf

import numpy as np

Window = Tuple[np.ndarray, np.ndarray]  # words and their targets, each [num_steps, batch_size]


class Options(SizingOptions):
    preset: str = option("small", "long beats 03's large preset", choices=["small", "long"])
    epochs: int = option(2, "passes over the text", quick=2)
    learning_rate: float = option(0.01, "Adam's peak learning rate")
    batch_size: int = option(64, "rows of text per batch")
    num_steps: int = option(16, "words per window")
    hidden_size: int = option(224, "size of the embedding and of the hidden state")
    num_sampled: int = option(200, "negative samples per window; 0 for all words", zero=True)
    untied: bool = option(False, "do not tie the softmax weights to the embedding")
    flat_bias: bool = option(False, "initialize the softmax bias to zero")
    weight_decay: float = option(0.2, "decoupled weight decay, as in AdamW", zero=True)
    dropout: float = option(0.05, "fraction of units that dropout removes", zero=True, most=0.9)

    # Only the long preset enables these.
    word_dropout: float = option(0.0, "dropout rate of whole words", zero=True, most=0.9)
    weight_dropout: float = option(0.0, "dropout rate of recurrent weights", zero=True, most=0.9)
    one_mask: bool = option(False, "use one dropout mask for all steps", opposite="--many-masks")
    roll: bool = option(False, "rotate the text at random in each epoch", opposite="--no-roll")

    presets = {
        "long": dict(epochs=20, hidden_size=560, batch_size=48, num_steps=32, num_sampled=1000,
                     learning_rate=0.005, weight_decay=0.15, dropout=0.35, word_dropout=0.08,
                     weight_dropout=0.15, one_mask=True, roll=True),
    }  # fmt: skip


class Model(NamedTuple):
    words: tf.Tensor  # [num_steps, batch_size]
    candidates: tf.Tensor  # [candidates]: the word ids that the sampled softmax scores
    positions: tf.Tensor  # [num_steps, batch_size]: each target's index in candidates
    p_sampled: np.ndarray  # [vocab_size]: each word's probability of being a negative sample
    initial_state: Any  # (c, h), each [batch_size, hidden_size]
    final_state: Any
    cost: tf.Tensor
    train_op: tf.Operation


def cut_into_windows(text: np.ndarray, batch_size: int, num_steps: int) -> List[Window]:
    """As in tutorial 02, but time-major, so that each step's words are contiguous."""
    length = max(len(text) // batch_size, num_steps + 1)  # a text that is too short is repeated
    steps = np.resize(text, [batch_size, length]).T
    starts = range(0, length - num_steps, num_steps)
    return [(steps[i : i + num_steps], steps[i + 1 : i + 1 + num_steps]) for i in starts]


# 1. The sampled softmax. A window's candidates are its targets and random negative samples.


def compute_p_sampled(frequencies: np.ndarray, num_sampled: int) -> np.ndarray:
    """Return each word's probability of being sampled. They sum to about `num_sampled`."""
    if num_sampled == 0:
        return np.ones_like(frequencies)
    weights = np.sqrt(frequencies)  # a flatter distribution, which samples rare words more often
    return np.minimum(1, num_sampled * weights / weights.sum())


def sample_candidates(
    targets: np.ndarray, p_sampled: np.ndarray, seed: Sequence[int]
) -> Tuple[np.ndarray, np.ndarray]:
    """Return the candidates' word ids, and each target's position among them."""
    is_candidate = np.random.RandomState(seed).rand(len(p_sampled)) < p_sampled
    is_candidate[targets] = True
    candidates = np.flatnonzero(is_candidate)
    return candidates, np.searchsorted(candidates, targets)


def compute_p_candidate(
    frequencies: np.ndarray, p_sampled: np.ndarray, n_targets: int
) -> np.ndarray:
    """A word is a candidate if it is sampled, or is one of the window's `n_targets` targets."""
    p_not_sampled = 1 - p_sampled
    p_not_target = (1 - frequencies) ** n_targets
    return 1 - p_not_sampled * p_not_target


def build_sampled_logits(
    features: tf.Tensor, softmax_w: tf.Tensor, softmax_b: tf.Tensor, candidates: tf.Tensor,
    p_candidate: np.ndarray,
) -> tf.Tensor:  # fmt: skip
    """Return the logits [words, candidates], with an importance-sampling correction.

    A word that is a candidate once in k windows must have k times the weight. Subtracting
    log(p_candidate) does that, because the softmax exponentiates each logit.
    """
    corrected_b = softmax_b - np.log(p_candidate)
    logits = tf.matmul(features, tf.gather(softmax_w, candidates), transpose_b=True)
    return tf.nn.bias_add(logits, tf.gather(corrected_b, candidates))


# The model.


def unroll(lstm: Any, inputs: tf.Tensor) -> Tuple[List[tf.Tensor], Any, Any]:
    initial_state = lstm.zero_state(inputs.shape.as_list()[1], tf.float32)
    scope = tf.get_variable_scope()
    outputs, final_state = tf.nn.static_rnn(lstm, tf.unstack(inputs), initial_state, scope=scope)
    return outputs, initial_state, final_state


def build_network(
    words: tf.Tensor, unroll: reader.Unroll, embedding: tf.Tensor, options: Options, training: bool
) -> Tuple[tf.Tensor, Any, Any]:
    """Map `words` to the features that the softmax reads. Add any layer of your own here."""
    vocab_size, size = embedding.shape.as_list()
    dropout = recipe.Dropout(options.seed, training)  # the identity unless training

    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        lstm = tf.contrib.rnn.BasicLSTMCell(size, forget_bias=0.0)
        inputs = tf.gather(embedding, words)  # [steps, batch, size]
        inputs = dropout(inputs, options.dropout, options.one_mask)

        custom_getter = None
        if training and options.word_dropout:
            inputs *= build_word_mask(words, vocab_size, options.word_dropout, dropout)
        if training and options.weight_dropout:
            custom_getter = make_weight_dropout_getter(size, options.weight_dropout, dropout)

        with tf.variable_scope("rnn", custom_getter=custom_getter):
            outputs, initial_state, final_state = unroll(lstm, inputs)
        output = dropout(tf.stack(outputs), options.dropout, options.one_mask)
        features = tf.reshape(output, [-1, size])  # [steps * batch, size]
    return features, initial_state, final_state


def build_model(options: Options, frequencies: np.ndarray, updates: int) -> Model:
    batch_size, size, vocab_size = options.batch_size, options.hidden_size, len(frequencies)
    words = placeholders.integers("words", options.num_steps, batch_size)
    candidates = placeholders.integers("candidates", None)
    positions = placeholders.integers("positions", options.num_steps, batch_size)

    uniform = tf.random_uniform_initializer(-0.1, 0.1)
    embedding = tf.get_variable("embedding", [vocab_size, size], initializer=uniform)

    # 2. Weight tying.
    softmax_w = embedding
    if options.untied:
        softmax_w = tf.get_variable("softmax_w_t", [vocab_size, size], initializer=uniform)

    # 3. With this bias alone, the softmax is the unigram distribution.
    initial_bias = np.zeros(vocab_size) if options.flat_bias else np.log(frequencies)
    softmax_b = tf.get_variable("softmax_b", initializer=initial_bias.astype(np.float32))

    features, initial_state, final_state = build_network(
        words, unroll, embedding, options, training=True
    )

    p_sampled = compute_p_sampled(frequencies, options.num_sampled)
    p_candidate = compute_p_candidate(frequencies, p_sampled, options.num_steps * batch_size)
    logits = build_sampled_logits(features, softmax_w, softmax_b, candidates, p_candidate)
    labels = tf.reshape(positions, [-1])
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    cost = tf.reduce_mean(losses)

    # 4. Adam with warm-up, linear decay, gradient clipping and weight decay.
    learning_rate = recipe.scheduled(options.learning_rate, updates)
    train_op = recipe.minimise(
        cost, learning_rate, max_grad_norm=0.25, weight_decay=options.weight_decay
    )

    def build_inference_logits(tokens: tf.Tensor, unroll_any_length: reader.Unroll) -> tf.Tensor:
        """Reuse the weights for evaluation, without dropout and with the full softmax."""
        features, *_ = build_network(tokens, unroll_any_length, embedding, options, training=False)
        return tf.matmul(features, softmax_w, transpose_b=True) + softmax_b

    transpose_weights_once()  # an optional speed-up that changes no result
    add_gradients_in_one_product()  # another; only rounding differs
    reader.expose(build_inference_logits)  # for reader.perplexity, sample, score and export
    return Model(
        words, candidates, positions, p_sampled, initial_state, final_state, cost, train_op
    )


# For the long preset only. Its fourth regularizer is one_mask (variational dropout): all the steps
# of a window share one mask, so a later step cannot restore a dropped unit.


def build_word_mask(
    words: tf.Tensor, vocab_size: int, rate: float, dropout: recipe.Dropout
) -> tf.Tensor:
    """Word dropout. All occurrences of a word in the window are dropped, or none."""
    vocabulary_mask = dropout(tf.ones([vocab_size, 1]), rate)
    return tf.gather(vocabulary_mask, words)  # [steps, batch, 1]


def make_weight_dropout_getter(
    size: int, rate: float, dropout: recipe.Dropout
) -> Callable[..., Any]:
    """Dropout on the recurrent (hidden-to-hidden) weights, also called DropConnect.

    A cell gets its weights from tf.get_variable, and a custom getter can replace the result.
    """

    def custom_getter(getter: Any, name: str, **keywords: Any) -> tf.Tensor:
        weights = getter(name, **keywords)
        if not name.endswith("kernel"):
            return weights
        input_weights, recurrent_weights = tf.split(weights, [-1, size])  # the last `size` rows
        return tf.concat([input_weights, dropout(recurrent_weights, rate)], axis=0)

    return custom_getter


def roll_text(text: np.ndarray, seed: Sequence[int]) -> np.ndarray:
    """Rotate `text` by a random offset, so that each epoch has different windows."""
    return np.roll(text, np.random.RandomState(seed).randint(len(text)))


# Training.


def train_and_test(run: Run, corpus: language.Corpus, options: Options) -> None:
    windows = cut_into_windows(corpus.train, options.batch_size, options.num_steps)
    epochs = epochs_for(len(windows), options)  # options.epochs on Penn Treebank
    updates = epochs * len(windows)
    model = build_model(options, corpus.frequencies(), updates)

    with tf.Session(config=session_config(options.threads)) as sess:
        sess.run(tf.global_variables_initializer())
        with run.loop(sess, corpus, updates) as loop:  # saves checkpoints, and resumes from one
            for epoch in loop.epochs(epochs):
                if options.roll:
                    text = roll_text(corpus.train, seed=(options.seed, epoch))
                    windows = cut_into_windows(text, options.batch_size, options.num_steps)

                carried = loop.carry(state=sess.run(model.initial_state))
                for index in loop.steps(range(len(windows))):
                    words, targets = windows[index]
                    seed = (options.seed, epoch, index)
                    candidates, positions = sample_candidates(targets, model.p_sampled, seed)
                    _, cost, carried.state = sess.run(
                        [model.train_op, model.cost, model.final_state],
                        feed_dict={
                            model.words: words,
                            model.candidates: candidates,
                            model.positions: positions,
                            model.initial_state: carried.state,
                        },
                    )
                    loop.record(sampled_loss=cost)

                # 5. The loop ends with the weights that had the lowest validation perplexity.
                perplexity = reader.perplexity(sess, corpus.valid, corpus.start, batch_size=20)
                loop.record(valid_perplexity=perplexity)
                loop.keep_if_best(perplexity)
                print(f"Epoch: {epoch + 1} Valid Perplexity: {perplexity:.3f}")

        perplexity = reader.perplexity(sess, corpus.test, corpus.start)
        language.print_examples(sess, corpus)  # on stderr
    run.results["test_perplexity"] = perplexity
    print(f"Test Perplexity: {perplexity:.3f}")
    if options.data:
        corpus.print_baseline("Test Perplexity", corpus.test, perplexity)


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        corpus = language.load(options)
        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        train_and_test(run, corpus, options)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
