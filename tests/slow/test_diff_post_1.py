"""birnn diff on a copy of post 1, against the real tutorial 01."""

import os

from helpers import run_birnn

# Post 1's model and log lines, in Python 2 and with TensorFlow's own MNIST loader.
PROGRAM = """#coding:utf-8
import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data
digits = input_data.read_data_sets("absent", one_hot=True)
max_samples = 128 * 11  # 缩短
images, labels = tf.placeholder("float", [None, 28, 28]), tf.placeholder("float", [None, 10])
head = [tf.Variable(tf.random_normal(shape)) for shape in ([512, 10], [10])]
rows = tf.split(tf.reshape(tf.transpose(images, [1, 0, 2]), [-1, 28]), 28)
cells = [tf.contrib.rnn.BasicLSTMCell(256) for direction in "fb"]
last = tf.contrib.rnn.static_bidirectional_rnn(cells[0], cells[1], rows, dtype="float")[0][-1]
logits = tf.matmul(last, head[0]) + head[1]
loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits))
update = tf.train.AdamOptimizer(0.01).minimize(loss)
accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, 1), tf.argmax(labels, 1))))
feed = lambda x, y: {images: x.reshape(-1, 28, 28), labels: y}
run = tf.Session().run
run(tf.global_variables_initializer())
for sample_count in range(128, max_samples, 128):
    batch = feed(*digits.train.next_batch(128))
    run(update, batch)
    if not sample_count % 1280:
        values = sample_count, run(loss, batch), run(accuracy, batch)
        print "Iter%d, Minibatch Loss= %.6f, Train Accurancy= %.5f" % values
print "Optimizer Finished!"
print "Testing Accurancy:%.5f" % run(accuracy, feed(digits.test.images, digits.test.labels))
"""


def test_diff_shortened_copy_of_post_1_is_identical(tmp_path):
    (tmp_path / "post.py").write_bytes(PROGRAM.encode("gbk"))
    result = run_birnn("diff", "01", "post.py", "--seed", 4, cwd=tmp_path)
    assert result.stdout == "All 3 lines are identical.\n"
    [line] = result.stderr.splitlines()
    assert all(value in line for value in ("post.py", "seed 4", "max_samples 1408"))
    assert os.listdir(tmp_path) == ["post.py"]
