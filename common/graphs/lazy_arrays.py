"""Arrays that are read on demand, so that a large one is in memory only while it is used."""

from __future__ import annotations

import weakref
from tempfile import TemporaryFile
from typing import Callable, Iterable, Iterator, Mapping

import numpy as np


class LazyArrays(Mapping[str, np.ndarray]):
    """Maps each of `names` to the result of `read_array`, which is called at every lookup."""

    def __init__(self, names: Iterable[str], read_array: Callable[[str], np.ndarray]) -> None:
        self._names = dict.fromkeys(names)
        self._read_array = read_array

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        return self._read_array(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def spill_arrays(arrays: Iterable[tuple[str, np.ndarray]]) -> LazyArrays:
    """Write `arrays`, which are (name, array) pairs, to a temporary file, and read from there."""
    file = TemporaryFile()  # noqa: SIM115
    offsets = {}
    for name, array in arrays:
        offsets[name] = file.tell()
        np.save(file, array)

    def read_array(name: str) -> np.ndarray:
        file.seek(offsets[name])
        return np.asarray(np.load(file))

    spilled = LazyArrays(offsets, read_array)
    weakref.finalize(spilled, file.close)
    return spilled
