"""birnn exec against a real Python 2.7, whose path .ci/run sets in BIRNN_TEST_PYTHON2."""

import os
from textwrap import dedent

from common.tf1_exec import build_command
from helpers import run_process

import pytest

PYTHON_2 = os.environ.get("BIRNN_TEST_PYTHON2")
pytestmark = pytest.mark.skipif(not PYTHON_2, reason="needs BIRNN_TEST_PYTHON2")

PROGRAMS = {
    "lists": """
        batches = zip([1, 2, 3], [4, 5, 6])
        squares, odd = map(lambda n: n * n, [1, 2]), filter(lambda n: n % 2, (1, 2, 3))
        for epoch in range(2):
            print len(batches), sum(squares), odd, range(3) + [9], list(xrange(2))
        print map(None, [1, 2], [3]), filter(str.isalpha, "a1b"), reduce(max, [1, 3, 2])
        counts = {"a": 2}
        keys = counts.keys()
        counts["b"] = 1
        print keys, counts.has_key("b"), sorted(counts.iteritems(), key=lambda (word, n): n)
        from compiler.ast import flatten
        print flatten([1, (2, [3]), "ab"])
        print sorted([1, 3, 2], lambda a, b: cmp(b, a)), iter([5]).next()
    """,
    "arithmetic": """
        import math, random
        rng = random.Random(0)
        for _ in range(200):
            a, b = int(rng.random() * 200) - 100, int(rng.random() * 9) + 1
            print a / b, a / -b, "%.6f" % (a / float(b)), round(a / 2.0), round(a / 8.0, 2)
        print math.floor(7.5) / 2, round(7) / 2, round(2.675, 2), round(1250, -2), True / 2, 7L / 2
        sizes, calls = [9, 9], []
        sizes[calls.append(1) or 0] /= 2
        class Vector(object):
            n = 9
            def __div__(self, other):
                return "divided"
        v = Vector()
        v.n /= 2
        print sizes, calls, v.n, v / 2
    """,
    "syntax": """
        import sys, cPickle, StringIO
        from itertools import izip, count, islice
        reload(sys)
        sys.setdefaultencoding("utf-8")
        if True:
                long = 3
        \tprint long + 1, ur"\\d", "C:\\Users", 010, `1`, 1 <> 2
        print("a", "b")
        print cPickle.loads(cPickle.dumps([1])), StringIO.StringIO("x").read()
        print list(islice(izip(count(), count()), 2)), isinstance("a", basestring)
        class Batches(object):
            left = 2
            def __iter__(self):
                return self
            def __nonzero__(self):
                return False
            def next(self):
                self.left -= 1
                if self.left < 0:
                    raise StopIteration
                return self.left
        def add((a, b), c):
            return a + b + c
        print list(Batches()), bool(Batches()), add((1, 2), 3)
        try:
            raise ValueError, "old"
        except ValueError, error:
            print error, sys.exc_info()[2].tb_lineno
    """,
    "strings": r"""
        import collections, hashlib, json, os, re, string, struct, sys, zlib
        def show(*values):
            print json.dumps(values, sort_keys=True)
        vocabulary = {"猫": 1, "dog": 2, ("猫", "dog"): 3}
        words = [word.encode("utf-8") for word in u"猫 dog 鱼".split()]
        cat, dog, fish = words
        show([vocabulary.get(word) for word in words], vocabulary[cat, dog])
        show(words == ["猫", "dog", "鱼"], sorted(set(words) & set(vocabulary)), map(len, words))
        show(collections.Counter(words + ["猫"]), cat in "熊猫", "og" in dog)
        print " ".join(words), "<%s>" % cat, "{0:>4}".format(dog), cat + "!"
        sys.stdout.write("[" + fish + "]\n")
        show(dog[0], list(dog), ord(cat[0]), chr(231) == cat[0], dog * 2)
        show(len("猫狗".decode("utf-8")), len(unicode("猫狗", "utf-8")), len(unicode("ab")))
        show("\xe7\x8c\xab" == "猫", "é猫a".decode("ascii", "ignore"), "É".lower(), "\u732b")
        show(u"猫".encode("gbk").decode("gbk"), "\xef\xbb\xbfa".decode("utf-8-sig"))
        show(len("猫") == 3, "猫#"[0] == "#", "猫#"[3:] in ("#", "%"), "#猫"[1:])
        for value in ("猫", dog):
            show(isinstance(value, str), isinstance(value, (unicode, int)), type(u"") is unicode)
            show(type(value) == str, type(value) != type(u""), type(value) in [unicode, int])
        show(type([]) is not list, type(u"猫") is unicode, type(1) == type(2))
        corpus = ""
        for _ in range(3000):
            corpus += "熊猫"
        show(corpus.count("猫"))
        show(dog.replace("o", "i"), "a dog".replace(dog, "cat"), map(str.upper, words))
        show(dog.startswith(("d", "e")), "猫a".translate(None, "a"), filter(str.isalpha, b"a1"))
        show("abc".translate(string.maketrans("ab", "xy"), "c"), u"ab".translate({97: u"猫"}))
        show(string.join(string.split("a b"), "-"), string.lowercase[:2], os.path.join(dog, "a"))
        show(re.sub("o", "0", dog), re.compile(b"(,)").split("a,b"), re.search("g", dog).end())
        show(re.findall(r"\w+", u"aéb"), re.findall(r"\w+", u"aéb", re.U), "a\xe3\x80\x80b".split())
        show(re.sub("[\x80-\xff]", "", "a猫"), re.sub("D", lambda m: "-", dog, flags=re.I))
        unpacked = zlib.decompress(zlib.compress(cat + " dog"))  # bytes from a library
        show([vocabulary[word] for word in unpacked.split(" ")], hashlib.md5("猫").hexdigest())
        show(struct.unpack("<h", "".join([b"\x01", "\xff"])), "a" '''
        b'''
             u"猫")
        class Token(object):
            def __str__(self):
                return cat
        print Token(), sys._getframe().f_lineno
    """,
    "files": r"""
        import cPickle, codecs, csv, gzip, json
        def show(*values):
            print json.dumps(values, sort_keys=True)
        for mode in ("", "b"):
            with open("words.txt", "w" + mode) as file:
                file.write("猫 1\r\n" + u"狗".encode("utf-8") + " 2\n")
                print >>file, "dog", 3
            ids = dict(line.rstrip("\n").split(" ") for line in open("words.txt", "r" + mode))
            show(ids, ids[u"狗".encode("utf-8")], open("words.txt", "r" + mode).read(3) == "猫")
            show(list(csv.reader(open("words.txt", "r" + mode), delimiter=" ")))
            with open("ids.pkl", "w" + mode) as file:
                cPickle.dump(ids, file)
                cPickle.dump([1], file)
            file = open("ids.pkl", "r" + mode)
            show(cPickle.load(file)[u"猫".encode("utf-8")], cPickle.load(file))
            with open("ids.json", "w" + mode) as file:
                json.dump(ids, file)
            show(json.load(open("ids.json", "r" + mode)), open("words.txt", "U").readlines())
        old_ids = cPickle.loads("(dS'\\xe7\\x8c\\xab'\nI1\nsS'dog'\nI2\ns.")
        show(old_ids["猫"], old_ids[u"dog"])
        with open("gbk.txt", "w") as file:
            file.write(u"熊猫\n".encode("gbk"))
        show([line.strip().decode("gbk") for line in open("gbk.txt")])
        show(codecs.open("gbk.txt", "r", "gbk").read())
        with gzip.open("words.gz", "wb") as file:
            file.write("猫")
        show([ids[line] for line in gzip.open("words.gz")])
    """,
    "ordering": """
        class Hypothesis:
            def __init__(self, score):
                self.score = score
            def __cmp__(self, other):
                return cmp(self.score, other.score)
        low, high = Hypothesis(1), Hypothesis(2)
        print low < high, low != Hypothesis(1), high >= low, max([high, low]).score, low in [high]
        class Word(object):
            def __eq__(self, other):
                return True
        print len(set([Word()]))
        best = None
        print best < -1, 0 < 1 > best, best >= None, max(best, 2), min([1, best]), cmp(best, 0)
        scores = [2, None, 3, 1]
        scores.sort()
        print scores, sorted(scores[1:], key=lambda score: -score)
        scores.sort(cmp=lambda a, b: cmp(b, a), key=str, reverse=True)
        print scores
    """,
    "scopes": """
        from __future__ import with_statement
        squares = [n * n for n in range(4) if n != 3]
        def get_last_pair():
            "Docstring."
            n = 9
            pairs = [[(n, m) for (m, _) in zip(range(n), "ab")] for n in range(3)]
            return n, m, pairs
        def set_global():
            global n
            [0 for n in (7,)]
        def keep_generator_variable(n=5):
            return sum(n for n in range(3)), {n for n in (1,)}.pop(), n
        print n, squares, get_last_pair(), get_last_pair.__doc__, keep_generator_variable()
        set_global()
        print n
        def generate_pairs(source):
            while True:
                yield source.next(), next(source)
        source = iter("ab")
        print list(generate_pairs(iter(range(5)))), tuple(next(source) for _ in range(3))
    """,
    "package": "import package.first\nprint(package.first.half)",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_exec_stdout_matches_python_2(tmp_path, name):
    (tmp_path / "package").mkdir()
    for relative_path, text in {
        "__init__.py": "",  # this must not make the program's directory a package
        "package/__init__.py": "",
        "package/first.py": "import second\nprint 'first'\nhalf = second.seven / 2\n",
        "package/second.py": "seven = 7\n",
        "main.py": "# coding: utf-8\n" + dedent(PROGRAMS[name]),
    }.items():
        (tmp_path / relative_path).write_text(text, encoding="utf-8")
    expected = run_process(PYTHON_2, "-B", "main.py", cwd=tmp_path).stdout
    actual = run_process(*build_command("main.py", [], None), cwd=tmp_path)
    assert actual.stdout.splitlines() == expected.splitlines() != []
    assert actual.stderr == ""
