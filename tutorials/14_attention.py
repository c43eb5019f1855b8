"""Tutorial 09, tuned: an encoder in both directions, attention and beam search.

    python tutorials/14_attention.py                     CMUdict: "hello" becomes HH AH L OW
    python tutorials/14_attention.py --no-attention      the same model without attention
    python tutorials/14_attention.py --data pairs.tsv    your own: a source, a tab and a target
    ./birnn predict runs/14_attention-... hello world

In 09, the decoder gets a word only as one context vector. Here it attends to every letter: each
step computes attention weights that sum to 1, and takes the weighted mean of the encoder's outputs:

                 h     e     l     l     o
    HH          0.9   0.1    .     .     .          a sketch; attention.png has real weights
    AH           .    0.8   0.2    .     .
    L            .     .    0.6   0.4    .
    OW           .     .     .    0.1   0.9

This alignment of letters and phonemes is learnt without supervision. The three numbered blocks are
the new ideas, and you can copy each into 09. docs/tuning.md has an ablation of each. This model is
also larger and trains for longer, with the dropout, label smoothing and weight decay of 10 and 11.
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

NEG_INF = -1e9  # a logit or log probability that stands for probability 0


class Options(seq2seq.PairOptions):
    rnn_size: int = option(240, "decoder units; each encoder direction has half", quick=64)
    rnn_num_layers: int = option(2, "layers in the encoder", quick=1)
    embedding_size: int = option(48, "size of a token embedding")
    forward_only: bool = option(False, "use a unidirectional encoder")
    no_attention: bool = option(False, "give the decoder only the encoder's final state")
    beam_width: int = option(4, "hypotheses in the beam; 1 is greedy decoding", most=100)
    dropout: float = option(0.1, "fraction of units that dropout removes", zero=True, most=0.9)
    label_smoothing: float = option(
        0.05, "fraction of each label that is spread over all tokens", zero=True, most=0.9
    )
    learning_rate: float = option(0.005, "Adam's peak learning rate", quick=0.02)
    weight_decay: float = option(0.06, "decoupled weight decay, as in AdamW", zero=True)
    batch_size: int = option(128, "pairs per update", implies={"batch_tokens": 0})
    batch_tokens: int = option(
        5000, "maximum tokens per batch, unless --batch-size is given", zero=True
    )
    epochs: int = option(11, "passes over the training pairs", quick=2)
    min_epoch_updates: int = option(200, "minimum updates per epoch", quick=100)
    max_sources: int = option(0, "train on only this many sources", quick=10_000)


class Model(NamedTuple):
    inputs: Tuple[tf.Tensor, ...]  # source, source_lengths, target, target_lengths
    predictions: List[tf.Tensor]  # the decoded tokens [batch, steps], and their probability [batch]
    attention: tf.Tensor  # [batch, steps, letters], with teacher forcing
    cost: tf.Tensor
    train_op: tf.Operation


# 1. A bidirectional encoder. A letter's pronunciation also depends on the letters after it.
def encode_bidirectional(embedded: tf.Tensor, lengths: tf.Tensor, size: int) -> Tuple[Any, Any]:
    """One layer. Return its outputs [batch, letters, size] and the concatenated final states."""
    forward, backward = (tf.contrib.rnn.LSTMCell(units) for units in (size // 2, size - size // 2))
    outputs, (forward_state, backward_state) = tf.nn.bidirectional_dynamic_rnn(
        forward, backward, embedded, lengths, dtype=tf.float32
    )
    # An LSTM's state is (c, h), and a GRU's is h alone. Concatenate each across the directions.
    state = tf.nest.map_structure(lambda *pair: tf.concat(pair, 1), forward_state, backward_state)
    return tf.concat(outputs, axis=2), state


# 2. Dot-product attention (Luong, Pham and Manning, 2015). The decoder's outputs are the queries.
# The encoder's outputs, called the memory, are both the keys and the values.
def attend(queries: tf.Tensor, memory: tf.Tensor, lengths: tf.Tensor) -> Tuple[tf.Tensor, ...]:
    """Return each query's weighted mean of `memory`, and the weights [batch, queries, letters]."""
    scores = tf.matmul(queries, memory, transpose_b=True)  # each query's dot product with each key
    is_letter = tf.sequence_mask(lengths, tf.shape(memory)[1], dtype=tf.float32)
    weights = tf.nn.softmax(scores + NEG_INF * (1 - is_letter[:, None]))  # padding gets weight 0
    return tf.matmul(weights, memory), weights


# 3. Beam search. The most probable next token need not start the most probable sequence, so the
# search keeps several hypotheses.
def beam_search(
    step: Callable[[tf.Tensor, Any], Tuple[tf.Tensor, Any]], context: Any, max_length: int,
    width: int,
) -> Tuple[tf.Tensor, tf.Tensor]:  # fmt: skip
    """Like 09's greedy_decode, but a source has `width` adjacent hypotheses, the best first."""
    batch_size = tf.shape(tf.nest.flatten(context)[0])[0]
    best_rows = tf.range(batch_size) * width

    def gather_state(state: Any, rows: tf.Tensor) -> Any:
        return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), state)

    def should_continue(tokens: tf.Tensor, _state: Any, finished: tf.Tensor, _: Any) -> tf.Tensor:
        # Scores only decrease. Once the best hypothesis is finished, no other can overtake it.
        has_unfinished_source = tf.reduce_min(tf.gather(finished, best_rows)) < 1
        return tf.logical_and(tf.shape(tokens)[1] <= max_length, has_unfinished_source)

    def extend_beam(tokens: tf.Tensor, state: Any, finished: tf.Tensor, scores: tf.Tensor) -> Any:
        logits, state = step(tokens[:, -1], state)
        n_target = int(logits.shape[1])
        # A finished hypothesis can only be extended with padding, at a log probability of 0.
        only_padding = NEG_INF * (1 - tf.one_hot(PAD, n_target))
        token_scores = finished[:, None] * only_padding
        token_scores += (1 - finished[:, None]) * tf.nn.log_softmax(logits)
        candidates = tf.reshape(scores[:, None] + token_scores, [-1, width * n_target])
        scores, top_indices = tf.nn.top_k(candidates, width)

        parents = tf.reshape(best_rows[:, None] + top_indices // n_target, [-1])
        new_tokens = tf.reshape(top_indices % n_target, [-1])
        tokens = tf.concat([tf.gather(tokens, parents), new_tokens[:, None]], axis=1)
        finished = tf.gather(finished, parents)
        finished = tf.maximum(finished, tf.cast(tf.equal(new_tokens, EOS), tf.float32))
        return tokens, gather_state(state, parents), finished, tf.reshape(scores, [-1])

    tokens = tf.fill([batch_size * width, 1], GO)
    state = gather_state(context, tf.range(batch_size * width) // width)
    finished = tf.zeros([batch_size * width])  # 1 once a hypothesis contains <eos>
    # Log probabilities. The hypotheses start out identical, so only the first is live.
    scores = tf.tile([0.0] + [NEG_INF] * (width - 1), [batch_size])

    state_shapes = tf.nest.map_structure(lambda tensor: tensor.shape, state)
    shapes = (tf.TensorShape([None, None]), state_shapes, finished.shape, scores.shape)
    tokens, _, _, scores = tf.while_loop(
        should_continue, extend_beam, (tokens, state, finished, scores), shapes, back_prop=False
    )
    return tf.gather(tokens, best_rows)[:, 1:], tf.exp(tf.gather(scores, best_rows))


def build_model(options: Options, spec: seq2seq.Translator, updates: int) -> Model:
    source = placeholders.integers("source", None, None)  # [batch, letters]
    source_lengths = placeholders.integers("source_lengths", None)
    target = placeholders.integers("target", None, None)  # [batch, phonemes and <eos>]
    target_lengths = placeholders.integers("target_lengths", None)
    n_source, n_target = len(spec.source.tokens), len(spec.target.tokens)
    size = options.rnn_size

    initializer = tf.random_normal_initializer(stddev=0.3)
    source_embeddings = tf.get_variable(
        "source_vectors", [n_source, options.embedding_size], initializer=initializer
    )
    target_embeddings = tf.get_variable(
        "target_vectors", [n_target, options.embedding_size], initializer=initializer
    )
    decoder = tf.contrib.rnn.LSTMCell(size)
    hidden_layer = tf.layers.Dense(size, tf.tanh)
    projection = tf.layers.Dense(n_target)

    def encode_source(dropout: recipe.Dropout) -> Tuple[tf.Tensor, Any]:
        memory = tf.nn.embedding_lookup(source_embeddings, source)
        for layer in range(options.rnn_num_layers):
            with tf.variable_scope(f"encoder_{layer}", reuse=tf.AUTO_REUSE):
                if options.forward_only:
                    cell = tf.contrib.rnn.LSTMCell(size)
                    memory, context = tf.nn.dynamic_rnn(cell, memory, source_lengths, dtype="float")
                else:
                    memory, context = encode_bidirectional(memory, source_lengths, size)
                memory = dropout(memory, options.dropout)
        return memory, context

    def compute_logits(outputs: tf.Tensor, memory: tf.Tensor, dropout: recipe.Dropout) -> Any:
        attended, weights = attend(outputs, memory, source_lengths)
        if not options.no_attention:
            outputs = tf.concat([outputs, attended], axis=2)
        return projection(dropout(hidden_layer(outputs), options.dropout)), weights

    def decode_teacher_forced(dropout: recipe.Dropout) -> Any:
        """The decoder's state doesn't depend on attention, so all steps attend in one op."""
        memory, context = encode_source(dropout)
        decoder_inputs = tf.pad(target[:, :-1], [[0, 0], [1, 0]], constant_values=GO)
        embedded = tf.nn.embedding_lookup(target_embeddings, decoder_inputs)
        outputs, _ = tf.nn.dynamic_rnn(decoder, embedded, initial_state=context)
        return compute_logits(outputs, memory, dropout)

    logits, _ = decode_teacher_forced(recipe.Dropout(options.seed))
    masks = tf.sequence_mask(target_lengths, tf.shape(target)[1], dtype=tf.float32)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=target, logits=logits)
    uniform_losses = -tf.reduce_mean(tf.nn.log_softmax(logits), axis=2)  # for label smoothing
    losses += options.label_smoothing * (uniform_losses - losses)
    cost = tf.reduce_sum(losses * masks) / tf.reduce_sum(masks)
    learning_rate = recipe.scheduled(options.learning_rate, updates)  # warm-up and linear decay
    train_op = recipe.minimise(
        cost, learning_rate, max_grad_norm=1.0, weight_decay=options.weight_decay
    )

    no_dropout = recipe.Dropout(options.seed, is_training=False)
    _, attention = decode_teacher_forced(no_dropout)
    memory, context = encode_source(no_dropout)

    def decode_step(token: tf.Tensor, state: Any) -> Tuple[tf.Tensor, Any]:
        output, state = decoder(tf.nn.embedding_lookup(target_embeddings, token), state)
        queries = tf.reshape(output, [-1, options.beam_width, size])  # one query per hypothesis
        logits, _ = compute_logits(queries, memory, no_dropout)
        return tf.reshape(logits, [-1, n_target]), state

    max_length = spec.longest_target + 1
    tokens, probability = beam_search(decode_step, context, max_length, options.beam_width)
    placeholders.expose(predictions=tokens, probability=probability)  # for predict
    placeholders.expose(cost=cost, attention=attention)  # for verify
    inputs = (source, source_lengths, target, target_lengths)
    return Model(inputs, [tokens, probability], attention, cost, train_op)


def train_and_test(run: Run, data: seq2seq.Pairs, options: Options) -> None:
    batches = data.batches(
        options.batch_size, options.batch_tokens, options.seed, sort_targets=True
    )  # so the decoder spends little time on padding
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
        print(f"test {data.whole}s: {len(data.test)}")
        for name, error in ((data.whole, sequence_error), (data.token, token_error)):
            run.results[f"test_{name}_error"] = error
            print(f"test {name} error: {error:.2%}")
        if options.data:
            data.print_baseline(token_error)

        data.print_examples(decode)
        if not options.no_attention:
            attention = sess.make_callable(model.attention, feed_list=model.inputs[:3])
            data.draw_attention(run.folder / "attention.png", decode, attention)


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
