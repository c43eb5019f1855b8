"""birnn exec on programs that do not import TensorFlow."""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from common import tf1_exec
from common.system import ROOT
from common.tf1_exec.source import read_source
from helpers import assert_error, expect_error, run_birnn, run_in_process

import pytest


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_source(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(dedent(text).lstrip("\n").encode(encoding))
    return name


def capture_output(command, **keywords):
    """Return (status, stdout, stderr). Unlike `run_process`, this allows a traceback."""
    result = subprocess.run(command, capture_output=True, encoding="utf-8", **keywords)
    return result.returncode, result.stdout, result.stderr


def run_program(path, seed=None):
    """Run `path` as birnn exec does, without the launcher's start-up time."""
    environment = {**tf1_exec.build_environment(), "PYTHONIOENCODING": "utf-8"}
    return capture_output(tf1_exec.build_command(path, [], seed), env=environment)


@pytest.mark.parametrize(
    "last_statement", ["pass", "sys.exit(7)", "sys.exit('no')", "open('absent')", "common.fail()"]
)
def test_exec_matches_plain_python(tmp_path, last_statement):
    write_source("my code/common.py", "def fail():\n    return 1 // 0\n")
    program = f"""
        '''Docstring.'''
        import atexit, os, pickle, sys
        import common

        class Model:
            pass

        atexit.register(print, "at exit")
        print(__name__, __doc__, sys.argv, sys.path, os.getcwd(), input())
        print(type(pickle.loads(pickle.dumps(Model()))), common.__file__)
        {last_statement}
    """
    path = str(tmp_path / write_source("my code/train.py", program))
    argv = [path, "--", "--seed", "two words", "", "--help"]
    actual = capture_output([sys.executable, str(ROOT / "birnn"), "exec", *argv], input="typed\n")
    assert not list(tmp_path.rglob("__pycache__"))
    assert "typed" in actual[1]
    assert actual == capture_output([sys.executable, *argv], input="typed\n")


def test_python_2_translation_covers_imports_and_preserves_line_numbers():
    write_source("lib/helper.py", "import sys\nprint >>sys.stderr, 'loaded'\ndef fail(): 1 // 0\n")
    program = """
        import sys
        sys.path.append('lib')
        import helper
        print 'a', \\
            1,
        print 'b %d' % 010, `2L`, 1 <> 2
        print
        try:
            raise ValueError, 'old'
        except ValueError, error:
            print error
        print helper.fail()"""
    original_content = Path(write_source("old.py", program)).read_bytes()
    status, stdout, stderr = run_program("old.py")
    assert (status, stdout) == (1, "a 1 b 8 2 True\n\nold\n")
    assert stderr.startswith(
        'loaded\nTraceback (most recent call last):\n  File "old.py", line 12, in <module>\n'
        "    print helper.fail()\n"
    )
    assert Path("old.py").read_bytes() == original_content


def test_syntax_error_skips_valid_print_statement():
    status, _, stderr = run_program(write_source("old.py", "print 'fine'\nx = = 1\n"))
    assert status == 1
    assert stderr.startswith('  File "old.py", line 2\n    x = = 1\n')


@pytest.mark.parametrize(
    ("first_line", "encoding"),
    [
        pytest.param("#", "gbk", id="undeclared-gbk"),
        pytest.param("#coding:utf-8", "gbk", id="misdeclared-gbk"),
        pytest.param("# coding: big5", "big5", id="declared-big5"),
        pytest.param("#", "utf-8-sig", id="utf-8-bom"),
        pytest.param("#coding:utf-8", "utf-16", id="utf-16-bom"),
    ],
)
def test_exec_decodes_source_and_traceback(first_line, encoding):
    program = f"{first_line} 中\r\nprint '正向'\r\nassert False  # 逆向\r\n"
    _, stdout, stderr = run_program(write_source("中文.py", program, encoding))
    assert stdout == "正向\n"
    assert "line 3, in <module>\n    assert False  # 逆向\n" in stderr


def test_imported_python_2_file_selects_python_2():
    write_source("old.py", "print 'loaded'\n")
    write_source("future.py", "from __future__ import division\nhalf = 7 / 2\n")
    write_source("new.py", "half = f'{7 / 2}'\n")
    program = "early = 7 / 2\nimport old, future, new\nprint([early, future.half, new.half])"
    assert run_program(write_source("main.py", program)) == (0, "loaded\n[3, 3.5, '3.5']\n", "")


def test_python2_option_overrides_python_3_default():
    write_source("either.py", "print([7 / 2, round(2.5)])")
    assert run_program("either.py") == (0, "[3.5, 2]\n", "")
    assert run_birnn("exec", "--python2", "either.py").stdout == "[3, 3.0]\n"


def test_dynamically_imported_python_2_file_requires_python2_option():
    write_source("old.py", "print 'loaded'\n")
    status, _, stderr = run_program(write_source("late.py", "early = 7 / 2\n__import__('old')"))
    assert status == 2
    assert "--python2" in stderr
    assert "Traceback" not in stderr


def test_execfile_translates_python_2():
    write_source("half.py", "print 7 / 2\n")
    assert run_program(write_source("main.py", "print 'a'\nexecfile('half.py')"))[1] == "a\n3\n"


def test_python_2_character_count_of_byte_string_warns_with_line():
    program = """
        word = "熊猫"
        print len(word.decode("utf-8")), word[0] == "#", len(word) > 0, (word + "!")[:-1]
        print len(word), map(len, [word])
        print max([word], key=len)
        print word[1]
        print "/".join(character for character in word)
    """
    status, stdout, stderr = run_program(write_source("count.py", program))
    assert (status, stdout) == (0, "2 False True 熊猫\n2 [2]\n熊猫\n猫\n熊/猫\n")
    assert re.findall(r"count\.py, line (\d+)", stderr) == ["3", "4", "5", "6"]


def test_python_2_byte_strings_round_trip_through_numpy():
    program = """
        import numpy as np
        ids = {"猫": 1, "12": 2}
        words = np.array([word.encode("utf-8") for word in (u"猫", u"12")])
        print words.dtype, [ids[word] for word in words], ids[words[0]]
    """
    assert run_program(write_source("arrays.py", program)) == (0, "|S3 [1, 2] 1\n", "")


def test_python_2_module_option_resolves_absolute_and_implicit_imports():
    write_source("model/__init__.py", "")
    write_source("model/sizes.py", "half = 7 / 2")
    write_source("model/old.py", "print 'loaded'")
    write_source("model/train.py", "import sizes\nfrom model import old\nprint(sizes.half)")
    command = tf1_exec.build_command("model.train", [], None, is_module=True)
    assert capture_output(command) == (0, "loaded\n3\n", "")


def test_set_order_is_fixed_and_dependence_on_it_warns():
    program = """
        letters = set("recurrent nets")
        fine = sorted(list(letters)), len(list(set("ab")))
        print("".join(list(letters)))
    """
    write_source("vocabulary.py", program)
    status, stdout, stderr = run_program("vocabulary.py")
    assert status == 0
    assert run_birnn("exec", "--seed", 3, "vocabulary.py").stdout == stdout
    warning, edit = stderr.splitlines()
    assert "vocabulary.py, line 3:" in warning
    assert "sorted(" in edit


def test_build_environment_prefers_user_variables(monkeypatch):
    monkeypatch.setattr(tf1_exec, "get_cpu_count", lambda: 3)
    monkeypatch.setattr(os, "environ", {"TF_NUM_INTEROP_THREADS": "5"})
    assert tf1_exec.build_environment() == {
        "TF_NUM_INTRAOP_THREADS": "3",
        "TF_NUM_INTEROP_THREADS": "5",
        "PYTHONHASHSEED": "0",
    }


@pytest.mark.parametrize(
    ("path", "code"),
    [("absent.py", "path_not_found"), (".", "not_a_file"), ("a.ipynb", "program_is_notebook")],
)
def test_exec_rejects_invalid_program_path(monkeypatch, path, code):
    monkeypatch.setattr("common.commands.exec.exec_process", None)  # it would replace pytest
    write_source("a.ipynb", "{}")
    result = run_in_process("exec", path, status=2)
    assert_error(result.error, code, path=path)
    assert len(result.stderr.splitlines()) == 1


def test_exec_rejects_binary_file():
    write_source("binary.py", "\0\xff", "latin-1")
    with expect_error("not_text", path="binary.py") as exception_info:
        read_source("binary.py")
    assert run_program("binary.py") == (2, "", f"birnn: {exception_info.value}\n")
