"""Tutorial 13's peers: CRFsuite for sequence labeling, and TF-IDF for text classification.

    labellers.py SPLITS.json

It prints JSON with the validation and test predictions for each of a few regularization settings.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Iterator

import pycrfsuite
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

HELD_OUT_SPLITS = ("valid", "test")


def extract_features(tokens: list[str], unit: str) -> list[list[str]]:
    """Return the features of each of `tokens`, from a window of 5. `unit` is the kind of token."""
    padded = ["<s>", "<s>", *tokens, "</s>", "</s>"]
    extract = extract_character_features if unit == "character" else extract_word_features
    return [extract(padded[start : start + 5]) for start in range(len(tokens))]


def extract_character_features(window: list[str]) -> list[str]:
    bigrams = [f"{index}+{window[index]}{window[index + 1]}" for index in range(4)]
    return ["bias", *bigrams, *(f"{index}={token}" for index, token in enumerate(window))]


def extract_word_features(window: list[str]) -> list[str]:
    """Return the features of python-crfsuite's CoNLL-2002 example, except parts of speech."""
    word = window[2]
    features = ["bias", f"end3={word[-3:]}", f"end2={word[-2:]}", f"digit={word.isdigit()}"]
    for index, token in enumerate(window[1:4]):
        features += [f"{index}={token.lower()}", f"{index}:case={token.isupper()}{token.istitle()}"]
    return features


def run_crfsuite(dataset: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the predicted tags of the held-out splits, for each L1 and L2 penalty."""
    unit = dataset["unit"]
    for penalties in ({"c1": 0.1, "c2": 0.01}, {"c1": 0.0, "c2": 0.1}):
        trainer = pycrfsuite.Trainer(verbose=False)
        trainer.set_params({**penalties, "max_iterations": 100})
        for tokens, tags in dataset["train"]:
            trainer.append(extract_features(tokens, unit), tags)
        with TemporaryDirectory() as directory:
            trainer.train(f"{directory}/model")
            tagger = pycrfsuite.Tagger()
            with tagger.open(f"{directory}/model"):
                yield {
                    split: [
                        tagger.tag(extract_features(tokens, unit)) for tokens, _ in dataset[split]
                    ]
                    for split in HELD_OUT_SPLITS
                }


def extract_unigrams_and_bigrams(tokens: list[str]) -> list[str]:
    return [*tokens, *map(" ".join, zip(tokens, tokens[1:]))]


def run_tf_idf(dataset: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the predicted classes of the held-out splits, for each logistic regression penalty."""
    splits = ("train", *HELD_OUT_SPLITS)
    texts = {split: [tokens for tokens, _ in dataset[split]] for split in splits}
    for penalty in (1, 0.1, 0.01):
        vectorizer = TfidfVectorizer(analyzer=extract_unigrams_and_bigrams, sublinear_tf=True)
        model = make_pipeline(vectorizer, LogisticRegression(alpha=penalty, max_iter=1000))
        model.fit(texts["train"], [label for _, [label] in dataset["train"]])
        yield {
            split: [[label] for label in model.predict(texts[split]).tolist()]
            for split in HELD_OUT_SPLITS
        }


def main() -> None:
    dataset = json.loads(Path(sys.argv[1]).read_text())
    run_peer = run_tf_idf if dataset["is_classification"] else run_crfsuite
    start_time = time.perf_counter()
    trials = list(run_peer(dataset))
    seconds_per_trial = (time.perf_counter() - start_time) / len(trials)
    print(json.dumps({"trials": trials, "seconds": seconds_per_trial}))


if __name__ == "__main__":
    main()
