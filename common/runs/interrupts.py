"""Ctrl-C and `docker stop`. A training loop defers the first signal until it has saved."""

from __future__ import annotations

import signal
import threading
from contextlib import contextmanager
from typing import Any, Iterator

_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGBREAK")  # SIGBREAK is Ctrl-Break, on Windows only
_SIGNALS = [getattr(signal, name) for name in _SIGNAL_NAMES if hasattr(signal, name)]


class InterruptHandler:
    """Raises KeyboardInterrupt for a signal, unless it is the first and `is_deferring` is set."""

    def __init__(self) -> None:
        self.signal_number = 0  # of the last signal; 0 if there was none
        self.is_deferring = False

    @contextmanager
    def install(self) -> Iterator[None]:
        """Handle the signals for the duration of the block. Only the main thread can."""
        previous_handlers = {}
        if threading.current_thread() is threading.main_thread():
            for signal_number in _SIGNALS:
                previous_handlers[signal_number] = signal.signal(signal_number, self._handle_signal)
        try:
            yield
        finally:
            for signal_number, handler in previous_handlers.items():
                signal.signal(signal_number, handler)

    def _handle_signal(self, signal_number: int, _frame: Any) -> None:
        is_repeated = bool(self.signal_number)
        self.signal_number = signal_number
        if is_repeated or not self.is_deferring:
            raise KeyboardInterrupt
