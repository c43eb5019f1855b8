"""Command-line options, declared as class attributes at the top of each tutorial."""

from __future__ import annotations

import argparse
import math
import sys
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Sequence, TypeVar

from .arguments import (
    ENCODING_HELP,
    MISSING_HELP,
    SHEET_HELP,
    TIME_FORMAT_HELP,
    OneLineErrorParser,
    make_number_parser,
    parse_encoding,
    parse_seed,
)
from .errors import UserError, handle_errors, log_info
from .run_format.metadata import load_metadata
from .run_format.spec_file import load_spec_file
from .runtime.machine import get_cpu_count

Self = TypeVar("Self", bound="CommonOptions")

# The data may have moved, so the run compares its content instead of its path.
_MAY_CHANGE_ON_RESUME = {"data", "checkpoint_seconds"}


class _Declaration(NamedTuple):
    default: Any
    help: str
    quick: Any
    grows: bool
    implies: dict[str, Any]
    opposite: str
    argparse_keywords: dict[str, Any]


def option(
    default: Any,
    help: str,
    *,
    quick: Any = None,
    zero: bool = False,
    most: float = math.inf,
    grows: bool = False,
    implies: dict[str, Any] | None = None,
    opposite: str = "",
    **argparse_keywords: Any,
) -> Any:
    """Declare an option. The attribute `batch_size` becomes the flag `--batch-size`.

    Args:
        default: The default value. Its type selects the parser: bool, int, float or str.
        help: The description in --help.
        quick: The default under --quick.
        zero: Whether a number may be 0. Otherwise it must be positive.
        most: The maximum of a number.
        grows: Whether --resume may increase the value, to train for longer.
        implies: The defaults of other options when this one is given.
        opposite: A flag that disables this boolean option, for example after a preset.
        **argparse_keywords: Passed to `ArgumentParser.add_argument`.
    """
    if isinstance(default, bool):
        argparse_keywords["action"] = "store_true"
    elif isinstance(default, (int, float)):
        argparse_keywords.setdefault("type", make_number_parser(type(default), zero, most))
        argparse_keywords["metavar"] = "N"
    return _Declaration(default, help, quick, grows, implies or {}, opposite, argparse_keywords)


def _resolve_path(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class CommonOptions:
    """The options of every tutorial.

    Each source of values overrides the previous ones: the defaults, the preset, the implied
    values, --quick, and the keyword arguments.
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    script: ClassVar[Path]
    _script_docstring: ClassVar[str | None]

    quick: bool = option(False, "run the same code on less data, in under a minute")
    seed: int = option(0, "random seed", type=parse_seed)
    threads: int = option(0, "CPU threads (default: all that this process may use)", most=1024)
    out: str | None = option(None, "run directory (default: a new one under runs/)", metavar="DIR")

    def __init_subclass__(cls) -> None:
        """Record the declaring script. sys.modules lacks a script that a notebook loads."""
        script_globals = sys._getframe(1).f_globals
        cls.script = Path(script_globals.get("__file__", "notebook"))
        cls._script_docstring = script_globals.get("__doc__")

    def __init__(self, **overrides: Any) -> None:
        declarations = self._get_declarations()
        values = {name: declaration.default for name, declaration in declarations.items()}
        values.update(self.presets.get(overrides.get("preset", ""), {}))
        for name in overrides.keys() & declarations.keys():
            values.update(declarations[name].implies)
        for name, declaration in declarations.items():
            if overrides.get("quick") and declaration.quick is not None:
                values[name] = declaration.quick
        values.update(overrides)
        vars(self).update(values)
        self.threads = self.threads or get_cpu_count()
        self._explicit_names: set[str] = set()  # the options on the command line

    @classmethod
    def parse(cls: type[Self], argv: Sequence[str] | None = None) -> Self:
        """Parse `argv`, or sys.argv if it is None. --resume adds the run's stored options."""
        explicit = vars(cls._build_parser().parse_args(argv))
        with handle_errors():
            stored = cls._load_stored_options(explicit) if explicit.get("resume") else {}
        options = cls(**{**stored, **explicit})
        options._explicit_names = set(explicit)
        return options

    def to_dict(self) -> dict[str, Any]:
        """Return the options that run.json stores."""
        excluded = ("out", "resume", "_explicit_names")
        return {name: value for name, value in vars(self).items() if name not in excluded}

    def warn_unused(self, names: Sequence[str], reason: str) -> None:
        """Log that each of `names` on the command line has no effect, because of `reason`."""
        for name in names:
            if name in self._explicit_names:
                log_info(f"{_format_flag(name)} has no effect here: {reason}.")

    @classmethod
    def _get_declarations(cls) -> dict[str, _Declaration]:
        """Return the options of this class and its base classes, the most general first."""
        return {
            name: value
            for owner in reversed(cls.__mro__)
            for name, value in vars(owner).items()
            if isinstance(value, _Declaration)
        }

    @classmethod
    def _build_parser(cls) -> OneLineErrorParser:
        """Build a parser without defaults, whose result contains only the explicit options."""
        parser = OneLineErrorParser(
            description=cls._script_docstring,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            allow_abbrev=False,
        )
        for name, declaration in cls._get_declarations().items():
            flag, help = _format_flag(name), declaration.help
            if declaration.default:
                help += f" (default: {declaration.default})"
            parser.add_argument(flag, help=help, **declaration.argparse_keywords)
            if declaration.opposite:
                parser.add_argument(
                    declaration.opposite, dest=name, action="store_false", help=f"disable {flag}"
                )
        return parser

    @classmethod
    def _load_stored_options(cls, explicit: dict[str, Any]) -> dict[str, Any]:
        """Return the options of the run to resume, which `explicit` must not contradict."""
        if "out" not in explicit:
            raise UserError(
                "--resume needs --out DIR, the run directory to resume.",
                code="missing_option",
                option="--out",
            )
        directory = Path(explicit["out"])
        metadata = load_metadata(directory)
        if metadata.tutorial != cls.script.stem:
            raise UserError(
                f"{directory} is a run of {metadata.tutorial}. Resume it with that script.",
                code="tutorial_mismatch",
                path=directory,
            )
        if metadata.step and not load_spec_file(directory).migrated.get("can_resume", True):
            raise UserError(
                f"{directory} contains a model that this script no longer trains. predict and "
                "export still use it.\nTo continue training, start a new run.",
                code="not_resumable",
                path=directory,
            )

        stored, declarations = metadata.options, cls._get_declarations()
        for name in sorted((explicit.keys() & stored.keys()) - _MAY_CHANGE_ON_RESUME):
            extends_run = declarations[name].grows and explicit[name] > stored[name]
            if explicit[name] != stored[name] and not extends_run:
                raise UserError(
                    f"{_format_flag(name)} {explicit[name]} contradicts this run's {stored[name]}. "
                    "Omit it, or start a new run.",
                    code="option_conflict",
                    option=_format_flag(name),
                )
        return stored


class TrainingOptions(CommonOptions):
    """The options of every tutorial that trains a model."""

    resume: bool = option(False, "resume the run in --out, with its stored options")
    checkpoint_seconds: float = option(30.0, "interval between checkpoints", zero=True)
    data: str | None = option(
        None, "your own dataset (docs/data.md)", type=_resolve_path, metavar="PATH"
    )
    encoding: str | None = option(None, ENCODING_HELP, type=parse_encoding, metavar="NAME")

    def load_resumed_spec(self) -> dict[str, Any] | None:
        """Return the migrated model.json of the resumed run, or None if training starts anew."""
        directory = Path(str(self.out))
        if not self.resume or load_metadata(directory).step is None:
            return None
        return load_spec_file(directory).migrated


class TargetOptions(TrainingOptions):
    """The options of tutorials whose --data may be a table, including a table of pixels."""

    target: str | None = option(None, "the column to predict", metavar="COLUMN")
    sheet: str | None = option(None, SHEET_HELP, metavar="NAME")
    missing: Sequence[str] | None = option(None, MISSING_HELP, nargs="+", metavar="VALUE")


class TableOptions(TargetOptions):
    """The options of tutorials whose --data may be any table."""

    ignore: Sequence[str] = option([], "columns to exclude", nargs="+", metavar="COLUMN")
    categorical: Sequence[str] = option(
        [], "columns to read as categorical, whatever they contain", nargs="+", metavar="COLUMN"
    )
    decimal: str | None = option(
        None, "the decimal separator, if it is ambiguous", choices=["point", "comma"]
    )
    dates: str | None = option(
        None, "the order of day, month and year, if it is ambiguous", choices=["dmy", "mdy", "ymd"]
    )
    time_format: str | None = option(None, TIME_FORMAT_HELP, metavar="PATTERN")


class TextOptions(TrainingOptions):
    """The options of the language models."""

    unit: str | None = option(
        None, "the token unit (default: char for Chinese or names)", choices=["word", "char"]
    )
    vocab_size: int = option(10_000, "maximum vocabulary size", most=200_000)
    max_words: int = option(
        0, "train on only this many tokens, and evaluate on a tenth as many", quick=30_000
    )
