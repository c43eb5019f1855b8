"""Python 2's files, which hold bytes in text mode too, and its pickles."""

from __future__ import annotations

import codecs
import io
import pickle
import sys
from functools import lru_cache
from typing import Any, Iterable

from ...system import WINDOWS
from .strings import ByteString, decode_bytes, to_bytes, to_text

_TEXT_STREAM_TYPES = (io.TextIOBase, codecs.StreamWriter, codecs.StreamReaderWriter)


class _TextFile(io.TextIOWrapper):
    """A file in text mode. Its encoding is Latin-1, so that each character stands for a byte."""

    def read(self, size: int | None = -1) -> Any:
        return decode_bytes(super().read(size).encode("latin-1"))

    def readline(self, size: int = -1) -> Any:  # type: ignore[override]
        return decode_bytes(super().readline(size).encode("latin-1"))

    def __next__(self) -> Any:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    def write(self, string: Any) -> int:
        return super().write(str(to_bytes(string), "latin-1"))


class _BinaryWriter(io.BufferedWriter):
    def write(self, string: Any) -> int:
        return super().write(to_bytes(string))


class _BinaryUpdater(io.BufferedRandom):
    def write(self, string: Any) -> int:
        return super().write(to_bytes(string))


def open_file(name: Any, mode: str = "r", buffering: int = -1, **keywords: Any) -> Any:
    """Python 2's `open`. With a keyword of Python 3, such as `encoding`, it is Python 3's."""
    if keywords:
        return open(name, mode, buffering, **keywords)
    access = (mode.replace("U", "") or "r")[0] + "+" * ("+" in mode)  # C's fopen also takes "rw"
    buffer_type = (
        _BinaryUpdater if "+" in mode else {"r": io.BufferedReader}.get(access, _BinaryWriter)
    )
    buffer = buffer_type(io.FileIO(name, access))
    if "b" in mode and "U" not in mode:
        return buffer
    newline = None if "U" in mode or WINDOWS else "\n"
    file = _TextFile(buffer, "latin-1", newline=newline, line_buffering=buffering in (0, 1))
    vars(file)["mode"] = mode
    return file


def is_python_3_stream(value: Any) -> bool:
    """Return whether `value` is a stream of Python 3, which accepts only one type of string."""
    is_stream = isinstance(value, (io.IOBase, *_TEXT_STREAM_TYPES))
    return is_stream and not isinstance(value, (_TextFile, _BinaryWriter, _BinaryUpdater))


def write_string(stream: Any, string: Any) -> Any:
    """Write `string` to a `stream` of Python 3, converted to the type that it accepts."""
    is_text_stream = isinstance(stream, _TEXT_STREAM_TYPES)
    return stream.write(to_text(string) if is_text_stream else to_bytes(string))


def write_strings(stream: Any, strings: Iterable[Any]) -> None:
    for string in strings:
        write_string(stream, string)


def _restore_or_escape(error: Any) -> Any:
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


@lru_cache(maxsize=None)
def configure_stdout() -> None:
    """Make `print` write the original bytes of a string that is not valid UTF-8."""
    codecs.register_error("python2", _restore_or_escape)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="python2")


class _ByteStringUnpickler(pickle._Unpickler):
    def _decode_string(self, content: bytes) -> Any:
        return content.decode() if content.isascii() else ByteString(content)


def _get_binary_file(file: Any) -> Any:
    if not isinstance(file, _TextFile):
        return file
    file.flush()
    return file.buffer


def _load_pickle(file: Any, **keywords: Any) -> Any:
    stream = _get_binary_file(file)
    if keywords or not getattr(stream, "seekable", bool)():
        return pickle.load(stream, **keywords)
    start = stream.tell()
    try:
        return pickle.load(stream)
    except UnicodeDecodeError:  # a non-ASCII str of Python 2, which the C unpickler cannot return
        stream.seek(start)
        return _ByteStringUnpickler(stream).load()


def _dump_pickle(obj: Any, file: Any, *arguments: Any, **keywords: Any) -> None:
    pickle.dump(obj, _get_binary_file(file), *arguments, **keywords)


PICKLE_OVERRIDES = {
    "dump": _dump_pickle,
    "load": _load_pickle,
    "loads": lambda string, **keywords: _load_pickle(io.BytesIO(to_bytes(string)), **keywords),
}
