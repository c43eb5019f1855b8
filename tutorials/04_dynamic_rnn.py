"""An encoder for sentences of different lengths, with dynamic_rnn (post 3, functions 1-4, 6, 7).

    python tutorials/04_dynamic_rnn.py

The post takes its functions one at a time. Here they form one encoder, which runs the post's own
example: two sentences of 20 and 13 words, padded to 20, with 128-dimensional embeddings.
Nothing is trained here; tutorial 09 trains such an encoder.
"""

import sys
from pathlib import Path
from textwrap import indent
from typing import Any, List, Optional, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots
from common.demonstrations import agree, in_own_graph, outcome
from common.options import CommonOptions, option
from common.runs.run import Run
from common.tf1 import tf

import numpy as np

LENGTHS = [20, 13]
VOCAB_SIZE = 50


class Options(CommonOptions):
    rnn_size: int = option(128, "hidden units in each LSTM")
    rnn_num_layers: int = option(2, "LSTM layers in the stack")
    encoder_embedding_size: int = option(128, "size of a word embedding")


def get_lstm(rnn_size: int) -> Any:
    initializer = tf.random_uniform_initializer(-0.1, 0.1, seed=123)  # function 1
    return tf.contrib.rnn.LSTMCell(rnn_size, initializer=initializer)  # function 2


def build_encoder(
    rnn_inputs: tf.Tensor, source_sequence_len: tf.Tensor, rnn_size: int, rnn_num_layers: int,
    embed_dim: int,
) -> Tuple[tf.Tensor, tf.Tensor, Any]:  # fmt: skip
    """Map word ids [batch, time] to their embeddings, the outputs and each layer's final (c, h)."""
    encoder_embed = tf.contrib.layers.embed_sequence(  # function 7
        rnn_inputs, VOCAB_SIZE, embed_dim
    )
    lstms = tf.contrib.rnn.MultiRNNCell(  # function 3
        [get_lstm(rnn_size) for _ in range(rnn_num_layers)]
    )
    encoder_outputs, encoder_states = tf.nn.dynamic_rnn(  # function 4
        lstms, encoder_embed, source_sequence_len, dtype=tf.float32
    )
    return encoder_embed, encoder_outputs, encoder_states


def show_initializer() -> None:
    """An op-level seed determines the values, unless a graph-level seed is combined with it."""
    with tf.Graph().as_default():
        values = tf.random_uniform_initializer(-0.1, 0.1, seed=123)([4])
        with tf.variable_scope("stack"):
            lstms = [get_lstm(8), get_lstm(8)]
            tf.nn.dynamic_rnn(
                tf.contrib.rnn.MultiRNNCell(lstms), tf.zeros([1, 1, 8]), dtype="float"
            )
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            print("seed=123 draws:", *(f"{value:.8f}" for value in sess.run(values)))
            first_kernel, second_kernel = sess.run([lstm.weights[0] for lstm in lstms])
    print(f"two layers with seed=123 start identical: {agree(first_kernel, second_kernel)}")


def format_mask(mask: np.ndarray) -> str:
    """Format `mask` in the post's layout: nested lists of booleans, one row per line."""
    text = np.array2string(mask, separator=", ", formatter={"bool": str})
    return indent(text.replace("\n\n", "\n"), "  ")


@in_own_graph
def show_masks() -> None:
    """Function 6. Without a maximum length, the mask is as wide as the longest entry."""
    with tf.Session() as sess:
        mask = sess.run(tf.sequence_mask([1, 3, 2], 5))
        print(f"sequence_mask([1, 3, 2], 5):\n{format_mask(mask)}")
        mask = sess.run(tf.sequence_mask([[1, 3], [2, 0]]))
        print(f"sequence_mask([[1, 3], [2, 0]]):\n{format_mask(mask)}")


def show_encoder(run: Run, options: Options) -> None:
    random = np.random.RandomState(options.seed)
    sentences = random.randint(1, VOCAB_SIZE, [2, 20])
    sentences[1, 13:] = 0
    ids = placeholders.integers("ids", None, None)  # [batch, time]
    lengths = placeholders.integers("lengths", None)  # [batch]
    embedded, outputs, states = build_encoder(
        ids, lengths, options.rnn_size, options.rnn_num_layers, options.encoder_embedding_size
    )

    # A loss like a decoder's: a target word at each step, and a mask that excludes the padding.
    targets = placeholders.integers("targets", None, None)
    logits = tf.layers.dense(outputs, VOCAB_SIZE, bias_initializer=tf.random_normal_initializer())
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=targets, logits=logits)
    masks = tf.sequence_mask(lengths, tf.shape(ids)[1], dtype=tf.float32, name="masks")
    masked_loss = tf.reduce_sum(losses * masks) / tf.reduce_sum(masks)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        feed = {ids: sentences, lengths: LENGTHS, targets: sentences}
        inputs, output, state, mask = sess.run([embedded, outputs, states, masks], feed)
        top_state = state[-1]
        print(f"embedded input: {inputs.shape}")
        print(f"outputs: {output.shape}")
        print(f"state: {len(state)} layers of (c, h)")  # the post shows a single cell's
        print(f"c and h: {top_state.c.shape} {top_state.h.shape}")

        # Past a sentence's end, dynamic_rnn outputs zeros and copies the state unchanged.
        has_output = output.any(axis=2)  # [batch, time]
        print(f"steps with an output: {has_output.sum(axis=1).tolist()}")
        last_outputs = [output[row, length - 1] for row, length in enumerate(LENGTHS)]
        print(f"h is the output at each last word: {agree(top_state.h, last_outputs)}")

        # The short sentence's final state: in the padded batch, and alone without padding.
        padded_state = [(layer.c[1], layer.h[1]) for layer in state]
        state = sess.run(states, {ids: [sentences[1, :13]], lengths: [13]})
        unpadded_state = [(layer.c[0], layer.h[0]) for layer in state]
        print(f"padding leaves the state alone: {agree(padded_state, unpadded_state)}")

        # The post reads the lengths as [maximum, current]. They are one length per sentence.
        three_sentences = [sentences[0], sentences[1], sentences[1]]
        for fed_lengths in (LENGTHS, [20, 13, 13]):
            result = outcome(sess.run, outputs, {ids: three_sentences, lengths: fed_lengths})
            print(f"3 sentences with lengths {fed_lengths}: {result}")

        # Random ids in the padding must change neither the masked loss nor its gradients.
        corrupted = sentences.copy()
        corrupted[1, 13:] = random.randint(1, VOCAB_SIZE, 7)
        corrupted_feed = {ids: corrupted, lengths: LENGTHS, targets: corrupted}
        for label, loss in (("masked", masked_loss), ("unmasked", tf.reduce_mean(losses))):
            gradients = tf.gradients(loss, tf.trainable_variables())
            flat_gradients = tf.concat([tf.reshape(each, [-1]) for each in gradients], axis=0)
            for name, tensor in (("loss", loss), ("gradients", flat_gradients)):
                has_changed = not agree(sess.run(tensor, feed), sess.run(tensor, corrupted_feed))
                print(f"garbage in the padding changes the {label} {name}: {has_changed}")

    panels = {"sequence_mask": mask, "norm of each step's output": np.linalg.norm(output, axis=2)}
    plots.heatmaps(run.folder / "padding.png", panels, "step", "sentence")


@in_own_graph
def show_context_size() -> None:
    """The post concludes that the context vector has the embedding's size. It has rnn_size."""
    ids = tf.zeros([2, 20], tf.int32)
    _, _, states = build_encoder(ids, LENGTHS, rnn_size=128, rnn_num_layers=2, embed_dim=100)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        print(f"context vector for rnn_size 128, embedding 100: {sess.run(states)[-1].h.shape}")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        show_initializer()
        show_masks()
        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        show_encoder(run, options)
        show_context_size()


if __name__ == "__main__":
    main()
