"""An LSTM language model: post 2's fragments, corrected, in its order and under its names.

    python tutorials/minimal/language_model.py

Tutorials 02 and 03 are this model with options, checkpoints and the published settings.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common.loaders import load_ptb
from common.tf1 import tf

import numpy as np

data_path = None  # None is Penn Treebank; or give the path of a text file
max_words = 150_000  # train on only this many words
batch_size = 20  # rows of text that are read in parallel
num_steps = 20  # words per window; the gradient stops at the window's start
lstm_size = 128  # width of the embedding and of the hidden state
num_of_layers = 1
forget_bias = 1.0  # BasicLSTMCell's default; tutorial 03 uses 0.0
learning_rate = 1.0

train_text, valid_text, vocabulary = load_ptb(data_path)  # two arrays of ids, and each id's word
tf.set_random_seed(0)
tf.get_variable_scope().set_initializer(tf.random_uniform_initializer(-0.1, 0.1))
embedding = tf.get_variable("embedding", [len(vocabulary), lstm_size])
softmax_w = tf.get_variable("softmax_w", [lstm_size, len(vocabulary)])
softmax_b = tf.get_variable("softmax_b", [len(vocabulary)])

# The cell (模型LSTM), and a stack of them (LSTM多层叠加). The post's [lstm] * n would repeat one
# cell, so that all layers share their weights.
lstms = [tf.contrib.rnn.BasicLSTMCell(lstm_size, forget_bias) for _ in range(num_of_layers)]
stacked_lstm = tf.contrib.rnn.MultiRNNCell(lstms)

# Truncated backpropagation (截断反向传播): the graph contains num_steps steps of the text.
words = tf.placeholder(tf.int32, [batch_size, num_steps])
target = tf.placeholder(tf.int32, [batch_size, num_steps])  # the word after each of `words`
# The post's tf.zeros raises: each layer's state is a pair, (cell state, hidden state).
initial_state = state = stacked_lstm.zero_state(batch_size, tf.float32)
probabilities = []
loss = 0.0
for i in range(num_steps):
    # The post feeds the ids themselves, but a cell takes vectors.
    output, state = stacked_lstm(tf.nn.embedding_lookup(embedding, words[:, i]), state)
    logits = tf.matmul(output, softmax_w) + softmax_b  # [batch_size, len(vocabulary)]
    probabilities.append(tf.nn.softmax(logits))
    # Only this step's cross-entropy: the post adds that of all the steps so far.
    loss += tf.losses.sparse_softmax_cross_entropy(target[:, i], logits)
final_state = state

# The post has no optimizer. This is SGD with gradient clipping, from TensorFlow's PTB tutorial.
weights = tf.trainable_variables()
gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), 5.0)
train_op = tf.train.GradientDescentOptimizer(learning_rate).apply_gradients(zip(gradients, weights))


def cut_into_windows(text: np.ndarray) -> list:
    """Return (words, target) pairs. Each row of a window continues that of the previous one."""
    rows = text[: len(text) // batch_size * batch_size].reshape(batch_size, -1)
    starts = range(0, rows.shape[1] - num_steps, num_steps)
    return [(rows[:, i : i + num_steps], rows[:, i + 1 : i + 1 + num_steps]) for i in starts]


def run_epoch(dataset: list, update_op: tf.Operation) -> float:
    """Run the loop over windows (全局迭代处理), and return the perplexity: exp(mean loss)."""
    numpy_state = session.run(initial_state)  # the post calls eval(), which a tuple lacks
    total_loss = 0.0
    for current_batch, current_target in dataset:
        numpy_state, current_loss, _ = session.run(
            [final_state, loss, update_op],
            feed_dict={initial_state: numpy_state, words: current_batch, target: current_target},
        )
        total_loss += current_loss
    return np.exp(total_loss / (len(dataset) * num_steps))


session = tf.Session()
session.run(tf.global_variables_initializer())
train_text = train_text[:max_words]
print(f"train perplexity: {run_epoch(cut_into_windows(train_text), train_op):.1f}")
valid_dataset = cut_into_windows(valid_text)
print(f"valid perplexity: {run_epoch(valid_dataset, tf.no_op()):.1f}")

# The baseline is a unigram model: it ignores the context, and predicts each word's frequency.
counts = np.bincount(train_text, minlength=len(vocabulary)) + 1
unigram_losses = -np.log(counts / counts.sum())[np.array(valid_dataset)[:, 1]]  # the targets
print(f"valid perplexity of the unigram baseline: {np.exp(unigram_losses.mean()):.1f}")

contexts, _ = valid_dataset[0]
next_word_probabilities = session.run(probabilities[-1], {words: contexts})
for context, next_id in list(zip(contexts, next_word_probabilities.argmax(axis=1)))[:5]:
    print(*(vocabulary[word_id] for word_id in context[-6:]), "->", vocabulary[next_id])
