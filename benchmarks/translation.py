"""Train tutorials 09 and 14 to translate Chinese into English, and score them with sacrebleu.

    .venv/bin/python benchmarks/translation.py cmn.txt

cmn.txt is Tatoeba's file from manythings.org: each line has English, Chinese and an attribution.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.system import ROOT
from common.tasks import seq2seq

from processes import install_peer_environment, print_header, print_row, time_birnn

COMMANDS = ("09", "14", "14 --no-attention")
MAX_REFERENCES = 4


def write_lines(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def write_references(targets_by_source: dict[str, list[str]], directory: Path) -> list[Path]:
    """Write MAX_REFERENCES reference files. A source with fewer targets cycles through them."""
    return [
        write_lines(
            directory / f"reference-{index}.txt",
            [targets[index % len(targets)] for targets in targets_by_source.values()],
        )
        for index in range(MAX_REFERENCES)
    ]


def main() -> None:
    [path] = sys.argv[1:]
    python = install_peer_environment("bleu")
    test = seq2seq.load(seq2seq.PairOptions(data=path, source="2", target="1")).test
    print_header("run", "BLEU", "seconds")
    with TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        sources = write_lines(directory / "sources.txt", list(test))
        references = write_references(test, directory)
        for command in COMMANDS:
            options = ("--data", path, "--source", 2, "--target", 1, "--out", directory / command)
            seconds = time_birnn("run", *command.split(), *options).seconds
            predict: list[str | Path] = [ROOT / "birnn", "predict", directory / command, sources]
            # The status is not checked: an out-of-vocabulary source gives NA, and status 2.
            output = subprocess.run(predict, capture_output=True, encoding="utf-8").stdout
            predictions = "".join(line.split("\t")[1] + "\n" for line in output.splitlines())
            score: list[str | Path] = [python, "-m", "sacrebleu", *references, "--score-only"]
            bleu = subprocess.check_output(score, input=predictions, encoding="utf-8")
            print_row(command, bleu.strip(), f"{seconds:.0f}")


if __name__ == "__main__":
    main()
