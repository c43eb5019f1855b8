"""Detecting the format of a classifier's labelled data, for training and for birnn score."""

from __future__ import annotations

from pathlib import Path

from ...parsers import idx, images
from ...parsers.directories import contains_tables


def detect_data_format(path: Path) -> str:
    """Return "idx", "images", "npz" or "table". The last may be a directory of tables."""
    if not path.is_dir():
        return "npz" if path.suffix.lower() == ".npz" else "table"
    if idx.find_files(path):
        return "idx"
    # Class directories may have an index beside them, and tables may have a directory of plots.
    if images.has_several_image_directories(path) or not contains_tables(path):
        return "images"
    return "table"
