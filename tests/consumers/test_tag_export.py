"""Tutorial 13's exports in their target runtimes, driven only by the code in the docs."""

import json
import random
import re

import numpy as np
import pytest
from birnn_python import ROOT, run_birnn_in_worker

recipes = {}
for page in ("export.md", "labelling.md"):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S):
        exec(code, recipes)

TAGS = {"Ann": "B-PER", "Lee": "I-PER", "Oslo": "B-LOC", "saw": "O", "in": "O", "great": "O"}
TAGS["Zo\xeb"] = "B-PER"
TEXTS = ["Ann Lee saw Oslo", "great", "Zoe SAW walking 42 in Oslo " * 20 + "great", "in saw"]
TEXTS.append("Zoe\u0308 saw")  # decomposed, unlike in training
UNSEGMENTED_TEXTS = ["我们去北京", "我 们去北 京", "去北京我们" * 30 + "上海", "我"]


def iter_training_lines(objective):
    """Yield a training file for `objective`: "words", "spans", "offsets" or "sentences"."""
    rng = random.Random(0)
    if objective == "words":
        yield from (" ".join(rng.choices(["我", "我们", "去", "北京"], k=6)) for _ in range(300))
        return
    yield "text,label" if objective == "sentences" else ""
    for index in range(300):
        words = rng.choices([*TAGS, f"N{index}", f"x{index}ing", str(index)], k=rng.randint(2, 6))
        if objective == "sentences":
            yield f"{' '.join(words)},{'great' in words}"
        elif objective == "offsets":
            text = " ".join(words).replace("Lee", "Ann Lee")
            mentions = re.finditer(r"(?P<PER>Ann( Lee)?|Zo\xeb|N\d+)|(?P<LOC>Oslo)", text)
            spans = [[*mention.span(), mention.lastgroup] for mention in mentions]
            yield json.dumps({"text": text, "label": spans})
        else:
            yield "".join(
                f"{word} {TAGS.get(word, 'B-PER' if word[0] == 'N' else 'O')}\n" for word in words
            )


@pytest.fixture(scope="module", params=["offsets", "spans --no-crf", "sentences", "words"])
def trained_run(request, tmp_path_factory):
    """A run directory, input texts, and the cells that birnn predict prints for each text."""
    objective, *options = request.param.split()
    directory = tmp_path_factory.mktemp(objective)
    data_path, run_directory = directory / "data.txt", directory / "run"
    data_path.write_text("\n".join(iter_training_lines(objective)))
    run_birnn_in_worker(
        "run", "13", "--quick", "--data", data_path, *options, "--out", run_directory
    )
    texts = UNSEGMENTED_TEXTS if objective == "words" else TEXTS
    output = run_birnn_in_worker("predict", run_directory, *texts)
    return run_directory, texts, [line.split("\t")[1:] for line in output.splitlines()]


@pytest.mark.parametrize("export_format", ["savedmodel", "onnx"])
def test_tag_export_matches_predict(trained_run, export_format):
    run_directory, texts, expected_rows = trained_run
    export_path = run_directory.parent / export_format
    run_birnn_in_worker("export", run_directory, "--format", export_format, "--to", export_path)
    run, info = recipes[f"open_{export_format}"](export_path)
    outputs = []

    def run_and_record(**inputs):
        outputs.append(run(**inputs))
        return outputs[-1]

    predictions = recipes["label"](run_and_record, info, texts)
    assert recipes["label"](run_and_record, info, texts[:1]) == predictions[:1]
    batched, single = (output[info["outputs"][0]] for output in outputs)
    np.testing.assert_allclose(batched[0, : single.shape[1]], single[0], atol=1e-5)
    if info["reads"] == "sentences":
        assert predictions == [label for label, _ in expected_rows]
        probabilities = [float(probability) for _, probability in expected_rows]
        np.testing.assert_allclose(batched.max(1), probabilities, atol=1e-4)
    elif info["reads"] == "words":
        for text, tags, [expected] in zip(texts, predictions, expected_rows):
            tagged_characters = zip(text.replace(" ", ""), tags)
            actual = "".join(
                character + " " * (tag in "ES") for character, tag in tagged_characters
            )
            assert actual.strip() == expected
        assert expected_rows[1] == ["我 们 去 北 京"]
    else:
        assert predictions == [
            [word.split("/")[1] for word in tagged_text.split()] for tagged_text, _ in expected_rows
        ]
        assert predictions[0] == ["B-PER", "I-PER", "O", "B-LOC"]
