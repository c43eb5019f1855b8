"""Time the tutorials, the commands and their peers. Prints Markdown tables.

    .venv/bin/python benchmarks/run.py [commands] [updates] [mnist] [ptb] [long] [--post COMMAND]

Without a section it runs the first two; the others time whole training runs.
Keep the machine otherwise idle, and compare figures only within one invocation.
"""

from __future__ import annotations

import json
import shlex
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.arguments import OneLineErrorParser
from common.catalogue import TUTORIALS
from common.datasets.download import fetch_dataset
from common.datasets.registry import PTB
from common.system import ROOT

from processes import (
    BENCHMARKS_DIRECTORY,
    Timing,
    install_peer_environment,
    print_header,
    print_row,
    time_birnn,
    time_process,
)

ROUND_COUNT = 3
SECTIONS = ("commands", "updates", "mnist", "ptb", "long")


def print_timing(label: str, timing: Timing) -> None:
    print_row(label, f"{timing.seconds:.1f}", f"{timing.peak_megabytes:.0f}")


def time_peer(script: str, *arguments: object) -> Timing:
    return time_process(install_peer_environment(), BENCHMARKS_DIRECTORY / script, *arguments)


def benchmark_commands(directory: Path) -> None:
    """Time each command, with its inputs and outputs in `directory`."""

    def time_command(label: str, *arguments: object, status: int = 0) -> None:
        print_timing(label, time_birnn(*arguments, status=status))

    def time_training(label: str, number: str, name: str, *options: str, status: int = 0) -> None:
        arguments = ("--data", directory / name, *options, "--out", directory / f"{number}-{name}")
        time_command(f"`run {number}`, {label}", "run", number, *arguments, status=status)

    time_process(sys.executable, BENCHMARKS_DIRECTORY / "inputs.py", directory)
    print_header("command", "seconds", "peak MB")
    time_command("`list`", "list")
    for number in TUTORIALS:
        time_command(
            f"`run {number} --quick`", "run", number, "--quick", "--out", directory / number
        )

    for name in ("1,000 rows", "100,000 rows", "100,000 rows, collinear", "1,000,000 rows"):
        time_training(name, "07", f"{name}.csv", "--target", "y")
    peer = time_peer("ridge.py", directory / "1,000,000 rows.csv")
    print_timing("pandas and scikit-learn, 1,000,000 rows", peer)
    time_training("rejecting 21,000,000 rows", "07", "too long.csv", "--target", "y", status=2)
    time_training("`--quick`, 10,000 image files", "08", "images", "--quick")
    time_training("`--quick`, 600 pairs of 150 words", "09", "pairs.tsv", "--quick")
    time_training("`--quick`, 60 series of 1,000 steps", "10", "series.npz", "--quick")
    time_training("`--quick`, a text ten times as long as PTB", "11", "ptb-10.txt", "--quick")
    time_training(
        "`--quick`, 1,000,000 rows", "12", "1,000,000 rows.csv", "--target", "y", "--quick"
    )
    for count in ("1,000", "10,000"):
        time_training(f"{count} series of 120 months", "12", f"{count} series.csv", "--target", "y")
    time_training(
        "`--quick`, the same long text", "13", "ptb-10.txt", "--quick", "--layout", "words"
    )

    for label, command, run, name in (
        ("a photo of 12 megapixels", "predict", "01", "photo.jpg"),
        ("10,000 images", "predict", "10", "images"),
        ("1,000,000 rows", "predict", "07-1,000 rows.csv", "1,000,000 rows.csv"),
        ("10,000 series", "predict", "12-10,000 series.csv", "10,000 series.csv"),
        ("3,761 sentences", "predict", "13-ptb-10.txt", "test.txt"),
        ("one word", "predict", "14", "word.txt"),
        ("20,000 words", "predict", "14", "words.txt"),
        ("82,430 words", "score", "03", "test.txt"),
    ):
        paths = directory / run, directory / name
        time_command(f"`{command}` with {run[:2]}, {label}", command, *paths)
    time_command("`sample` with 03, 10,000 words", "sample", directory / "03", "--length", 10_000)
    for export_format in ("savedmodel", "onnx", "torch"):
        options = ("--format", export_format, "--to", directory / export_format)
        time_command(f"`export` of 01 as {export_format}", "export", directory / "01", *options)
    time_command("`exec`, a program that imports TensorFlow", "exec", directory / "program.py")
    time_command("`diff 01`, a transcript", "diff", "01", ROOT / "tutorials/expected/01.txt")


def benchmark_updates() -> None:
    scripts = ((sys.executable, "updates.py"), (install_peer_environment(), "peer.py"))
    samples: dict[str, list[float]] = {}
    for _ in range(ROUND_COUNT):  # interleaved, so that a slow period affects both equally
        for python, script in scripts:
            timing = time_process(python, BENCHMARKS_DIRECTORY / script)
            for name, value in json.loads(timing.lines[-1]).items():
                samples.setdefault(name, []).append(value)
    milliseconds = {name: 1000 * median(values) for name, values in samples.items()}
    print_header("work", "ms", "birnn's speed-up over it")
    for name, value in sorted(milliseconds.items()):
        birnn_milliseconds = milliseconds[name.partition(":")[0]]
        print_row(name, f"{value:.3g}", f"{value / birnn_milliseconds:.2f}x" if ":" in name else "")


def time_runs(command: str, directory: Path, seed_count: int = 1) -> list[Timing]:
    """Time `birnn run` with the arguments in `command`, once for each seed."""
    timings = []
    for seed in range(seed_count):
        arguments = [*command.split(), *(["--seed", str(seed)] if seed else [])]
        # verify uses the same name, so it can reuse the run.
        run_directory = directory / "-".join(argument.lstrip("-") for argument in arguments)
        timings.append(time_birnn("run", *arguments, "--out", run_directory))
    return timings


def estimate_full_run(
    command: str, epoch_count: int, directory: Path, timed_epoch_count: int = 1
) -> list[Timing]:
    """Extrapolate a run of `timed_epoch_count` epochs to `epoch_count`. All epochs cost the same.

    The first and last lines that start with "Epoch" must be one epoch apart. 03 prints such a line
    at both ends of an epoch. 11 prints one only at the end, so it needs `timed_epoch_count=2`.
    """
    [timing] = time_runs(f"{command} --epochs {timed_epoch_count}", directory)
    times = [
        time for time, line in zip(timing.line_times, timing.lines) if line.startswith("Epoch")
    ]
    remaining_seconds = (epoch_count - timed_epoch_count) * (times[-1] - times[0])
    return [timing._replace(seconds=timing.seconds + remaining_seconds)]


def print_comparison(label: str, timings: list[Timing], baseline: float | None = None) -> float:
    """Print a row for `timings`, with the speedup over `baseline`. Return the median seconds."""
    seconds = median(timing.seconds for timing in timings)
    peak = max(timing.peak_megabytes for timing in timings)
    ratio = f"{baseline / seconds:.2f}x" if baseline else ""
    last_lines = sorted(timing.lines[-1] for timing in timings)
    print_row(label, f"{seconds:.1f}", f"{peak:.0f}", ratio, last_lines[len(last_lines) // 2])
    return seconds


def benchmark_full_runs(section: str, directory: Path, post_command: str | None) -> None:
    print_header("run", "seconds", "peak MB", "speed-up over the first", "last line")
    if section == "mnist":
        baseline = None
        if post_command:
            baseline = print_comparison("the post", [time_process(*shlex.split(post_command))])
        seconds_01 = print_comparison("01", time_runs("01", directory), baseline)
        for command in ("10", "10 --preset short"):
            timings = time_runs(command, directory, seed_count=5)
            print_comparison(command, timings, baseline or seconds_01)
    elif section == "ptb":
        baseline = print_comparison("03, from one epoch", estimate_full_run("03", 13, directory))
        print_comparison("11", time_runs("11", directory, seed_count=3), baseline)
        print_comparison("PyTorch", [time_peer("word_model.py", fetch_dataset(PTB))], baseline)
    else:
        timings = estimate_full_run("03 --preset medium", 39, directory)
        baseline = print_comparison("03 medium, from one epoch", timings)
        timings = estimate_full_run("11 --preset long", 20, directory, timed_epoch_count=2)
        print_comparison("11 long, from two epochs", timings, baseline)


def main() -> None:
    parser = OneLineErrorParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS[:2])
    parser.add_argument(
        "--post", metavar="COMMAND", help="the command that runs your copy of post 1's program"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the full runs in DIR")
    arguments = parser.parse_args()
    if not set(arguments.sections) <= set(SECTIONS):
        parser.error(f"unknown section. Choose from: {', '.join(SECTIONS)}")
    time_birnn("data")
    for section in arguments.sections:
        with TemporaryDirectory() as directory:
            if section == "commands":
                benchmark_commands(Path(directory))
            elif section == "updates":
                benchmark_updates()
            else:
                benchmark_full_runs(section, arguments.out or Path(directory), arguments.post)


if __name__ == "__main__":
    main()
