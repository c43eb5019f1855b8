"""The command-line parser of every birnn command."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from ..arguments import (
    ENCODING_HELP,
    LAYOUT_HELP,
    LAYOUT_NAMES,
    MISSING_HELP,
    SHEET_HELP,
    TIME_FORMAT_HELP,
    OneLineErrorParser,
    make_number_parser,
    parse_encoding,
    parse_seed,
)
from ..catalogue import get_tutorial_number, resolve_script
from ..system import WINDOWS
from ..system.shells import expand_wildcards

# The number of leading arguments that birnn parses. The rest go to the script, or to pytest.
_PARSED_ARGUMENT_COUNTS = {"run": 2, "test": 1}
_EXEC_OPTIONS_WITH_VALUE = ("--seed", "--with", "--capture")


def parse_command() -> Namespace:
    """Parse sys.argv. The result has the command's `name`, options and `forwarded_arguments`."""
    arguments = sys.argv[1:] or ["--help"]
    parsed_count = _PARSED_ARGUMENT_COUNTS.get(arguments[0], len(arguments))
    if arguments[0] == "exec":
        parsed_count = _count_exec_arguments(arguments)
    command = _build_parser().parse_args(arguments[:parsed_count])
    command.forwarded_arguments = arguments[parsed_count:]
    if WINDOWS and command.name == "predict":
        command.inputs = expand_wildcards(command.inputs)
    return command


def _count_exec_arguments(arguments: list[str]) -> int:
    """Return how many of `arguments` are birnn's: those up to FILE.py, or up to -m MODULE."""
    for index, (previous, argument) in enumerate(zip(arguments, arguments[1:]), start=2):
        # argparse accepts a prefix of a long option.
        is_value = len(previous) > len("--") and any(
            option.startswith(previous) for option in _EXEC_OPTIONS_WITH_VALUE
        )
        is_attached_module = argument.startswith("-m") and argument != "-m"
        if is_attached_module or not (is_value or argument.startswith("-")):
            return index
    return len(arguments)


def _build_parser() -> OneLineErrorParser:
    parser = OneLineErrorParser(
        prog="birnn", description="Three posts on RNNs in TensorFlow 1, reproduced."
    )
    commands = parser.add_subparsers(dest="name", metavar="COMMAND", required=True)
    for name, description, add_arguments in (
        ("list", "list the tutorials", None),
        ("run", "run a tutorial or a copy of one; add --help for its options", _add_run_arguments),
        ("exec", "run an external TF1 program, unchanged", _add_exec_arguments),
        ("test", "run the tests; further arguments go to pytest", None),
        ("data", "download and verify every dataset, and print its path", None),
        ("verify", "check the posts' claims against the tutorials", _add_verify_arguments),
        ("diff", "check a transcript, or compare your post 1 with 01", _add_diff_arguments),
        ("predict", "apply a trained model", _add_predict_arguments),
        ("sample", "continue a text with a language model", _add_sample_arguments),
        ("score", "compute a trained model's metrics on a labelled file", _add_score_arguments),
        ("inspect", "list a TF1 model's inputs, outputs and variables", _add_inspect_arguments),
        ("export", "write a trained model for use outside TF1", _add_export_arguments),
    ):
        command_parser = commands.add_parser(name, help=description, description=description)
        if add_arguments:
            add_arguments(command_parser)
    return parser


def _add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("script", type=resolve_script, metavar="NN|minimal/NAME|FILE.py")


def _add_exec_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=parse_seed, metavar="N", help="seed Python, NumPy and each graph"
    )
    parser.add_argument(
        "--python2",
        action="store_true",
        help="run it as Python 2, even if its syntax is valid Python 3",
    )
    parser.add_argument(
        "--with",
        dest="packages",
        action="append",
        metavar="PACKAGE",
        help="install a pip requirement beside the locked environment; may be repeated",
    )
    parser.add_argument(
        "--capture", type=Path, metavar="DIR", help="record its inference calls, for birnn export"
    )
    program = parser.add_mutually_exclusive_group(required=True)
    program.add_argument("-m", dest="module", metavar="MODULE", help="run a module, like python -m")
    program.add_argument("program", nargs="?", metavar="FILE.py")
    parser.epilog = "The arguments after FILE.py or MODULE go to the program."


def _add_verify_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "tutorials", nargs="*", type=get_tutorial_number, metavar="NN", help="default: all"
    )
    parser.add_argument("--full", action="store_true", help="add the complete training runs")
    parser.add_argument(
        "--huge", action="store_true", help="--full, and the long presets of 03 and 11 (days)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="directory for the runs; existing ones are resumed"
    )


def _add_diff_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("tutorial", type=get_tutorial_number, metavar="NN")
    parser.add_argument(
        "transcript",
        metavar="TRANSCRIPT|PROGRAM.py",
        help="a file, a run directory or - for stdin; or your copy of post 1's program",
    )
    parser.add_argument("--seed", type=parse_seed, metavar="N", help="for PROGRAM.py (default: 0)")


def _add_predict_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory")
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="images, directories, .npz, tables, words or sentences",
    )
    parser.add_argument("--header", action="store_true", help="print a header line first")
    parser.add_argument(
        "--id", nargs="+", metavar="COLUMN", help="a table's key, to name each row in the output"
    )
    _add_read_arguments(parser)


def _add_read_arguments(parser: ArgumentParser) -> None:
    """Add the fields of ReadOptions that predict and score share."""
    parser.add_argument("--decimal", choices=["point", "comma"], help="a table's decimal separator")
    parser.add_argument(
        "--dates",
        choices=["dmy", "mdy", "ymd"],
        help="the order of day, month and year in a table, if its dates are ambiguous",
    )
    parser.add_argument("--time-format", metavar="PATTERN", help=TIME_FORMAT_HELP)
    parser.add_argument("--layout", choices=LAYOUT_NAMES, help=LAYOUT_HELP)
    parser.add_argument("--sheet", metavar="NAME", help=SHEET_HELP)
    parser.add_argument("--missing", nargs="+", metavar="VALUE", help=MISSING_HELP)
    parser.add_argument("--encoding", type=parse_encoding, metavar="NAME", help=ENCODING_HELP)


def _add_sample_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory")
    parser.add_argument("--prompt", default="", metavar="TEXT", help="the text to continue")
    for flag, parse_value, default, description in (
        (
            "--length",
            make_number_parser(int, maximum=1_000_000),
            100,
            "number of tokens to generate",
        ),
        (
            "--temperature",
            make_number_parser(float, allow_zero=True),
            1.0,
            "softmax temperature; 0 is greedy decoding",
        ),
        (
            "--top-k",
            make_number_parser(int, allow_zero=True),
            0,
            "sample from the N most probable tokens; 0 means all",
        ),
        ("--seed", parse_seed, 0, "random seed"),
    ):
        parser.add_argument(
            flag,
            type=parse_value,
            default=default,
            metavar="N",
            help=f"{description} (default: {default})",
        )


def _add_score_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run directory")
    parser.add_argument(
        "file", metavar="FILE", help="labelled data, in a layout that training reads"
    )
    parser.add_argument(
        "--lines", action="store_true", help="for a language model, also score each line separately"
    )
    _add_read_arguments(parser)


def _add_inspect_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="a capture, checkpoint, SavedModel or frozen graph",
    )


def _parse_fixed_value(text: str) -> tuple[str, float]:
    """Parse NAME=VALUE for --fix. VALUE is a number, true or false."""
    name, _, value = text.rpartition("=")
    try:
        return name, float({"true": "1", "false": "0"}.get(value.lower(), value) if name else "")
    except ValueError:
        raise ArgumentTypeError(
            f"expected NAME=VALUE, such as keep_prob=1 or training=false, got {text!r}"
        ) from None


def _add_export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run",
        type=Path,
        metavar="RUN|MODEL",
        help="a run directory; or a capture, or any TF1 checkpoint, SavedModel or frozen graph",
    )
    parser.add_argument(
        "--call",
        type=make_number_parser(int),
        metavar="N",
        help="the call to export, for a capture that has several",
    )
    parser.add_argument(
        "--forget-bias",
        type=float,
        metavar="N",
        help="LSTM forget bias, for a checkpoint without a graph",
    )
    for role in ("inputs", "outputs"):
        help = f"the tensors that are a MODEL's {role} (default: inferred)"
        parser.add_argument(f"--{role}", nargs="+", metavar="NAME", help=help)
    parser.add_argument(
        "--fix",
        nargs="+",
        type=_parse_fixed_value,
        metavar="NAME=VALUE",
        help="replace tensors with constants",
    )
    parser.add_argument("--sample", metavar="FILE.npz", help="inputs to check a MODEL's export on")
    parser.add_argument("--format", required=True, choices=["savedmodel", "onnx", "torch"])
    parser.add_argument("--to", required=True, type=Path, metavar="PATH")
    parser.add_argument("--force", action="store_true", help="replace an earlier export at PATH")
