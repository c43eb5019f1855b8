"""For each diagnosis, a program that fails in that way and succeeds after the suggested edit."""

import json

from common.runtime import COMPAT, TF1, get_installed_runtime
from common.system import ROOT
from common.tf1_exec.diagnoses import DIAGNOSES
from helpers import run_birnn

import pytest

DECODER_PROGRAM = (
    "s2s = tf.contrib.seq2seq\nhelper = s2s.TrainingHelper(steps, [5, 5])\n"
    "decoder = s2s.BasicDecoder(lstm, helper, lstm.zero_state(2, tf.float32))\n"
    "outputs, state = s2s.dynamic_decode(\n    decoder,\n    maximum_iterations=5)"
)
CHECKPOINT_PROGRAM = (
    "old = tf.Variable(1.0, name='rnn/basic_lstm_cell/weights')\n"
    "session = tf.Session()\nsession.run(old.initializer)\n"
    "path = tf.train.Saver().save(session, './old')\n"
    "new = tf.Variable(0.0, name='rnn/basic_lstm_cell/kernel')\n"
    "tf.train.Saver([new]).restore(session, path)"
)
# TensorFlow's PTB tutorial raises this itself, from its flag and the devices that it finds.
GPU_COUNT_PROGRAM = (
    "from absl import flags\nfrom tensorflow.python.client import device_lib\n"
    "FLAGS = flags.FlagValues()\nflags.DEFINE_integer('num_gpus', 1, '', flag_values=FLAGS)\n"
    "FLAGS(['ptb'])\n"
    "count = sum(device.device_type == 'GPU' for device in device_lib.list_local_devices())\n"
    "if FLAGS.num_gpus > count:\n"
    "    raise ValueError(f'Your machine has only {count} gpus')"
)
# Diagnosis.error: (program, substring to replace, replacement)
CASES = {
    "invalid character": ("max(1，2)", "，", ","),
    "name 'xrange' is not defined": ("xrange(3)", "xrange", "range"),
    "module 'urllib' has no attribute 'urlretrieve'": (
        "import input_data", "import", "from tensorflow.examples.tutorials.mnist import"),
    "'range' object does not support item assignment": (
        "np.random.shuffle(range(3))", "range(3)", "list(range(3))"),
    "'float' object cannot be interpreted as an integer": ("range(7 / 2)", "7 / 2", "int(7 / 2)"),
    "slice indices must be integers": (
        "tf.flags.DEFINE_float('n_float', 4, '')\ntf.flags.FLAGS(['a'])\n"
        "'ab'[: tf.flags.FLAGS.n_float]", "float", "integer"),
    "Variable rnn/basic_lstm_cell/kernel already exists": (
        "with tf.variable_scope(tf.get_variable_scope()):\n    for _ in 'ab':\n"
        "        tf.nn.dynamic_rnn(rnn.BasicLSTMCell(4), steps, dtype=tf.float32)",
        "tf.get_variable_scope()", "'model', reuse=tf.AUTO_REUSE"),
    "Expected state to be a tuple of length 2": (
        "flat = [rnn.BasicLSTMCell(4, state_is_tuple=False) for _ in 'ab']\n"
        "tf.nn.dynamic_rnn(rnn.MultiRNNCell(flat), steps, initial_state=tf.zeros([2, 16]))",
        "(flat)", "(flat, state_is_tuple=False)"),
    "has no attribute '_linear'": (
        "from tensorflow.python.ops import rnn_cell_impl as cells\ncells._linear",
        "python.ops import rnn_cell_impl", "contrib.rnn.python.ops import core_rnn_cell"),
    "No module named 'keras'": ("import keras", "keras", "pandas"),
    "'str' object has no attribute 'decode'": ("'a'.decode('utf-8')", ".decode('utf-8')", ""),
    "'ascii' codec can't decode byte": (
        "import pickle\npickle.loads(b'U\\x01\\xe4.', )", ", )", ", encoding='latin1')"),
    "'gbk' codec can't decode byte": (
        "open('poem', 'wb').write('诗'.encode())\nopen('poem', encoding='gbk').read()",
        "gbk", "utf-8"),
    "name 'get_ipython' is not defined": ("get_ipython()", "get_ipython()", ""),
    "No module named 'tensorflow.models'": (
        "from tensorflow.models.rnn import rnn_cell",
        "from tensorflow.models.rnn import ", "tf.nn."),
    "module 'tensorflow' has no attribute 'mul'": ("tf.mul(x, x)", "mul", "multiply"),
    "module 'tensorflow' has no attribute 'scalar_summary'": (
        "tf.scalar_summary('loss', 1)", "scalar_summary", "summary.scalar"),
    "has no attribute 'bidirectional_rnn'": ("tf.nn.bidirectional_rnn", "nn.bi", "nn.static_bi"),
    "Shape (2, 2, 3) must have rank 0": ("tf.concat(1, [x, x])", "1, [x, x]", "[x, x], 1"),
    "Input 'split_dim' of 'Split' Op has type float32": ("tf.split(0, 2, x)", "0, 2, x", "x, 2, 0"),
    "with named arguments": (
        "tf.nn.softmax_cross_entropy_with_logits(x, x)", "x, x", "logits=x, labels=x"),
    "too many values to unpack": (DECODER_PROGRAM, "state =", "state, _ ="),
    "Dimensions must be equal ... multi_rnn_cell/cell_0": (
        "tf.nn.dynamic_rnn(rnn.MultiRNNCell([lstm] * 2), steps, dtype=tf.float32)",
        "[lstm] * 2", "[rnn.BasicLSTMCell(4) for _ in range(2)]"),
    "'LSTMStateTuple' object has no attribute 'eval'": (
        "state = lstm.zero_state(2, tf.float32)\nstate.eval()",
        "state.eval()", "tf.Session().run(state)"),
    "Key rnn/basic_lstm_cell/kernel not found in checkpoint": (
        CHECKPOINT_PROGRAM, "[new]", "{'rnn/basic_lstm_cell/weights': new}"),
    "module 'tensorflow' has no attribute 'controb'": ("tf.controb", "controb", "contrib"),
    "setting an array element with a sequence": (
        "tf.zeros([2, lstm.state_size])",
        "tf.zeros([2, lstm.state_size])", "lstm.zero_state(2, tf.float32)"),
    "expected ndim=2, found ndim=1": (
        "ids = tf.constant([0, 1])\nlstm(ids, lstm.zero_state(2, tf.float32))",
        "(ids,", "(tf.nn.embedding_lookup(x, ids),"),
    "Dimension 0 in both shapes must be equal ... rnn/while/Select": (
        "tf.nn.dynamic_rnn(lstm, tf.zeros([3, 5, 2]), [5, 2], dtype=tf.float32)",
        " [5, 2]", " [5, 2, 4]"),
    "Size of out_backprop doesn't match computed": (
        "tf.Session().run(tf.nn.conv2d_transpose(\n"
        "    tf.ones([1, 3, 3, 1]), tf.ones([2, 2, 3, 1]), [1, 7, 7, 3], [1, 2, 2, 1]))",
        "7, 7", "6, 6"),
    "Cannot assign a device for operation": (
        "with tf.device('/gpu:0'):\n    tf.Session().run(tf.random_normal([1]))",
        "Session()", "Session(config=tf.ConfigProto(allow_soft_placement=True))"),
    "Your machine has only 0 gpus": (
        GPU_COUNT_PROGRAM, "['ptb']", "['ptb', '--num_gpus=0']"),
    "No such file or directory: 'ptb.train.txt'": (
        "open('ptb.train.txt')", "ptb.train.txt", "data/ptb.train.txt"),
    "module 'tensorflow.contrib' has no attribute 'seq2seq'": (
        "tf.contrib.seq2seq", "seq2seq", "rnn"),
    "module 'numpy' has no attribute 'float'": ("np.float", "np.", ""),
    "No module named 'sklearn'": ("import sklearn", "sklearn", "pandas"),
}  # fmt: skip

# program: Diagnosis.error. These are other messages for the same causes, and (None) similar errors
# that must get no diagnosis.
VARIANTS = {
    "if 1:\n\xa0\xa0\xa0 print 1": "invalid character",
    "print 1\nmax(1，2)": "invalid character",
    "import sys\nreload(sys)": "name 'xrange' is not defined",
    "import cPickle": "name 'xrange' is not defined",
    "{}.iteritems()": "name 'xrange' is not defined",
    "np.zeros(3).iteritems()": None,
    "tf.reshape(x, [6 / 2, 2])": "'float' object cannot be interpreted as an integer",
    "np.zeros(4)[4 / 2]": "'float' object cannot be interpreted as an integer",
    "{}.keys()[0]": "'range' object does not support item assignment",
    "import urllib\nurllib.urlopen": "name 'xrange' is not defined",
    "tf.concat(1, x)": "Shape (2, 2, 3) must have rank 0",
    "tf.nn.rnn": "has no attribute 'bidirectional_rnn'",
    "tf.contrib.rnn.BasicLstmCell": "module 'tensorflow' has no attribute 'controb'",
    "tf.gfile.GFile('ptb.train.txt').read()": "No such file or directory: 'ptb.train.txt'",
    "a, b = 1, 2, 3": None,
    "tf.matmul(x, x)": None,
    "tf.concat([x, steps], 1)": None,
    "np.zeros(3).mul": None,
    "np.array([1, [2]], float)": None,
    "tf.no_such_op": None,
}

# One process runs them all, because importing TensorFlow takes far longer than any of them.
DRIVER = """
import builtins, contextlib, importlib, io, json, sys
import numpy as np, tensorflow as tf
reports = []
for index in range(int(sys.argv[1])):
    with tf.Graph().as_default(), contextlib.redirect_stderr(io.StringIO()) as report:
        rnn = tf.nn.rnn_cell
        vars(builtins).update(np=np, tf=tf, rnn=rnn, lstm=rnn.BasicLSTMCell(4))
        vars(builtins).update(x=tf.zeros([2, 3]), steps=tf.zeros([2, 5, 3]))
        try:
            importlib.import_module(f"case_{index}")
        except Exception:
            sys.excepthook(*sys.exc_info())
    reports.append(report.getvalue())
print(json.dumps(reports))
"""
DIAGNOSES_BY_ERROR = {diagnosis.error: diagnosis for diagnosis in DIAGNOSES}


@pytest.fixture(scope="module")
def stderr_by_program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("diagnoses")
    programs = [program for program, _, _ in CASES.values()] + list(VARIANTS)
    programs += [program.replace(old, new) for program, old, new in CASES.values()]
    for index, program in enumerate(programs):
        (directory / f"case_{index}.py").write_text(program, encoding="utf-8")
    (directory / "driver.py").write_text(DRIVER)
    (directory / "input_data.py").write_text("import urllib\nurllib.urlretrieve(SOURCE_URL)")
    (directory / "data").mkdir()
    (directory / "data" / "ptb.train.txt").touch()
    result = run_birnn("exec", "driver.py", len(programs), cwd=directory)
    return dict(zip(programs, json.loads(result.stdout)))


def format_diagnosis(diagnosis):
    return f"\n\nbirnn: cause: {diagnosis.cause}\nbirnn: edit: {diagnosis.edit}\n"


@pytest.mark.parametrize("error", DIAGNOSES_BY_ERROR)
def test_known_failure_is_diagnosed_and_fixed_by_edit(stderr_by_program, error):
    program, old, new = CASES[error]
    diagnosis, runtime = DIAGNOSES_BY_ERROR[error], get_installed_runtime()
    if diagnosis.runtime == COMPAT.name and runtime == TF1:
        assert stderr_by_program[program] == ""
    elif diagnosis.runtime == TF1.name and runtime == COMPAT:
        assert format_diagnosis(diagnosis) not in stderr_by_program[program]
    elif program == DECODER_PROGRAM and runtime == COMPAT:
        contrib_error = "module 'tensorflow.contrib' has no attribute 'seq2seq'"
        assert format_diagnosis(DIAGNOSES_BY_ERROR[contrib_error]) in stderr_by_program[program]
    else:
        assert stderr_by_program[program].endswith(format_diagnosis(diagnosis))
        assert stderr_by_program[program.replace(old, new)] == ""
        if runtime.name == (diagnosis.runtime or TF1.name):
            traceback = stderr_by_program[program].partition(format_diagnosis(diagnosis))[0]
            assert all(fragment in traceback for fragment in error.split(" ... "))


@pytest.mark.parametrize("program", VARIANTS)
def test_diagnosis_depends_on_cause_not_message(stderr_by_program, program):
    assert "Error" in stderr_by_program[program]
    if VARIANTS[program]:
        assert stderr_by_program[program].endswith(
            format_diagnosis(DIAGNOSES_BY_ERROR[VARIANTS[program]])
        )
    else:
        assert not any(entry.cause in stderr_by_program[program] for entry in DIAGNOSES)


def test_troubleshooting_page_matches_diagnoses():
    page = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    table = page.partition("| error | cause | edit |\n|---|---|---|\n")[2].partition("\n\n")[0]
    rows = [f"| `{entry.error}` | {entry.cause} | {entry.edit} |" for entry in DIAGNOSES]
    assert table.splitlines() == rows
