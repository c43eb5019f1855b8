"""birnn diff: compare a transcript with tutorials/expected/, or a program with tutorial 01."""

from __future__ import annotations

import sys
from argparse import Namespace

from tqdm import tqdm

from ..datasets.download import fetch_dataset
from ..datasets.registry import MNIST
from ..errors import CommandError, UserError, log_info
from ..parsers.files import decode_text, read_text, validate_path_exists
from ..run_format import TRANSCRIPT_FILE
from ..tf1_exec import validate_program_path
from ..verification.side_by_side import read_max_samples, run_side_by_side
from ..verification.transcripts import diff_transcript, get_comparable_lines


def _compare_transcript(tutorial: str, name: str) -> None:
    if name == "-":
        transcript = decode_text(sys.stdin.buffer.read(), "the standard input").text
    else:
        path = validate_path_exists(name)
        if path.is_dir():
            path /= TRANSCRIPT_FILE
        transcript = read_text(path).text
    difference_lines = diff_transcript(tutorial, transcript)
    if difference_lines:
        print(f"--- tutorials/expected/{tutorial}.txt\n+++ {name}")
        print(*difference_lines, sep="\n")
        raise CommandError(
            "the transcript differs. Only the stdout of a complete run with default options can "
            "match.",
            code="transcript_mismatch",
            path=name,
        )
    print(f"All {len(get_comparable_lines(transcript))} lines match tutorial {tutorial}.")


def _compare_program(path: str, seed: int) -> None:
    validate_program_path(path)
    max_samples = read_max_samples(path)
    fetch_dataset(MNIST)  # not in a child process, so that the progress bar is visible
    max_samples_clause = f" and max_samples {max_samples}" if max_samples else ""
    log_info(f"Running {path} and tutorial 01 side by side, with seed {seed}{max_samples_clause}.")
    line_count = 0
    with run_side_by_side(path, seed, max_samples) as line_pairs, tqdm(
        desc="identical", unit=" lines", leave=False, disable=None
    ) as progress:
        for line_count, (actual, expected) in enumerate(line_pairs, 1):
            if actual != expected:
                progress.close()
                print(f"--- tutorial 01\n+++ {path}\n@@ line {line_count}: the first that differs")
                print(f"- {expected or '(no more lines)'}\n+ {actual or '(no more lines)'}")
                raise CommandError(
                    f"the outputs differ at line {line_count}. Apart from max_samples, the program "
                    "must be identical to the post's.",
                    code="transcript_mismatch",
                    path=path,
                )
            progress.update()
    print(f"All {line_count} lines are identical.")


def main(command: Namespace) -> None:
    if not command.transcript.lower().endswith((".py", ".ipynb")):
        if command.seed is not None:
            raise UserError(
                "--seed applies only to a PROGRAM.py. Omit it: a transcript may have any seed.",
                code="option_conflict",
                option="--seed",
            )
        _compare_transcript(command.tutorial, command.transcript)
    elif command.tutorial == "01":
        _compare_program(command.transcript, command.seed or 0)
    else:
        raise UserError(
            f"tutorial {command.tutorial} cannot be compared with a program: only post 1 has a "
            "complete one. Use diff 01, or pass a transcript.",
            code="no_reference_program",
        )
