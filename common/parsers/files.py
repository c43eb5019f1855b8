"""Reading a user's file: existence and size checks, decompression and decoding."""

from __future__ import annotations

import bz2
import codecs
import gzip
import lzma
import re
import unicodedata
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, Callable, NamedTuple
from zipfile import BadZipFile, ZipFile

from ..errors import UserError, log_info

MAX_FILE_BYTES = 1 << 30
MAX_VALUES = 1_000_000_000
# A short Chinese header is equally valid as Korean or Russian. The detector takes no prior, so it
# also gets these four frequent characters, whose bytes are valid in UTF-8 too.
_GBK_PRIOR = "一时为要".encode("gbk")
_ZIP_METADATA = re.compile(r"/$|(^|/)\.[^./]")  # a directory, or a hidden file
_MAGIC_BYTES = {
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK\x03\x04",
    "bz2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
}


class DecodedText(NamedTuple):
    text: str
    encoding: str


def validate_path_exists(path: str) -> Path:
    """Return `path` as a Path, or raise a UserError if it does not exist."""
    if not Path(path).exists():
        raise UserError(
            f"{path} does not exist. In Docker, mount it with -v.", code="path_not_found", path=path
        )
    return Path(path)


def validate_size_limit(source: object, count: int, limit: int, unit: str) -> None:
    """Raise a UserError if `count` exceeds `limit`.

    `source` is a Path or a description of what has `count` of `unit`, a plural noun.
    """
    if count > limit:
        raise UserError(
            f"{source} has {count:,} {unit}; the limit is {limit:,}. Use a subset of it.",
            code="size_limit_exceeded",
            path=source if isinstance(source, Path) else None,
        )


def decode_text(
    content: bytes,
    source: object,
    encoding: str | None = None,
    stored_encoding: str | None = None,
    normalize: bool = True,
) -> DecodedText:
    """Decode `content` to text with LF line endings and no byte order mark.

    Args:
        content: The bytes of a file.
        source: The file, as messages name it.
        encoding: The value of --encoding. The default is UTF-8, if `content` is valid in it.
        stored_encoding: The encoding of a run's training data.
        normalize: Whether to convert to NFC, which shifts character offsets.
    """
    if not encoding:
        with suppress(UnicodeError):
            return DecodedText(_clean_text(content.decode(), source, normalize), "utf-8")
    try:
        codec_name = encoding or _detect_encoding(content, stored_encoding)
        text = _clean_text(content.decode(codec_name), source, normalize)
    except LookupError:
        raise _create_not_text_error(source) from None
    except UnicodeError as error:
        if not encoding and b"\0" in content:
            raise _create_not_text_error(source) from None
        offset = getattr(error, "start", 0)
        line = content.count(b"\n", 0, offset) + 1
        raise UserError(
            f"{source}, line {line}: invalid {codec_name} byte 0x{content[offset]:02x}. "
            "Correct the line, or pass --encoding NAME.",
            code="invalid_encoding",
            path=source,
            line=line,
            option="--encoding",
        ) from None
    if not encoding and codec_name != stored_encoding and not codec_name.startswith("utf"):
        log_info(f"Read {source} as {codec_name}. If that is wrong, pass --encoding NAME.")
    return DecodedText(text, codec_name)


def _detect_encoding(content: bytes, stored_encoding: str | None) -> str:
    """Return a codec's name, or raise LookupError. Among legacy encodings, the run's one wins."""
    import cchardet

    detected = codecs.lookup(cchardet.detect(content + _GBK_PRIOR)["encoding"] or "").name
    if stored_encoding and "utf" not in stored_encoding + detected:
        return stored_encoding
    return detected


def _clean_text(text: str, source: object, normalize: bool) -> str:
    """A carriage return ends a line only before a line feed, or in a text with no line feed."""
    if "\0" in text:
        raise _create_not_text_error(source)
    text = text.lstrip("\ufeff")
    if normalize and not text.isascii():
        text = unicodedata.normalize("NFC", text)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return text if text.find("\n", 0, -1) >= 0 else text.replace("\r", "\n")


def _create_not_text_error(source: object) -> UserError:
    return UserError(
        f"{source} is not text in a detectable encoding. If it is text, pass --encoding NAME.",
        code="not_text",
        path=source,
        option="--encoding",
    )


def detect_compression(path: Path) -> str | None:
    """Return "gzip", "zip", "bz2", "xz" or None, from the magic bytes of `path`.

    The suffix is unreliable: a browser may decompress a .gz file and keep its name.
    """
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        prefix = file.read(8)
    return next((name for name, magic in _MAGIC_BYTES.items() if re.match(magic, prefix)), None)


def read_text(
    path: Path,
    encoding: str | None = None,
    stored_encoding: str | None = None,
    normalize: bool = True,
) -> DecodedText:
    """Read `path`, decompressing it if necessary. The other parameters are as in `decode_text`."""
    validate_size_limit(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    try:
        with _OPENERS[detect_compression(path)](path) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, RuntimeError, BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {error}", code="unreadable_file", path=path) from None
    validate_size_limit(path, len(content), MAX_FILE_BYTES, "bytes or more")
    return decode_text(content, path, encoding, stored_encoding, normalize)


def _open_zip_member(path: Path) -> IO[bytes]:
    """Open the only file of the archive `path`. macOS adds hidden files, which do not count."""
    with ZipFile(path) as archive:  # an open member keeps the archive's file open
        names = [name for name in archive.namelist() if not _ZIP_METADATA.search(name)]
        if len(names) != 1:
            raise UserError(
                f"{path} contains {len(names)} files; expected 1. Extract it, and pass a file or "
                "the directory.",
                code="unreadable_file",
                path=path,
            )
        return archive.open(names[0])


_OPENERS: dict[str | None, Callable[[Path], Any]] = {
    "gzip": gzip.open,
    "zip": _open_zip_member,
    "bz2": bz2.open,
    "xz": lzma.open,
    None: partial(open, mode="rb"),
}
