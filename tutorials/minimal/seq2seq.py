"""An encoder and a decoder from post 3's seven functions: letters in, phonemes out.

    python tutorials/minimal/seq2seq.py

Tutorial 09 is this model with options, checkpoints and a decoding loop inside the graph.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common.loaders import load_cmudict
from common.tf1 import tf

import numpy as np

data_path = None  # None is CMUdict; or give the path of a file of tab-separated pairs
rnn_size = 96
rnn_num_layers = 2
embedding_size = 32
batch_size = 128
update_count = 800
learning_rate = 0.01

# Each split has ids padded with 0, [examples, max length], and lengths. A target ends with <eos>.
train, valid, letters, phonemes = load_cmudict(data_path)
go_id, eos_id = phonemes.index("<go>"), phonemes.index("<eos>")


def get_lstm(seed: int) -> tf.nn.rnn_cell.LSTMCell:
    """The post gives every layer seed=123, so layers of one shape would start identical."""
    initializer = tf.random_uniform_initializer(-0.1, 0.1, seed=seed)  # function 1
    return tf.contrib.rnn.LSTMCell(rnn_size, initializer=initializer)  # function 2


tf.set_random_seed(0)
rnn_inputs = tf.placeholder(tf.int32, [None, None])  # [batch, letters]
source_sequence_len = tf.placeholder(tf.int32, [None])  # one length per example
decoder_inputs = tf.placeholder(tf.int32, [None, None])  # [batch, steps]: the previous phonemes
targets = tf.placeholder(tf.int32, [None, None])  # [batch, steps]
target_sequence_len = tf.placeholder(tf.int32, [None])

with tf.variable_scope("encoder"):
    # Function 7: each id selects a row of a trainable matrix. [batch, letters, embedding_size]
    encoder_embed = tf.contrib.layers.embed_sequence(rnn_inputs, len(letters), embedding_size)
    lstms = tf.contrib.rnn.MultiRNNCell([get_lstm(i) for i in range(rnn_num_layers)])  # function 3
    # Function 4. The final state, the context vector, is all that the decoder knows of the word.
    encoder_outputs, encoder_states = tf.nn.dynamic_rnn(
        lstms, encoder_embed, source_sequence_len, dtype=tf.float32
    )

with tf.variable_scope("decoder"):
    decoder_embed = tf.contrib.layers.embed_sequence(decoder_inputs, len(phonemes), embedding_size)
    lstms = tf.contrib.rnn.MultiRNNCell([get_lstm(123 + i) for i in range(rnn_num_layers)])
    outputs, decoder_states = tf.nn.dynamic_rnn(lstms, decoder_embed, initial_state=encoder_states)
    logits = tf.layers.dense(outputs, len(phonemes))  # [batch, steps, phonemes]

# Function 5 adds a node with a name, by which the decoding loop below fetches it.
tf.identity(tf.argmax(logits[:, -1], axis=1), name="next_phoneme")

# Function 6: 1 at a real target and 0 at padding, which then adds nothing to the loss.
masks = tf.sequence_mask(target_sequence_len, tf.shape(targets)[1], dtype=tf.float32, name="masks")
losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=targets, logits=logits)
loss = tf.reduce_sum(losses * masks) / tf.reduce_sum(masks)
train_op = tf.train.AdamOptimizer(learning_rate).minimize(loss)

session = tf.Session()
session.run(tf.global_variables_initializer())
random = np.random.RandomState(0)
for step in range(1, update_count + 1):
    rows = random.randint(len(train.sources), size=batch_size)
    batch_targets = train.targets[rows, : train.target_lengths[rows].max()]
    feed = {
        rnn_inputs: train.sources[rows],
        source_sequence_len: train.source_lengths[rows],
        # Teacher forcing: each step reads the correct previous phoneme, and the first reads <go>.
        decoder_inputs: np.insert(batch_targets[:, :-1], 0, go_id, axis=1),
        targets: batch_targets,
        target_sequence_len: train.target_lengths[rows],
    }
    _, batch_loss = session.run([train_op, loss], feed)
    if step % 200 == 0:
        print(f"train loss at update {step}: {batch_loss:.3f}")

# Greedy decoding: each step reads the model's own previous prediction, and the previous state.
feed = {rnn_inputs: valid.sources, source_sequence_len: valid.source_lengths}
state = session.run(encoder_states, feed)
tokens = np.full(len(valid.sources), go_id)
predictions = np.zeros_like(valid.targets)
for step in range(predictions.shape[1]):
    feed = {encoder_states: state, decoder_inputs: tokens[:, None]}
    tokens, state = session.run(["next_phoneme:0", decoder_states], feed)
    predictions[:, step] = tokens


def compute_word_accuracy(predicted: np.ndarray) -> float:
    """Return the fraction of words whose phonemes are all correct, up to and including <eos>."""
    is_padding = np.arange(predicted.shape[1]) >= valid.target_lengths[:, None]
    return np.all((predicted == valid.targets) | is_padding, axis=1).mean()


# The baseline gives each letter the phoneme that is most often at the same position.
counts = np.zeros([len(letters), len(phonemes)])
is_aligned = train.source_lengths + 1 == train.target_lengths  # one phoneme per letter
np.add.at(counts, (train.sources[is_aligned], train.targets[is_aligned]), 1)
baseline = np.where(valid.sources > 0, counts.argmax(axis=1)[valid.sources], eos_id)
for name, predicted in (("the model", predictions), ("the letter-by-letter baseline", baseline)):
    print(f"valid word accuracy of {name}: {compute_word_accuracy(predicted):.1%}")
for source, predicted in zip(valid.sources[:5], predictions):
    pronunciation = " ".join(phonemes[i] for i in predicted).partition("<eos>")[0]
    print("".join(letters[i] for i in source if i), "->", pronunciation.strip())
