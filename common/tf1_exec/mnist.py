"""Serving MNIST from birnn's cache to a program that would download it."""

from __future__ import annotations

import gzip
import io
import os
import re
import urllib.request
from email.message import Message
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, Callable
from urllib.response import addinfourl

from ..errors import handle_errors

CONTRIB_MODULE_SUFFIX = ".contrib.learn.python.learn.datasets.mnist"
# Fashion-MNIST and others have the same file names, so the whole URL must match.
_MNIST_URL = re.compile(
    r"https?://(?:yann\.lecun\.com/exdb|storage\.googleapis\.com/cvdf-datasets)/mnist/"
    r"((?:train|t10k)-(?:images-idx3|labels-idx1)-ubyte)\.gz"
)


def _fetch_cached_file(url: str) -> Path | None:
    """Return the decompressed file in the cache for `url`, or None if it is not an MNIST URL."""
    match = _MNIST_URL.fullmatch(url)
    if not match:
        return None
    from ..datasets.download import fetch_dataset
    from ..datasets.registry import MNIST

    with handle_errors():
        return fetch_dataset(MNIST) / match[1]


def locate_file(
    name: str, directory: str, url: str, download: Callable[[str, str, str], str]
) -> str:
    """Return the path of an idx file: the program's own, else the cached one, else a download.

    Args:
        name: The file name, with its .gz suffix. A decompressed file without it is found too.
        directory: The program's data directory.
        url: The URL that the program would download.
        download: Called with (name, directory, url) if `url` is not MNIST's. Returns the path.
    """
    compressed_path = os.path.join(directory, name)
    for path in (compressed_path, os.path.splitext(compressed_path)[0]):
        if os.path.isfile(path):
            return path
    return str(_fetch_cached_file(url) or download(name, directory, url))


def open_decompressed(fileobj: Any) -> io.BytesIO:
    """Return the content of `fileobj`, decompressed if it is gzip. It replaces gzip.GzipFile."""
    content = fileobj.read()
    # Check the magic bytes: a browser may decompress a .gz file and keep its name.
    return io.BytesIO(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)


def patch_contrib_module(module: ModuleType) -> None:
    """Make `module`, tf.contrib's MNIST loader, use `locate_file`. Its parsing is unchanged."""
    base = module.base

    def maybe_download(name: str, directory: str, url: str) -> str:
        return locate_file(name, directory, url, base.maybe_download)

    vars(module).update(
        base=SimpleNamespace(**{**vars(base), "maybe_download": maybe_download}),
        gzip=SimpleNamespace(GzipFile=open_decompressed),
    )


class _CacheHandler(urllib.request.BaseHandler):
    def default_open(self, request: urllib.request.Request) -> addinfourl | None:
        path = _fetch_cached_file(request.full_url)
        if not path:
            return None
        content = gzip.compress(path.read_bytes(), compresslevel=1)
        headers = Message()
        headers["Content-Length"] = str(len(content))
        response = addinfourl(io.BytesIO(content), headers, request.full_url, 200)
        response.msg = "OK"  # type: ignore[attr-defined]
        return response


def install_cache_handler() -> None:
    """Serve urllib's requests for MNIST from the cache, for programs with their own loader."""
    urllib.request.install_opener(urllib.request.build_opener(_CacheHandler))
