"""The .npz file of a PyTorch export."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..parity import Sample
from ..sample_inputs import Arrays
from .lstm import LstmModule


def write_archive(
    path: Path, weights: Arrays, modules: list[LstmModule], info: dict[str, Any], sample: Sample
) -> None:
    """Write an export.

    Args:
        path: The file to write. No suffix is added.
        weights: The arrays outside the LSTMs, stored under their own keys.
        modules: Their parameters are stored as `MODULE.PARAMETER`, and their arguments in the
            metadata, under `lstms`.
        info: The other metadata. All of it is stored as JSON in the array `birnn`.
        sample: It is stored as `sample.input.NAME` and `sample.output.NAME`.
    """
    entries: dict[str, Any] = dict(weights)
    for module in modules:
        entries.update({f"{module.name}.{key}": array for key, array in module.state_dict.items()})
    arguments = {module.name: module.arguments for module in modules}
    entries["birnn"] = np.str_(json.dumps({**info, "lstms": arguments}))
    entries.update({f"sample.{name}": array for name, array in sample.to_arrays().items()})
    with path.open("wb") as file:
        np.savez(file, **entries)


def is_pytorch_export(path: Path) -> bool:
    """Return whether `path` is a PyTorch export that birnn wrote."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("birnn.npy") as entry:
            info = json.loads(np.lib.format.read_array(entry, allow_pickle=False).item())
        return bool({"lstms", "outputs"} & set(info))
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError):
        return False
