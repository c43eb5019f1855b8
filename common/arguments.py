"""The argparse parser, argument types and help lines that tutorials and commands share."""

from __future__ import annotations

import argparse
import codecs
import math
import sys
from typing import Any, Callable, NoReturn

from .errors import UserError, handle_errors

ENCODING_HELP = "text encoding of the files, such as gbk (default: detected)"
TIME_FORMAT_HELP = "strptime pattern of the dates, such as %%d.%%m.%%Y (default: inferred)"
SHEET_HELP = "the sheet of a workbook, by name or number (default: the first visible one)"
MISSING_HELP = "sentinel values that mean a missing value, such as -999; or 'none'"
LAYOUT_HELP = "layout of the file (default: detected)"
# Every task's layouts, for predict and score. A task rejects those that it does not read.
LAYOUT_NAMES = """conllu jsonl fasttext slashes underscores columns table label-first words seq
    directories text lexicon wide long""".split()

_MAX_SEED = 2**31 - 2  # TensorFlow reduces seeds modulo 2**31 - 1


class OneLineErrorParser(argparse.ArgumentParser):
    """An argument parser that reports an error in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        # argparse calls this while it handles the ArgumentError, which names the argument.
        argument_name = getattr(sys.exc_info()[1], "argument_name", None) or ""
        with handle_errors():
            raise UserError(
                f"{message} (see --help)",
                code="invalid_argument",
                option=argument_name if argument_name.startswith("-") else None,
            )


def make_number_parser(
    number_type: type, allow_zero: bool = False, maximum: float = math.inf
) -> Callable[[str], Any]:
    """Return an argparse `type` that accepts a finite, positive number.

    Args:
        number_type: int or float.
        allow_zero: Whether 0 is valid too.
        maximum: The inclusive upper bound.
    """
    expected = "a non-negative" if allow_zero else "a positive"
    expected += " integer" if number_type is int else " number"
    if maximum < math.inf:
        expected += f" of at most {maximum}"

    def parse_number(text: str) -> Any:
        error = argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")
        try:
            value = number_type(text)
        except ValueError:
            raise error from None
        meets_minimum = value >= 0 if allow_zero else value > 0  # False for NaN
        if not meets_minimum or value > maximum or value == math.inf:
            raise error
        return value

    return parse_number


def parse_encoding(name: str) -> str:
    """Return the canonical name of the text encoding `name`. This is an argparse `type`."""
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(
            f"expected a text encoding such as gbk, got {name!r}"
        ) from None
    return codecs.lookup(name).name


parse_seed = make_number_parser(int, allow_zero=True, maximum=_MAX_SEED)
