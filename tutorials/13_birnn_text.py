"""Post 1's bidirectional LSTM on text, where both directions matter: Cantonese word segmentation.

    python tutorials/13_birnn_text.py
    python tutorials/13_birnn_text.py --no-crf                   the Bi-LSTM alone
    python tutorials/13_birnn_text.py --no-crf --forward-only    ablate the backward cell
    python tutorials/13_birnn_text.py --data names.bio           your own tags (docs/labelling.md)
    python tutorials/13_birnn_text.py --data reviews.csv --target label
    ./birnn predict runs/13_birnn_text-... 我哋聽日去旅行

Chinese has no spaces between its words. To segment it, we give each character a tag: it Begins a
word, is in the Middle, Ends it, or is a Single-character word. This is sequence labelling.

    forward cell    ->  ->  ->  ->  ->  ->  ->
                    我  哋  聽  日  去  旅  行        我哋 聽日 去 旅行
    backward cell   <-  <-  <-  <-  <-  <-  <-        we, tomorrow, go, travel
    tag             B   E   B   E   S   B   E

我 alone is a word too, "I". Only the next character shows that here it begins "we", and only the
backward cell has read that. Post 1 says that each step gains from the future; this is such a case.

To classify a whole sentence, the head reads the two final hidden states, each of which has seen
every token. Post 1's outputs[-1] would not do: its backward half has seen one token, or padding.

Read `build_bi_lstm` first: with --no-crf, it is the whole model. The default adds three parts.

    1. a CRF                 It decodes all the tags jointly, so B is never followed by S.
    2. a character CNN       Where tokens are words, it gives an unseen word features.
    3. a Conv1D classifier   A linear model of the nearest tokens, ensembled with the LSTM
                             because their errors differ.

A small dataset of named entities is also augmented by mention replacement: copies of its sentences
get other entities of the same type.

The built-in model knows only Cantonese. docs/labelling.md has the commands for Mandarin.
The metric is F1 over whole words: a word is correct only if both of its boundaries are.
"""

import sys
from pathlib import Path
from typing import Any, Callable, List, NamedTuple, Optional, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots, recipe
from common.data.batching import BatchesByLength
from common.options import option
from common.runs.run import Run
from common.session import session_config
from common.tasks import tag
from common.tf1 import tf

import numpy as np

BIGRAM_EMBEDDING_SIZE = 16
CHARACTER_EMBEDDING_SIZE = 16
CHARACTER_FILTER_COUNT = 48
CONV_EMBEDDING_SIZE = 32  # of the Conv1D classifier's own token embeddings
NEG_INF = -1e4  # the score of an impossible tag; finite, because 0 * inf is NaN

# Maps a dropout rate to logits: [batch, time, labels], or [batch, labels] for whole sentences.
Network = Callable[[float], tf.Tensor]


class Options(tag.LayoutOptions):
    text: Optional[str] = option(
        None, "the table's text column (default: the one with most text)", metavar="COLUMN"
    )
    no_crf: bool = option(
        False,
        "the Bi-LSTM alone: no CRF, character CNN or Conv1D classifier",
        implies={"epochs": 6, "dropout": 0.4, "pair_rows": 40_009, "min_sentences": 0},
    )
    forward_only: bool = option(False, "omit the backward cell")
    n_hidden: int = option(64, "hidden units in each direction's LSTM", quick=32)
    embedding_size: int = option(64, "size of a token embedding", quick=32)
    pair_rows: int = option(
        100_000, "bigram vocabulary size; with --no-crf, the number of hash buckets", quick=1009
    )
    dropout: float = option(0.5, "dropout rate", zero=True, most=0.9)
    token_dropout: float = option(
        0.2, "fraction of tokens replaced by <unk> in text classification", zero=True, most=0.9
    )
    learning_rate: float = option(0.015, "Adam's peak learning rate")
    batch_size: int = option(64, "sentences per update", quick=32)
    epochs: int = option(10, "passes over the training sentences", quick=2)
    min_epoch_updates: int = option(70, "minimum number of updates per epoch", quick=50)
    min_sentences: int = option(
        7000, "augment span data to this size by mention replacement", zero=True, quick=0
    )
    max_length: int = option(200, "maximum tokens in a training sentence", quick=30)
    max_tokens: int = option(0, "read only this many training tokens", quick=40_000)


class Inputs(NamedTuple):
    """What the networks and the heads read. A field is None if the model does not use it."""

    tokens: tf.Tensor  # token ids, [batch, time], padded at the end
    lengths: tf.Tensor  # [batch]
    labels: tf.Tensor  # label ids, [batch, time], or [batch] for whole sentences
    bigrams: Optional[tf.Tensor]  # ids of (previous token, token), [batch, time]; 0 if unknown
    spaces: Optional[tf.Tensor]  # 1 at a character that follows a space in the input, [batch, time]
    character_features: List[tf.Tensor]  # the character CNN's output, or an empty list


class Head(NamedTuple):
    """What an output layer makes of the logits."""

    predictions: tf.Tensor  # a CRF's tag ids, [batch, time], or else probabilities
    cost: tf.Tensor  # the mean negative log-likelihood
    transitions: Optional[tf.Tensor]  # a CRF's transition scores, [tags + 1, tags + 1]


class Model(NamedTuple):
    """What the training loop feeds and fetches."""

    feed_list: Tuple[tf.Tensor, ...]  # the placeholders that spec.inputs names, then the labels
    head: Head
    train_op: tf.Operation


def embed_ids(ids: tf.Tensor, vocabulary_size: int, embedding_size: int) -> tf.Tensor:
    """Look `ids` up in a new embedding matrix: [...] -> [..., embedding_size]."""
    return tf.contrib.layers.embed_sequence(ids, vocabulary_size, embedding_size)


def get_hidden_state(state: Any) -> tf.Tensor:
    """Return h, [batch, n_hidden]. An LSTM's state is (c, h), and a GRU's is h alone."""
    return tf.nest.flatten(state)[-1]


def build_bi_lstm(options: Options, spec: tag.TaggerSpec, inputs: Inputs) -> Network:
    """Token and bigram embeddings, an LSTM in each direction, and a dense layer."""
    embedded = embed_ids(inputs.tokens, len(spec.vocabulary), options.embedding_size)
    # Most Chinese words have two characters, so each step also gets a bigram embedding, for its
    # token together with the previous one.
    if isinstance(spec, tag.TunedTaggerSpec):
        embedded = tf.concat([embedded, *inputs.character_features], axis=2)
        embedded_bigrams = embed_ids(inputs.bigrams, len(spec.pairs) + 1, BIGRAM_EMBEDDING_SIZE)
    else:  # without a bigram vocabulary, the bigrams in one hash bucket share an embedding
        previous = tf.pad(inputs.tokens, [[0, 0], [1, 0]])[:, :-1]
        buckets = (previous * len(spec.vocabulary) + inputs.tokens) % options.pair_rows
        embedded_bigrams = embed_ids(buckets, options.pair_rows, BIGRAM_EMBEDDING_SIZE)

    forward_cell = tf.contrib.rnn.BasicLSTMCell(options.n_hidden)
    backward_cell = tf.contrib.rnn.BasicLSTMCell(options.n_hidden)
    output_layer = tf.layers.Dense(len(spec.labels))

    def compute_logits(dropout: float) -> tf.Tensor:
        # Drop whole bigram embeddings, because new text is full of unseen bigrams.
        bigram_mask = recipe.dropout(tf.ones_like(embedded[:, :, :1]), dropout, 3 * options.seed)
        x = tf.concat([embedded, embedded_bigrams * bigram_mask], axis=2)
        x = recipe.dropout(x, dropout, 3 * options.seed + 1)
        if options.forward_only:
            features, state = tf.nn.dynamic_rnn(forward_cell, x, inputs.lengths, dtype=tf.float32)
            final = get_hidden_state(state)
        else:
            # Given the lengths, the backward cell starts at each sentence's own last token. Without
            # them it would start in the padding, and a prediction would depend on the batch.
            outputs, states = tf.nn.bidirectional_dynamic_rnn(
                forward_cell, backward_cell, x, inputs.lengths, dtype=tf.float32
            )
            features = tf.concat(outputs, axis=2)  # [batch, time, 2 * n_hidden]
            final = tf.concat([get_hidden_state(state) for state in states], axis=1)
        if spec.reads == "sentences":  # classify from the final hidden states
            features = final
        return output_layer(recipe.dropout(features, dropout, 3 * options.seed + 2))

    return compute_logits


def build_mask(inputs: Inputs) -> tf.Tensor:
    """Return [batch, time] floats: 1 at a token, and 0 at padding."""
    return tf.sequence_mask(inputs.lengths, tf.shape(inputs.tokens)[1], dtype=tf.float32)


def average_tensors(tensors: List[tf.Tensor]) -> tf.Tensor:
    return tf.add_n(tensors) / len(tensors)


def build_softmax_head(
    spec: tag.TaggerSpec, inputs: Inputs, train_logits: List[tf.Tensor], logits: tf.Tensor
) -> Head:
    """Predict each token's tag independently, or the sentence's class.

    The cost averages the losses of `train_logits`, which has one tensor per network, with dropout.
    The predictions come from `logits`, the networks' average without dropout.
    """
    cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
    losses = average_tensors(
        [cross_entropy(labels=inputs.labels, logits=scores) for scores in train_logits]
    )
    if spec.reads == "sentences":
        cost = tf.reduce_mean(losses)
    else:
        masks = build_mask(inputs)
        cost = tf.reduce_sum(losses * masks) / tf.reduce_sum(masks)
    return Head(predictions=tf.nn.softmax(logits), cost=cost, transitions=None)


# 1. A linear-chain conditional random field (CRF). A path assigns a tag to each token. Its score is
# the sum of the emission scores, which are the network's logits for those tags, and of a learned
# transition score from each tag to the next.
def build_emissions(logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Add a start/stop tag and a final step: [batch, time, tags] -> [time + 1, batch, tags + 1].

    A token cannot have that tag, and padding can have no other. So the forward algorithm and
    Viterbi decoding do not need the `lengths`.
    """
    tag_count = int(logits.shape[2])
    padded = tf.pad(logits, [[0, 0], [0, 1], [0, 1]])
    is_token = tf.sequence_mask(lengths, tf.shape(padded)[1], tf.float32)[:, :, None]
    is_stop = np.eye(tag_count + 1, dtype=np.float32)[tag_count]
    emissions = is_token * (padded + NEG_INF * is_stop) + (1 - is_token) * NEG_INF * (1 - is_stop)
    return tf.transpose(emissions, [1, 0, 2])


def compute_log_likelihood(
    emissions: tf.Tensor, transitions: tf.Tensor, path: tf.Tensor
) -> tf.Tensor:
    """Return the log-probability, [batch], of `path`, [time + 1, batch].

    It is a softmax over all paths, too many to enumerate. The forward algorithm sums them:
    alpha[tag] is the sum of exp(score) over the partial paths that end in that tag.
    """
    start_stop = int(transitions.shape[0]) - 1
    previous = tf.pad(path, [[1, 0], [0, 0]], constant_values=start_stop)[:-1]
    emission_scores = tf.reduce_sum(emissions * tf.one_hot(path, start_stop + 1), axis=2)
    transition_scores = tf.gather_nd(transitions, tf.stack([previous, path], axis=2))
    exp_transitions = tf.exp(transitions)

    def step_forward(log_alpha: tf.Tensor, emission: tf.Tensor) -> tf.Tensor:
        maximum = tf.stop_gradient(tf.reduce_max(log_alpha, axis=1, keepdims=True))
        alpha = tf.exp(log_alpha - maximum)  # the log-sum-exp trick, which prevents overflow
        return maximum + tf.log(tf.matmul(alpha, exp_transitions)) + emission

    log_alphas = tf.scan(step_forward, emissions[1:], transitions[start_stop] + emissions[0])
    path_score = tf.reduce_sum(emission_scores + transition_scores, axis=0)
    return path_score - log_alphas[-1, :, start_stop]


def decode_viterbi(emissions: tf.Tensor, transitions: tf.Tensor) -> tf.Tensor:
    """Return the highest-scoring path, [time, batch].

    This is the forward algorithm with max instead of the sum, followed by backtracking.
    """
    start_stop = int(transitions.shape[0]) - 1

    def step_forward(best_scores: tf.Tensor, emission: tf.Tensor) -> tf.Tensor:
        best_scores -= tf.reduce_max(best_scores, axis=1, keepdims=True)  # only differences matter
        return tf.reduce_max(best_scores[:, :, None] + transitions, axis=1) + emission

    def step_backward(next_tag: tf.Tensor, best_scores: tf.Tensor) -> tf.Tensor:
        transitions_to_next = tf.gather(tf.transpose(transitions), next_tag)
        return tf.argmax(best_scores + transitions_to_next, axis=1, output_type=tf.int32)

    start = tf.zeros_like(emissions[0]) + tf.one_hot(start_stop, start_stop + 1, 0.0, NEG_INF)
    scores_by_step = tf.scan(step_forward, emissions[:-1], start)
    stop = tf.fill(tf.shape(emissions)[1:2], start_stop)
    return tf.scan(step_backward, scores_by_step[::-1], stop)[::-1]


def build_crf_head(
    spec: tag.TunedTaggerSpec, inputs: Inputs, train_logits: List[tf.Tensor], logits: tf.Tensor
) -> Head:
    """Predict a sentence's tags jointly. The arguments are those of `build_softmax_head`."""
    start_stop = len(spec.labels)
    transitions = tf.get_variable(
        "transitions", initializer=tf.zeros([start_stop + 1, start_stop + 1])
    )
    is_token = build_mask(inputs) > 0
    path = tf.where(is_token, inputs.labels, tf.fill(tf.shape(inputs.labels), start_stop))
    path = tf.transpose(tf.pad(path, [[0, 0], [0, 1]], constant_values=start_stop))
    losses = [
        -compute_log_likelihood(build_emissions(scores, inputs.lengths), transitions, path)
        for scores in train_logits
    ]
    cost = tf.reduce_sum(losses) / tf.reduce_sum(build_mask(inputs)) / len(train_logits)

    # Training only makes an invalid transition improbable. Decoding must exclude it.
    forbidden = NEG_INF * np.logical_not(spec.allowed).astype(np.float32)
    if inputs.spaces is not None:  # after a space, as after the start tag, a word must begin
        logits += tf.cast(inputs.spaces, tf.float32)[:, :, None] * forbidden[start_stop, :-1]
    transitions += forbidden
    tags = tf.transpose(decode_viterbi(build_emissions(logits, inputs.lengths), transitions))
    return Head(predictions=tags, cost=cost, transitions=transitions)


# 2. A character CNN.
def build_character_cnn(character_ids: tf.Tensor, character_count: int) -> tf.Tensor:
    """Convolve over three characters at a time, then max-pool over each word.

    [batch, time, word length] -> [batch, time, CHARACTER_FILTER_COUNT]
    """
    embedded = embed_ids(character_ids, character_count, CHARACTER_EMBEDDING_SIZE)
    activations = tf.layers.conv2d(embedded, CHARACTER_FILTER_COUNT, [1, 3])
    return tf.reduce_max(activations, axis=2)


# 3. A Conv1D classifier. It has its own embeddings and its own loss, so the LSTM cannot rely on it.
def build_conv_classifier(options: Options, spec: tag.TunedTaggerSpec, inputs: Inputs) -> Network:
    """A linear model of a five-token window, or a bag of tokens for whole sentences."""
    tokens = embed_ids(inputs.tokens, len(spec.vocabulary), CONV_EMBEDDING_SIZE)
    bigrams = embed_ids(inputs.bigrams, len(spec.pairs) + 1, BIGRAM_EMBEDDING_SIZE)
    masks = build_mask(inputs)[:, :, None]
    embedded = tf.concat([tokens, bigrams, *inputs.character_features], axis=2) * masks
    kernel_size = 1 if spec.reads == "sentences" else 5
    convolution = tf.layers.Conv1D(len(spec.labels), kernel_size, padding="same")

    def compute_logits(dropout: float) -> tf.Tensor:
        x = recipe.dropout(embedded, dropout, -1 - options.seed)
        if spec.reads == "sentences":
            # The sum of the tokens' logits, divided by sqrt(length). The layer is linear, so
            # averaging first gives the same, without a [batch, time, classes] tensor.
            lengths = tf.reduce_sum(masks, axis=1, keepdims=True)
            mean = tf.reduce_sum(x, axis=1, keepdims=True) / lengths
            return (convolution(mean) * tf.sqrt(lengths))[:, 0]
        return convolution(x)

    return compute_logits


def build_model(options: Options, spec: tag.TaggerSpec, update_count: int) -> Model:
    """Build the graph for `spec`. The learning rate schedule spans `update_count` updates."""
    tokens = placeholders.integers("tokens", None, None)
    lengths = placeholders.integers("lengths", None)
    if spec.reads == "sentences":
        labels = placeholders.integers("labels", None)
    else:
        labels = placeholders.integers("labels", None, None)
    spaces = bigrams = characters = None
    character_features = []
    if isinstance(spec, tag.TunedTaggerSpec):
        if "spaces" in spec.inputs:
            spaces = placeholders.integers("spaces", None, None)
        bigrams = placeholders.integers("pairs", None, None)
        if "letters" in spec.inputs:
            characters = placeholders.integers("letters", None, None, tag.MAX_WORD_LENGTH)
            character_features = [build_character_cnn(characters, len(spec.alphabet))]
    inputs = Inputs(tokens, lengths, labels, bigrams, spaces, character_features)

    networks = []
    if isinstance(spec, tag.TunedTaggerSpec):
        networks.append(build_conv_classifier(options, spec, inputs))
    networks.append(build_bi_lstm(options, spec, inputs))

    # Apply each network twice, with shared weights: without dropout to predict, with it to train.
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        logits = average_tensors([network(0) for network in networks])
    # Re-entering the scope resets the layers' automatic names, so they get the same variables.
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        train_logits = [network(options.dropout) for network in networks]

    if isinstance(spec, tag.TunedTaggerSpec) and spec.allowed:
        head = build_crf_head(spec, inputs, train_logits, logits)
        placeholders.expose(tags=head.predictions, cost=head.cost)  # for predict, export and verify
    else:
        head = build_softmax_head(spec, inputs, train_logits, logits)
        placeholders.expose(probabilities=head.predictions, cost=head.cost)
    learning_rate = recipe.scheduled(options.learning_rate, update_count)
    train_op = recipe.minimise(head.cost, learning_rate, max_grad_norm=1.0)
    feeds = (tokens, lengths, bigrams, characters, spaces, labels)
    return Model(tuple(feed for feed in feeds if feed is not None), head, train_op)


def train_and_test(run: Run, data: tag.TaggingDataset, options: Options) -> None:
    """Train on `data`, keep the epoch with the best validation score, and test it."""
    batches = BatchesByLength(data.train_lengths, options.batch_size, options.seed)
    epoch_size = max(batches.per_pass, options.min_epoch_updates)
    model = build_model(options, data.spec, options.epochs * epoch_size)

    # These ops are too small to split across threads; each direction gets one instead.
    with tf.Session(config=session_config(options.threads, split_ops=False)) as sess:
        sess.run(tf.global_variables_initializer())
        predict = sess.make_callable(model.head.predictions, feed_list=model.feed_list[:-1])

        with run.loop(sess, data, options.epochs * epoch_size) as loop:  # saves, and resumes
            for epoch in loop.epochs(options.epochs):
                carried = loop.carry(cost=0.0)
                for _ in loop.steps(range(epoch_size)):
                    indices = batches.at(loop.step)
                    seed = [options.seed, loop.step]
                    batch = data.build_batch(indices, options.token_dropout, seed)
                    _, cost = sess.run([model.train_op, model.head.cost], {model.feed_list: batch})
                    loop.require_finite(cost)
                    carried.cost += float(cost) / epoch_size

                predictions = data.spec.predict_labels(predict, data.valid)
                score = data.compute_score(data.valid, predictions)
                loop.record(train_loss=carried.cost, **{f"valid_{data.score_name}": score})
                loop.keep_if_best(1 - score)
                print(f"epoch {epoch + 1} train loss: {carried.cost:.4f}")
                print(f"epoch {epoch + 1} valid {data.score_name}: {score:.4f}")

        predictions = data.spec.predict_labels(predict, data.test)
        print(f"test sentences: {len(data.test)}")
        print(f"test {data.score_name}: {data.compute_score(data.test, predictions):.4f}")
        data.record_predictions(predict, predictions)  # the run checks birnn predict against these
        data.report_results(run, predict, predictions)  # the baseline, mistakes.txt and plots
        if not options.data:
            data.log_examples(predictions)  # on stderr
        if model.head.transitions is not None:
            data.plot_transitions(run.folder / "transitions.png", sess.run(model.head.transitions))


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        data = tag.load(options, options.max_length, options.max_tokens, options.text)
        if not options.no_crf:
            data.spec = tag.TunedTaggerSpec.fit(
                data.spec, data.train, options.pair_rows, options.min_count
            )
        data.augment_training_data(options.min_sentences, options.seed)
        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        train_and_test(run, data, options)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
