"""Generated data for tutorial 13. It follows rules, so the correct predictions are known."""

import random

from common.tasks import tag

SMALL_MODEL = [
    *("--n-hidden", 16, "--embedding-size", 16, "--pair-rows", 101, "--dropout", 0.1),
    *("--epochs", 1, "--min-epoch-updates", 100, "--batch-size", 16, "--learning-rate", 0.03),
    *("--min-sentences", 600, "--threads", 1),
]
WORDS = ["我", "我们", "今天", "去", "北京", "图书馆", "看", "书", "天气"]
POS_TAGS = dict(zip(WORDS, "PRON PRON NOUN VERB PROPN NOUN VERB NOUN NOUN".split()))
ENTITY_TAGS = {
    "Ann Lee": "B-PER I-PER",
    "Bob": "B-PER",
    "New York": "B-LOC I-LOC",
    "Oslo": "B-LOC",
}


def generate_sentences(phrases, count=120, seed=0):
    """Return `count` random lists of 3 to 7 of `phrases`."""
    rng = random.Random(seed)
    return [rng.choices(phrases, k=rng.randint(3, 7)) for _ in range(count)]


def generate_bio_lines(count=120, seed=0):
    """Return CoNLL rows: a token, a plain tag that depends on its case, and an entity tag."""
    lines = ["-DOCSTART- X O", ""]
    for sentence in generate_sentences([*ENTITY_TAGS, "saw", "in", "New", "#", "."], count, seed):
        for phrase in sentence:
            for token, entity_tag in zip(phrase.split(), ENTITY_TAGS.get(phrase, "O").split()):
                lines.append(f"{token} {'SN' if token.islower() else 'NN'} {entity_tag}")
        lines.append("")
    return lines


def generate_conllu_lines():
    """Return Chinese CoNLL-U, with an empty node in each sentence."""
    lines = []
    for words in generate_sentences(WORDS):
        rows = [(number, word, POS_TAGS[word]) for number, word in enumerate(words, 1)]
        rows.append((f"{len(words)}.1", "空", "X"))
        lines += ["# text = x", *format_conllu_rows(rows), ""]
    return lines


def format_conllu_rows(rows):
    """Return a CoNLL-U line for each (id, word, UPOS tag) of `rows`."""
    return [f"{number}\t{word}\t_\t{pos}" + "\t_" * 6 for number, word, pos in rows]


def generate_review_lines():
    """Return a CSV table whose ids are longer than its texts. One word decides each class."""
    lines = ["id,review,mood"]
    fillers = ["the", "food", "was", "very", "so,", "today"]
    for index, words in enumerate(generate_sentences(fillers, 200)):
        keyword, mood = [("awful", "bad"), ("great", "good")][index % 2]
        words.insert(index // 2 % 4, keyword)
        lines.append(f'id-{index:030},"{" ".join(words)}",{mood}')
    return lines


def load_dataset(path, max_length=200, **options):
    return tag.load(tag.LayoutOptions(data=str(path), **options), max_length)


def write_lines(path, lines, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding)
    return path
