"""A run's transcript: everything that its script prints to stdout."""

from __future__ import annotations

import io
import sys
from typing import Any


class Transcript(io.TextIOBase):
    """A replacement for stdout that records text and prints it above the progress bar.

    A resumed run executes its script from the top, so it prints lines that the stored transcript
    already contains. While `is_replaying` is set, those are dropped, and any other text, such as a
    debugger's prompt, goes to stderr.

    Args:
        stored_text: The transcript of the run that is being resumed, or None for a new run.
    """

    def __init__(self, stored_text: str | None) -> None:
        self.is_replaying = stored_text is not None
        self.is_mid_line = False
        self.progress_bar: Any = None
        self._stored_text = stored_text or ""
        self._stdout = sys.stdout
        self._recording = io.StringIO()
        self._replay_buffer = ""

    def get_text(self) -> str:
        """Return the text recorded so far."""
        return self._recording.getvalue()

    def write(self, text: str) -> int:
        if self.is_replaying:
            self._replay_buffer += text
            if text.endswith("\n"):
                self.flush()
        elif text:
            self.flush()
            self._recording.write(text)
            self._print_text(text)
        return len(text)

    def flush(self) -> None:
        if self._replay_buffer not in self._stored_text:
            print(self._replay_buffer, end="", file=sys.stderr, flush=True)
        self._replay_buffer = ""

    def fileno(self) -> int:
        """Return stdout's file descriptor, by which input() and pdb detect a terminal."""
        return self._stdout.fileno()

    def isatty(self) -> bool:
        return self._stdout.isatty()

    def _print_text(self, text: str) -> None:
        if self.progress_bar is not None and not self.is_mid_line:
            self.progress_bar.clear()
        self._stdout.write(text)
        self._stdout.flush()
        self.is_mid_line = not text.endswith("\n")
        if self.progress_bar is not None and not self.is_mid_line:
            self.progress_bar.refresh()
