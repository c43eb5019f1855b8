"""birnn exec --capture and birnn export as commands, and the generation loop in the manual."""

import json
import re
import signal
import subprocess
import sys
from textwrap import dedent

from common.export.capture.directory import read_capture
from common.system import ROOT
from helpers import run_birnn

# It trains on windows of 8 tokens, and generates with a second graph of one token.
LANGUAGE_MODEL = """
    import json
    import numpy as np
    import tensorflow as tf

    text = "the quick brown fox jumps over the lazy dog. " * 2
    characters = sorted(set(text))
    ids = np.array([characters.index(character) for character in text])
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(24) for _ in range(2)])
    embedding = tf.get_variable("embedding", [len(characters), 16])
    head = tf.layers.Dense(len(characters))
    keep_prob = tf.placeholder(tf.float32, name="keep_prob")

    def build(tokens, state):
        inputs = tf.unstack(tf.nn.dropout(tf.gather(embedding, tokens), keep_prob), axis=1)
        outputs, state = tf.nn.static_rnn(cell, inputs, state, tf.float32)
        return head(tf.concat(outputs, 0)), state

    windows = np.stack([ids[start : start + 9] for start in range(45)])
    logits, _ = build(tf.constant(windows[:, :-1]), None)
    loss = tf.losses.sparse_softmax_cross_entropy(windows[:, 1:].T.ravel(), logits)
    step = tf.train.AdamOptimizer(0.03).minimize(loss)
    token, initial = tf.placeholder(tf.int32, [1, 1], "token"), cell.zero_state(1, tf.float32)
    logits, final = build(token, initial)
    scores = tf.identity(logits, "scores")

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(100):
            session.run(step, {keep_prob: 0.9})
        state, generated = session.run(initial), ids[:6].tolist()
        for previous in generated[:-1]:
            state = session.run(final, {token: [[previous]], initial: state, keep_prob: 1})
        for _ in range(60):
            feed = {token: [generated[-1:]], initial: state, keep_prob: 1}
            values, state = session.run([scores, final], feed)
            generated.append(int(values.argmax()))
    print(json.dumps(generated))
"""
SERVER = """
    import sys
    import tensorflow as tf

    x = tf.placeholder(tf.float32, [2])
    y = x * tf.Variable([1.0, 2.0])
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    for line in sys.stdin:
        print(session.run(y, {x: [1, 1]}), flush=True)
"""


def test_generation_loop_of_manual_gives_greedy_text_of_program(tmp_path):
    (tmp_path / "sample.py").write_text(dedent(LANGUAGE_MODEL))
    result = run_birnn("exec", "--seed", 0, "--capture", "capture", "sample.py", cwd=tmp_path)
    expected = json.loads(result.stdout)
    assert len(set(expected)) > 15  # a constant text would hide a state that is not carried
    assert "call 2: 60 times, at sample.py, line" in result.stderr
    run_birnn("export", "capture", "--format", "onnx", "--to", "model.onnx", cwd=tmp_path)

    manual = (ROOT / "docs/other-models.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n([^`]*def generate\(.*?)```", manual, re.DOTALL)
    namespace = {}
    exec(code, namespace)
    path = str(tmp_path / "model.onnx")
    assert namespace["generate"](path, "token", "scores", expected[:6], 60) == expected


def test_capture_is_written_when_program_is_terminated(tmp_path):
    (tmp_path / "server.py").write_text(dedent(SERVER))
    command = [sys.executable, ROOT / "birnn", "exec", "--capture", "capture", "server.py"]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as process:
        process.stdin.write(b"request\n")
        assert process.stdout.readline() == b"[1. 2.]\n"
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert [call.call_count for call in read_capture(tmp_path / "capture")] == [1]


def test_capture_without_inference_call_fails(tmp_path):
    (tmp_path / "server.py").write_text(dedent(SERVER))
    result = run_birnn("exec", "--capture", "out", "server.py", cwd=tmp_path, input="", status=2)
    assert len(result.stderr.splitlines()) == 2
    assert not (tmp_path / "out").exists()
