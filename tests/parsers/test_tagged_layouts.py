"""The tagged-text parsers: a known corpus is written in each layout, and parsed back."""

import csv
import io
import json
import random
from itertools import product

from common.arguments import LAYOUT_NAMES
from common.parsers.tagged_text.chat import parse_conversations
from common.parsers.tagged_text.document import Document, FieldSelection, LabeledText
from common.parsers.tagged_text.layouts import LAYOUTS, detect_layout
from helpers import expect_error, parse_skip_summary
from tagging_data import format_conllu_rows

import pytest

ENTITY_TAGS = {
    "Ann Lee": "B-PER I-PER",
    "Bob": "B-PER",
    "New York": "B-LOC I-LOC",
    "Oslo": "B-LOC",
}
# These include a header name, a comment sign, delimiters, a quote and a number.
OTHER_TOKENS = ["saw", "in", "the", "word", "left", "#", ",", '"', "12", "and/or", "a_b", "New"]
CHINESE_WORDS = "我们 今天 明天 去 看 北京 电影 朋友 一起 吃饭".split()


def generate_corpus(seed=0):
    """Return 40 sentences as (tokens, tags)."""
    rng = random.Random(seed)
    sentences = []
    for _ in range(40):
        phrases = [
            rng.choice(list(ENTITY_TAGS) if index % 3 == 0 else OTHER_TOKENS)
            for index in range(rng.randint(2, 8))
        ]
        tags = [tag for phrase in phrases for tag in ENTITY_TAGS.get(phrase, "O").split()]
        sentences.append((" ".join(phrases).split(), tags))
    return sentences


def generate_reviews():
    rng = random.Random(0)
    words = "the food was, really and 2 very quite room staff".split()
    return [
        LabeledText(" ".join(rng.sample(words, rng.randint(3, 7))), label)
        for label in ["neg", "pos"] * 20
    ]


def format_row(cells, delimiter):
    if delimiter in " \t":
        return delimiter.join(cells)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator="").writerow(cells)
    return buffer.getvalue()


def format_token_rows(
    sentences, columns="word tag", delimiter="\t", has_header=False, has_blank_lines=True
):
    """Return the lines of the `columns` layout. The column "sparse" has one id per sentence."""
    lines = [format_row(columns.split(), delimiter)] if has_header else []
    for number, (tokens, tags) in enumerate(sentences, 1):
        for index, (token, tag) in enumerate(zip(tokens, tags)):
            cells = {
                "word": token,
                "tag": tag,
                "pos": "VN" if token.islower() else "NN",
                "id": index + 1,
                "index": index,
                "sentence": number,
                "sparse": "" if index else f"Sentence: {number}",
            }
            lines.append(format_row([str(cells[name]) for name in columns.split()], delimiter))
        if has_blank_lines:
            lines.append("")
    return lines


def iter_serializations(sentences):
    """Yield (lines, the number of them to skip) for each way to write `sentences`."""
    plain = ["word tag", "tag word", "word pos tag", "word tag pos"]
    numbered = ["id word tag", "index word pos tag", "sentence word tag", "sentence id word tag"]
    for columns, delimiter, has_header in product(plain + numbered, "\t ,;", [False, True]):
        for has_blank_lines in [True, False] if columns in numbered else [True]:
            yield format_token_rows(sentences, columns, delimiter, has_header, has_blank_lines), 0
    for delimiter, has_header in product(",;\t", [False, True]):
        yield format_token_rows(sentences, "sparse word pos tag", delimiter, has_header, False), 0
    spreadsheet = format_token_rows(sentences, "sparse word pos tag", ",", True, False)
    yield ["Names,,,", *spreadsheet[:30], ",,,", *spreadsheet[30:]], 1
    conll = format_token_rows(sentences)
    yield ["-DOCSTART-\tO", "", "# id = 1", *conll], 2
    yield ["Names, tagged in 2024", "", *conll, "", ""], 1
    for separator in "/_":
        yield ["", *(" ".join(map(separator.join, zip(*sentence))) for sentence in sentences)], 1
    for keys in (("tokens", "tags"), ("words", "ner"), ("text", "labels")):
        records = [{"id": 7, **dict(zip(keys, sentence))} for sentence in sentences]
        yield [*map(json.dumps, records), ""], 1


def write_document(directory, lines):
    path = directory / "a.txt"
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return Document(path)


def parse_document(document):
    return list(LAYOUTS[detect_layout(document)].parse(document, FieldSelection()))


def parse_lines(directory, lines):
    return parse_document(write_document(directory, lines))


@pytest.mark.parametrize("seed", [0, 1])
def test_tagged_layouts_return_corpus_and_count_every_line(tmp_path, capsys, seed):
    sentences = generate_corpus(seed)
    serializations = list(iter_serializations(sentences))
    assert len(serializations) > 100
    for lines, skipped_count in serializations:
        document = write_document(tmp_path, lines)
        assert [example[:2] for example in parse_document(document)] == sentences, lines[:5]
        used_count = len(lines) - skipped_count
        assert document.skip_log.used_count == used_count, lines[:5]
        document.skip_log.log_summary()
        expected_summary = (used_count, skipped_count) if skipped_count else None
        assert parse_skip_summary(capsys.readouterr().err) == expected_summary, lines[:5]


@pytest.mark.parametrize(
    ("header", "template"),
    [
        pytest.param([], "__label__{label} {text}", id="fasttext"),
        pytest.param([], "{text} __label__{label}", id="fasttext_label_last"),
        pytest.param([], "{label} {text}", id="label_first"),
        pytest.param([], '{{"text": "{text}", "label": "{label}"}}', id="jsonl"),
        pytest.param([], '{{"text": "{text}", "label": ["{label}"]}}', id="doccano"),
        pytest.param(["text\tlabel"], "{text}\t{label}", id="tsv"),
        pytest.param(["label,review"], '{label},"{text}"', id="csv"),
    ],
)
def test_labeled_layouts_return_texts_and_classes(tmp_path, header, template):
    reviews = generate_reviews()
    lines = header + [template.format(**review._asdict()) for review in reviews]
    assert [example[:2] for example in parse_lines(tmp_path, lines)] == [r[:2] for r in reviews]


def test_columns_layout_keeps_spaces_in_tokens(tmp_path):
    sentences = [([f"{token} Bay" for token in tokens], tags) for tokens, tags in generate_corpus()]
    examples = parse_lines(tmp_path, format_token_rows(sentences))
    assert [example[:2] for example in examples] == sentences


def test_words_layout_keeps_lines_starting_with_hash(tmp_path):
    rng = random.Random(0)
    lines = [
        "# 话题 : " * (index % 4 == 0) + " ".join(rng.sample(CHINESE_WORDS, 5))
        for index in range(40)
    ]
    examples = parse_lines(tmp_path, lines)
    assert [example.tokens for example in examples] == [line.split() for line in lines]


@pytest.mark.parametrize(
    ("lines", "code", "fields"),
    [
        pytest.param(
            [review.text for review in generate_reviews()],
            "unknown_layout",
            {"option": "--layout"},
            id="plain_text",
        ),
        pytest.param(
            [json.dumps([review._asdict() for review in generate_reviews()])],
            "unknown_layout",
            {"option": "--layout"},
            id="json_array",
        ),
        pytest.param(
            [f"__label__a __label__b {review.text}" for review in generate_reviews()],
            "label_count_mismatch",
            {"line": 1},
            id="multilabel",
        ),
        pytest.param(
            ['{"text": "so very good", "labels": ["a"]}', '{"text": "so", "labels": ["a", "b"]}'],
            "tag_count_mismatch",
            {"line": 1},
            id="multilabel_jsonl",
        ),
        pytest.param(
            ['{"sentence1": "Ann left", "sentence2": "Ann is gone", "label": "yes"}'],
            "missing_option",
            {"option": "--text"},
            id="pairs_jsonl",
        ),
        pytest.param(
            [
                "premise\thypothesis\tlabel",
                *(f"{x}\t{x} too\t{y}" for x, y, *_ in generate_reviews()),
            ],
            "sentence_pairs",
            {"option": "--text"},
            id="pairs_table",
        ),
        pytest.param(
            format_token_rows(generate_corpus(), "word tag tag", has_header=True),
            "duplicate_column",
            {},
            id="duplicate_tag_column",
        ),
        pytest.param(
            format_token_rows(generate_corpus(), "word word tag", has_header=True),
            "duplicate_column",
            {},
            id="duplicate_token_column",
        ),
        pytest.param(
            format_conllu_rows([("1-2", "zum", "_"), (1, "zu", "ADP"), (3, "Haus", "NOUN")]),
            "malformed_line",
            {"line": 1},
            id="incomplete_multiword_token",
        ),
    ],
)
def test_parsing_rejects_unsupported_formats(tmp_path, lines, code, fields):
    with expect_error(code, path=tmp_path / "a.txt", **fields):
        parse_lines(tmp_path, lines)


def test_columns_layout_rejects_target_with_duplicate_name(tmp_path):
    lines = format_token_rows(generate_corpus(), "word pos pos tag", has_header=True)
    with expect_error("duplicate_column", option="--target"):
        list(
            LAYOUTS["columns"].parse(write_document(tmp_path, lines), FieldSelection(target="pos"))
        )


def test_conllu_layout_keeps_multiword_tokens(tmp_path):
    rows = [(1, "Geh", "VERB"), ("2-3", "zum", "_"), (2, "zu", "ADP"), (3, "dem", "DET")]
    [sentence] = parse_lines(tmp_path, format_conllu_rows([*rows, (4, "Haus", "NOUN")]))
    assert sentence[:2] == (["Geh", "zum", "Haus"], ["VERB", "ADP+DET", "NOUN"])


def test_inline_layout_reads_carriage_return_as_space(tmp_path):
    examples = parse_lines(tmp_path, ["Ann/N\rleft/V", "Bob/N came/V"])
    assert [example.tokens for example in examples] == [["Ann", "left"], ["Bob", "came"]]


@pytest.mark.parametrize(
    "annotation",
    [
        pytest.param({"label": [[4, 8, "LOC"], [4, 8, "LOC"]]}, id="doccano"),
        pytest.param(
            {"entities": [{"start_offset": 4, "end_offset": 8, "label": "LOC"}]}, id="keys"
        ),
        pytest.param({"spans": [{"start": 4, "end": 8, "label": "LOC"}]}, id="prodigy"),
        pytest.param({"label": {"LOC": {"Oslo": [[4, 7]]}}}, id="cluener"),
    ],
)
def test_jsonl_layout_returns_character_offsets(tmp_path, annotation):
    [key] = annotation
    records = [{"id": 1, "text": "Hi", key: []}, {"id": 2, "text": "See Oslo now", **annotation}]
    examples = parse_lines(tmp_path, list(map(json.dumps, records)))
    assert [example[:2] for example in examples] == [("Hi", []), ("See Oslo now", [(4, 8, "LOC")])]


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_jsonl_layout_applies_offsets_before_normalization(tmp_path, ensure_ascii):
    record = {"text": "Zoe\u0308 met Rene\u0301 here", "label": [[9, 14, "PER"]]}
    [example] = parse_lines(tmp_path, [json.dumps(record, ensure_ascii=ensure_ascii)])
    assert [example.text[start:end] for start, end, _ in example.spans] == ["Ren\xe9"]


@pytest.mark.parametrize(
    "spans",
    [[[4, 9, "LOC"]], [[4, 4, "LOC"]], [[4, 8]], [["4", "8", "LOC"]], {"LOC": {"Oslo": [[3, 6]]}}],
    ids=["beyond_end", "empty", "no_type", "strings", "other_mention"],
)
def test_jsonl_layout_rejects_invalid_span(tmp_path, spans):
    with expect_error("invalid_span", line=1):
        parse_lines(tmp_path, [json.dumps({"text": "See Oslo", "label": spans})])


def test_detect_layout_lists_ambiguous_matches(tmp_path):
    lines = [f"{index % 2} {' '.join(CHINESE_WORDS[index % 5 :])}" for index in range(40)]
    with expect_error("ambiguous_layout", option="--layout") as error_info:
        detect_layout(write_document(tmp_path, lines))
    assert "--layout label-first" in str(error_info.value)
    assert "--layout words" in str(error_info.value)


def test_layout_option_offers_every_layout():
    assert set(LAYOUTS) < set(LAYOUT_NAMES)


def test_parse_conversations_joins_continuation_lines_of_utterances_only():
    text = "@Begin\n*A:\t你 好\n\t啊 .\n%mor:\tr|nei5\n\t.\n@End\n@Begin\n*B:\t係\n"
    assert parse_conversations(text) == [[["你", "好", "啊", "."]], [["係"]]]
