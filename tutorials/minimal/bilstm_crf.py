"""A BiLSTM-CRF that segments Cantonese into words, by giving each character a tag.

    python tutorials/minimal/bilstm_crf.py

A character Begins a word, is in its Middle, Ends it, or is a Single-character word. Tutorial 13 is
this model with more input features, for your own tagged text.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common.loaders import load_hkcancor
from common.tf1 import tf

import numpy as np

data_path = None  # None is HKCanCor; or give the path of a text with spaces between its words
is_bidirectional = True  # False removes the backward LSTM
use_crf = True  # False predicts each tag independently, with a softmax
embedding_size = 64
n_hidden = 64
epoch_count = 6
learning_rate = 0.005

# A batch is (character ids, tag ids, lengths). The ids are padded with 0: [batch, time].
train_batches, valid_batches, characters, tag_names = load_hkcancor(data_path, batch_size=32)

tf.set_random_seed(0)
tokens = tf.placeholder(tf.int32, [None, None])
tags = tf.placeholder(tf.int32, [None, None])
lengths = tf.placeholder(tf.int32, [None])
mask = tf.sequence_mask(lengths, tf.shape(tokens)[1], dtype=tf.float32)  # 0 at padding

embedded = tf.contrib.layers.embed_sequence(tokens, len(characters), embedding_size)
forward, backward = tf.contrib.rnn.BasicLSTMCell(n_hidden), tf.contrib.rnn.BasicLSTMCell(n_hidden)
# Given the lengths, the backward LSTM starts at each sentence's last character, not in its padding.
outputs, _ = tf.nn.bidirectional_dynamic_rnn(forward, backward, embedded, lengths, dtype=tf.float32)
hidden_states = tf.concat(outputs, axis=2) if is_bidirectional else outputs[0]
emissions = tf.layers.dense(hidden_states, len(tag_names))  # [batch, time, tags]: each tag's score

# The CRF scores a whole path of tags: the sum of its emissions and of its transitions.
# transitions[i, j] scores tag j after tag i. While it is all 0, the loss below is a softmax's.
transitions = tf.Variable(tf.zeros([len(tag_names)] * 2), trainable=use_crf)
emission_scores = tf.reduce_sum(emissions * tf.one_hot(tags, len(tag_names)), axis=2)
transition_scores = tf.gather_nd(transitions, tf.stack([tags[:, :-1], tags[:, 1:]], axis=2))
path_score = tf.reduce_sum(emission_scores * mask) + tf.reduce_sum(transition_scores * mask[:, 1:])


def extend_paths(alpha: tf.Tensor, emission: tf.Tensor) -> tf.Tensor:
    """The forward algorithm. alpha[:, j] is log sum(exp(score)) over the paths that end in j."""
    return tf.reduce_logsumexp(alpha[:, :, None] + transitions, axis=1) + emission


alphas = tf.scan(extend_paths, tf.transpose(emissions, [1, 0, 2]))  # [time, batch, tags]
last_alpha = tf.gather_nd(alphas, tf.stack([lengths - 1, tf.range(tf.size(lengths))], axis=1))
log_partition = tf.reduce_sum(tf.reduce_logsumexp(last_alpha, axis=1))  # over all paths
loss = (log_partition - path_score) / tf.reduce_sum(mask)  # -log p(tags), per character
train_op = tf.train.AdamOptimizer(learning_rate).minimize(loss)

session = tf.Session()
session.run(tf.global_variables_initializer())
random = np.random.RandomState(0)
for epoch in range(1, epoch_count + 1):
    losses = []
    for index in random.permutation(len(train_batches)):
        feed = {(tokens, tags, lengths): train_batches[index]}
        losses.append(session.run([loss, train_op], feed)[0])
    print(f"train loss in epoch {epoch}: {np.mean(losses):.3f}")


def viterbi(emissions: np.ndarray, transitions: np.ndarray) -> list:
    """Return the best path for one sentence: the forward algorithm with max, then backtracking."""
    scores = [emissions[0]]
    for emission in emissions[1:]:
        scores.append((scores[-1][:, None] + transitions).max(axis=0) + emission)
    path = [scores[-1].argmax()]
    for score in reversed(scores[:-1]):
        path.append((score + transitions[:, path[-1]]).argmax())
    return path[::-1]


def extract_words(paths: list) -> set:
    """Return each word as (sentence index, start, end). A word starts at B or S."""
    words: set = set()
    for index, path in enumerate(paths):
        starts = [i for i, tag in enumerate(path) if i == 0 or tag_names[tag] in "BS"]
        words.update((index, start, end) for start, end in zip(starts, [*starts[1:], len(path)]))
    return words


sentences, true_paths, predicted_paths = [], [], []
for batch in valid_batches:
    scores, matrix = session.run([emissions, transitions], {(tokens, tags, lengths): batch})
    for sentence, path, length, sentence_scores in zip(*batch, scores):
        sentences.append(sentence[:length])
        true_paths.append(path[:length])
        predicted_paths.append(viterbi(sentence_scores[:length], matrix))

# The baseline gives each character the tag that it most often has in training.
counts = np.zeros([len(characters), len(tag_names)])
for batch_tokens, batch_tags, _ in train_batches:
    np.add.at(counts, (batch_tokens, batch_tags), 1)
baseline_paths = [counts[sentence].argmax(axis=1) for sentence in sentences]

true_words = extract_words(true_paths)
for name, paths in (("the model", predicted_paths), ("the most frequent tags", baseline_paths)):
    words = extract_words(paths)
    f1 = 2 * len(words & true_words) / (len(words) + len(true_words))
    print(f"valid word F1 of {name}: {f1:.3f}")
for sentence, path in list(zip(sentences, predicted_paths))[len(sentences) // 2 :][:3]:
    spaces = [" " if tag_names[tag] in "BS" else "" for tag in path]
    print("".join(space + characters[i] for space, i in zip(spaces, sentence)).strip())
