"""The manual's links resolve, the course names real code, and the Chinese pages are in sync."""

import re

from common.catalogue import TUTORIALS
from common.system import ROOT
from common.tf1 import tf

import pytest

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md")]
CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)


def read_text(path):
    return path.read_text("utf-8")


def extract_numbers(text):
    text = re.sub(r"\]\(.*?\)", "]", CODE_BLOCK.sub("", text))
    return set(re.findall(r"[0-9]+(?:[.,][0-9]+)*", text))


def extract_code(text):
    spans = re.findall(r"`([^`]+)`", CODE_BLOCK.sub("", text))
    return CODE_BLOCK.findall(text), {span for span in spans if not span.startswith(("[lo", "[最"))}


@pytest.mark.parametrize("name", ["course.md", "post-1.md", "post-2.md", "post-3.md"])
def test_chinese_page_has_same_code_and_numbers(name):
    english, chinese = read_text(DOCS / name), read_text(DOCS / "zh" / name)
    assert extract_code(chinese) == extract_code(english)
    assert extract_numbers(chinese) == extract_numbers(english)


def test_readmes_have_same_results():
    english, chinese = (
        [
            extract_numbers(row)
            for row in read_text(ROOT / name).splitlines()
            if re.match(r"\| (\d\d )?\| .*\d", row)
        ]
        for name in ("README.md", "README.zh-CN.md")
    )
    post_numbers = {"1", "2", "3"}  # which Chinese writes in words
    assert len(english) > 14
    assert [row - post_numbers for row in chinese] == [row - post_numbers for row in english]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", CODE_BLOCK.sub("", read_text(page))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read_text(target).lower())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_course_names_exist_in_scripts():
    references = re.findall(
        r"((?:`\w+`(?:, | and |, and then )?)+),? in\s\[`(\w+\.py)`\]",
        read_text(DOCS / "course.md"),
    )
    assert len(references) >= 14
    for names, script in references:
        for name in re.findall(r"`(\w+)`", names):
            assert re.search(
                rf"(?m)^(def|class) {name}\b", read_text(ROOT / "tutorials" / script)
            ), name


def test_course_output_is_in_expected_transcripts():
    blocks = re.findall(r"```console\n(.*?)```", read_text(DOCS / "course.md"), re.DOTALL)
    excerpts = re.findall(r"(?m)^\$ \./birnn run (\d\d)\b.*\n((?:[^$\n].*\n)+)", "".join(blocks))
    assert {number for number, _ in excerpts} == set(TUTORIALS)
    for number, excerpt in excerpts:
        transcript = read_text(ROOT / "tutorials" / "expected" / f"{number}.txt").splitlines()
        quoted_lines = excerpt.splitlines()
        assert [line for line in transcript if line in quoted_lines] == quoted_lines


def test_course_assigns_and_states_every_exercise():
    steps, statements = read_text(DOCS / "course.md").split("\n## Exercises\n")
    assignments = "".join(re.findall(r"(?m)^\*\*Write\*\* .*", steps))
    scripts = {path.name for path in (ROOT / "tutorials" / "exercises").glob("*.py")}
    assert set(re.findall(r"`(\w+\.py)`", assignments)) == scripts
    assert set(re.findall(r"`(\w+\.py)`", statements)) == scripts


def test_course_inline_math_is_same_in_both_languages():
    english, chinese = (
        set(re.findall(r"\$[^$]+\$", CODE_BLOCK.sub("", read_text(directory / "course.md"))))
        for directory in (DOCS, DOCS / "zh")
    )
    assert english
    assert chinese == english


def test_course_first_program_converges(graph, capsys):
    exec(re.search(r"```python\n(.*?)```", read_text(DOCS / "course.md"), re.DOTALL)[1], {"tf": tf})
    assert float(capsys.readouterr().out.strip("[]\n")) == pytest.approx(3, abs=1e-4)
