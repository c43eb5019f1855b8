"""The arguments of birnn predict for a text model: each is a literal text or a file of texts."""

from __future__ import annotations

import os
import re
from itertools import groupby
from pathlib import Path
from typing import Callable, Iterator, Sequence

from ..errors import UserError
from ..parsers.files import validate_path_exists
from .base import InputBatch

_FILE_NAME = re.compile(r"\S+\.(txt|tsv|csv|xlsx|conllu?|bio|bmes|jsonl|src|gz|zip)", re.IGNORECASE)
_PATH_PUNCTUATION = re.compile(r"\w[./\\]|[./\\]\w")


def _is_file_argument(argument: str) -> bool:
    """Return whether `argument` names a file. A plain word never does, even if the file exists."""
    if _FILE_NAME.fullmatch(argument):
        return True
    return bool(_PATH_PUNCTUATION.search(argument)) and os.path.exists(argument)


def load_text_inputs(
    arguments: Sequence[str],
    load_texts: Callable[[list[str]], InputBatch],
    load_file: Callable[[Path], InputBatch],
) -> Iterator[InputBatch]:
    """Pass consecutive literal `arguments` to `load_texts`, and each file to `load_file`.

    A file that fails to load yields a batch with its error, so that later inputs are still read.
    """
    for is_file, group in groupby(arguments, _is_file_argument):
        if not is_file:
            yield load_texts(list(group))
            continue
        for name in group:
            try:
                yield load_file(validate_path_exists(name))
            except UserError as error:
                yield InputBatch.from_error(name, error)
