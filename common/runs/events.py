"""TensorBoard's event file, with the graph and the curves."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..run_context import Curves
from ..tf1 import tf

_PREFIX = "events.out.tfevents."  # by which TensorBoard finds a file


def list_event_files(directory: Path) -> list[Path]:
    """Return the files that `EventWriter` wrote. tf.summary.FileWriter's end in a host name."""
    paths = directory.glob(f"{_PREFIX}*")
    return [path for path in paths if path.name[len(_PREFIX) :].isdecimal()]


class EventWriter:
    """Replaces the run's event file, so that steps lost in a crash do not appear twice.

    tf.summary.FileWriter writes from a background thread, which cannot report a full disk.

    Args:
        directory: The run directory.
        graph: The graph to show.
        curves: The points up to the checkpoint that the run resumes from.
    """

    def __init__(self, directory: Path, graph: tf.GraphDef, curves: Curves) -> None:
        for path in list_event_files(directory):
            with suppress(PermissionError):  # on Windows, while TensorBoard reads it
                path.unlink()
        self.file = tf.io.TFRecordWriter(str(directory / f"{_PREFIX}{time.time():.0f}"))
        self._write_event(file_version="brain.Event:2")
        self._write_event(graph_def=graph.SerializeToString())
        for name, points in curves.items():
            for step, value in points:
                self.add_scalar(name, step, value)

    def add_scalar(self, name: str, step: int, value: float) -> None:
        """Write the point (`step`, `value`) of the curve `name`."""
        self._write_event(step=step, summary={"value": [{"tag": name, "simple_value": value}]})

    def _write_event(self, **fields: Any) -> None:
        self.file.write(tf.Event(wall_time=time.time(), **fields).SerializeToString())
