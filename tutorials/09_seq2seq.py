"""Post 3's seven functions as a working seq2seq model, which learns to pronounce English.

    python tutorials/09_seq2seq.py                       CMUdict: "hello" becomes HH AH L OW
    python tutorials/09_seq2seq.py --data pairs.tsv      your own: a source, a tab and a target
    ./birnn predict runs/09_seq2seq-... hello world

An encoder reads the letters. Its final state, the context vector, is the decoder's only information
about them. In training, the decoder's input at each step is the previous target phoneme, which is
called teacher forcing. In inference, its input is its own previous prediction. Taking the most
probable token at each step is called greedy decoding, and needs a loop in the graph.

    h e l l o  ->  encoder  ->  state  ->  decoder inputs    <go>  HH  AH  L   OW
                                           decoder outputs   HH    AH  L   OW  <eos>

No test word occurs in training, but the split differs from the one behind published results.
"""

import sys
from pathlib import Path
from typing import Any, Callable, List, NamedTuple, Optional, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots, recipe
from common.options import option
from common.runs.run import Run
from common.session import session_config
from common.tasks import seq2seq
from common.tasks.seq2seq import EOS, GO, PAD
from common.tf1 import tf


class Options(seq2seq.PairOptions):
    rnn_size: int = option(120, "hidden units in each LSTM", quick=60)
    rnn_num_layers: int = option(2, "LSTM layers in the encoder, and in the decoder")
    embedding_size: int = option(48, "size of a token embedding")
    learning_rate: float = option(0.01, "Adam's peak learning rate")
    batch_size: int = option(128, "pairs per update", implies={"batch_tokens": 0})
    batch_tokens: int = option(
        5000, "maximum tokens per batch, unless --batch-size is given", zero=True
    )
    epochs: int = option(6, "passes over the training pairs", quick=2)
    min_epoch_updates: int = option(300, "minimum updates per epoch", quick=150)
    max_sources: int = option(0, "train on only this many sources", quick=10_000)


class Model(NamedTuple):
    inputs: Tuple[tf.Tensor, ...]  # source, source_lengths, target, target_lengths
    predictions: List[tf.Tensor]  # the decoded tokens [batch, steps], and their probability [batch]
    cost: tf.Tensor
    train_op: tf.Operation


def get_lstms(options: Options, first_seed: int) -> Any:
    """Functions 1 to 3. With one seed, layers of the same shape would start with equal weights."""
    cells = []
    for layer in range(options.rnn_num_layers):
        initializer = tf.random_uniform_initializer(-0.1, 0.1, seed=first_seed + layer)
        cells.append(tf.contrib.rnn.LSTMCell(options.rnn_size, initializer=initializer))
    return tf.contrib.rnn.MultiRNNCell(cells)


def greedy_decode(
    step: Callable[[tf.Tensor, Any], Tuple[tf.Tensor, Any]], context: Any, max_length: int
) -> Tuple[tf.Tensor, tf.Tensor]:
    """Feed the most probable token back, until every row has <eos> or `max_length` tokens.

    `context` is the initial state. `step` maps tokens [batch] and a state to logits and a state.
    """
    batch_size = tf.shape(tf.nest.flatten(context)[0])[0]

    def should_continue(tokens: tf.Tensor, _state: Any, finished: tf.Tensor, _: Any) -> tf.Tensor:
        is_below_max_length = tf.shape(tokens)[1] <= max_length  # tokens includes <go>
        has_unfinished_row = tf.reduce_min(finished) < 1
        return tf.logical_and(is_below_max_length, has_unfinished_row)

    def append_token(
        tokens: tf.Tensor, state: Any, finished: tf.Tensor, probability: tf.Tensor
    ) -> Tuple[Any, ...]:
        logits, state = step(tokens[:, -1], state)
        next_token = tf.argmax(logits, axis=1, output_type=tf.int32)
        next_probability = tf.reduce_max(tf.nn.softmax(logits), axis=1)
        # A finished row is only padded, so its prediction is independent of the other rows.
        next_token = tf.where(finished > 0, tf.fill([batch_size], PAD), next_token)
        probability = tf.where(finished > 0, probability, probability * next_probability)
        finished = tf.maximum(finished, tf.cast(tf.equal(next_token, EOS), tf.int32))
        tokens = tf.concat([tokens, tf.expand_dims(next_token, axis=1)], axis=1)
        return tokens, state, finished, probability

    tokens = tf.fill([batch_size, 1], GO)
    finished = tf.zeros([batch_size], tf.int32)  # 1 once a row contains <eos>
    probability = tf.ones([batch_size])  # the product over a row's tokens

    # Loop variables keep their shapes, unless a shape invariant has None. Only tokens grows.
    state_shapes = tf.nest.map_structure(lambda tensor: tensor.shape, context)
    shapes = (tf.TensorShape([None, None]), state_shapes, finished.shape, probability.shape)
    tokens, _, _, probability = tf.while_loop(
        should_continue, append_token, (tokens, context, finished, probability), shapes,
        back_prop=False,
    )  # fmt: skip
    return tokens[:, 1:], probability  # without <go>: [batch, steps], [batch]


def build_model(options: Options, spec: seq2seq.Translator, updates: int) -> Model:
    source = placeholders.integers("source", None, None)  # [batch, letters]
    source_lengths = placeholders.integers("source_lengths", None)
    target = placeholders.integers("target", None, None)  # [batch, phonemes and <eos>]
    target_lengths = placeholders.integers("target_lengths", None)
    n_source, n_target = len(spec.source.tokens), len(spec.target.tokens)

    with tf.variable_scope("encoder"):
        # Reversing the source shortens the path from the first letter to the first phoneme.
        reversed_ids = tf.reverse_sequence(source, source_lengths, seq_axis=1)
        embedded = tf.contrib.layers.embed_sequence(reversed_ids, n_source, options.embedding_size)
        # Given the lengths, dynamic_rnn returns the state after each word's last letter.
        _, context = tf.nn.dynamic_rnn(
            get_lstms(options, 123), embedded, source_lengths, dtype=tf.float32
        )

    with tf.variable_scope("decoder"):
        # A plain variable, because training and inference share it.
        embeddings = tf.get_variable("embeddings", [n_target, options.embedding_size])
        lstms = get_lstms(options, 123 + options.rnn_num_layers)
        projection = tf.layers.Dense(n_target)
        # The decoder's inputs are the target shifted right: <go> first, and no <eos>.
        decoder_inputs = tf.pad(target[:, :-1], [[0, 0], [1, 0]], constant_values=GO)
        outputs, _ = tf.nn.dynamic_rnn(
            lstms, tf.nn.embedding_lookup(embeddings, decoder_inputs), target_lengths, context
        )
        logits = projection(outputs)  # [batch, steps, n_target]

        def decode_step(token: tf.Tensor, state: Any) -> Tuple[tf.Tensor, Any]:
            output, state = lstms(tf.nn.embedding_lookup(embeddings, token), state)
            return projection(output), state

        tokens, probability = greedy_decode(decode_step, context, spec.longest_target + 1)

    masks = tf.sequence_mask(target_lengths, tf.shape(target)[1], dtype=tf.float32, name="masks")
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=target, logits=logits)
    cost = tf.reduce_sum(losses * masks) / tf.reduce_sum(masks)
    learning_rate = recipe.scheduled(options.learning_rate, updates)  # warm-up and linear decay
    train_op = recipe.minimise(cost, learning_rate, max_grad_norm=1.0)

    # Function 5. tf.identity names a tensor, so that predict can fetch it from the saved graph.
    tf.identity(tokens, name="predictions")
    tf.identity(probability, name="probability")
    tf.identity(cost, name="cost")
    inputs = (source, source_lengths, target, target_lengths)
    return Model(inputs, [tokens, probability], cost, train_op)


def train_and_test(run: Run, data: seq2seq.Pairs, options: Options) -> None:
    batches = data.batches(options.batch_size, options.batch_tokens, options.seed)
    updates_per_epoch = max(batches.per_pass, options.min_epoch_updates)
    if options.quick and options.batch_tokens:
        updates_per_epoch = min(updates_per_epoch, data.quick_updates(batches))
    model = build_model(options, data.spec, options.epochs * updates_per_epoch)

    # Only the softmax over a large vocabulary is big enough to split across threads.
    split_ops = len(data.spec.target.tokens) > 2000
    with tf.Session(config=session_config(options.threads, split_ops)) as sess:
        sess.run(tf.global_variables_initializer())
        decode = sess.make_callable(model.predictions, feed_list=model.inputs[:2])

        with run.loop(sess, data, options.epochs * updates_per_epoch) as loop:  # saves and resumes
            for epoch in loop.epochs(options.epochs):
                carried = loop.carry(cost=0.0)
                for _ in loop.steps(range(updates_per_epoch)):
                    feed = {model.inputs: data.batch(batches.at(loop.step))}
                    _, cost = sess.run([model.train_op, model.cost], feed)
                    loop.require_finite(cost)
                    carried.cost += float(cost) / updates_per_epoch

                sequence_error, token_error = data.error_rates(decode, data.valid)
                loop.record(train_loss=carried.cost, valid_error=sequence_error)
                loop.keep_if_best(token_error)
                print(f"epoch {epoch + 1} train loss: {carried.cost:.4f}")
                print(f"epoch {epoch + 1} valid {data.whole} error: {sequence_error:.2%}")

        sequence_error, token_error = data.error_rates(decode, data.test)
        data.record_predictions(decode)  # the run checks birnn predict against these
        data.print_examples(decode, file=sys.stderr)
    print(f"test {data.whole}s: {len(data.test)}")
    for name, error in ((data.whole, sequence_error), (data.token, token_error)):
        run.results[f"test_{name}_error"] = error
        print(f"test {name} error: {error:.2%}")
    if options.data:
        data.print_baseline(token_error)


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        data = seq2seq.load(options, options.max_sources)
        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        train_and_test(run, data, options)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
