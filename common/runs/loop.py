"""A training loop that saves checkpoints between steps, and resumes from the last one."""

from __future__ import annotations

import math
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, Iterator, Sequence, TypeVar

import numpy as np
from tqdm import tqdm

from ..errors import CommandError, log_info
from ..run_context import RunContext
from ..run_format import GRAPH_FILE
from ..system.storage import write_atomically
from ..tf1 import tf
from . import checkpoints
from .carried import StoredValues, flatten_values, restore_values
from .directory import RunDirectory
from .events import EventWriter
from .interrupts import InterruptHandler

Item = TypeVar("Item")


class Loop:
    """The context manager behind `Run.loop`. The loop over epochs is optional.

        with run.loop(sess, data, update_count) as loop:
            for epoch in loop.epochs(epoch_count):
                carried = loop.carry(cost=0.0)
                for batch in loop.steps(batches):
                    ...

    Attributes:
        step: The number of updates so far, including the current one.
    """

    def __init__(
        self,
        run: RunContext,
        directory: RunDirectory,
        interrupts: InterruptHandler,
        session: tf.Session,
        update_count: int,
    ) -> None:
        self.step = directory.metadata.step or 0
        self._run = run
        self._directory = directory
        self._transcript = directory.transcript
        self._interrupts = interrupts
        self._session = session
        self._update_count = update_count
        self._best_step = directory.metadata.best_step
        self._best_error = directory.metadata.best_score
        self._checkpoint_seconds = run.options.to_dict()["checkpoint_seconds"]
        self._carried = SimpleNamespace()
        self._stored_carried: StoredValues | None = None
        self._epoch_start_step = 0

    def __enter__(self) -> Loop:
        saver = tf.train.Saver(max_to_keep=None)
        self._saver_def = saver.saver_def
        if self.step:
            self._restore_checkpoint()
        with self._handle_write_errors():
            graph = saver.export_meta_graph(strip_default_attrs=True)
            write_atomically(self._directory.path / GRAPH_FILE, graph.SerializeToString())
            self._events = EventWriter(self._directory.path, graph.graph_def, self._run.curves)
        # disable=None shows the bar only on a terminal. miniters=1 stops background redraws.
        self._progress_bar = self._transcript.progress_bar = tqdm(
            total=self._update_count,
            initial=self.step,
            unit="step",
            leave=False,
            disable=None,
            miniters=1,
        )
        self._last_save_time = time.monotonic()
        self._interrupts.is_deferring = True
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: Any) -> None:
        try:
            if not error_type:
                self._require_finite_weights()
                self._save_checkpoint()
        finally:
            self._interrupts.is_deferring = False
            self._close_progress_bar()
            with suppress(tf.errors.OpError):  # the last save flushed it, or reported the error
                self._events.file.close()
        if error_type:
            return
        if self._interrupts.signal_number:
            raise KeyboardInterrupt
        best_step = self._directory.metadata.model_step
        if best_step != self.step:
            log_info(f"Restored the weights of update {best_step}: the lowest validation error.")
            self._restore_variables(best_step)

    def epochs(self, count: int) -> Iterator[int]:
        """Yield the 0-based indices of the remaining epochs, out of `count`."""
        steps_per_epoch = self._update_count // count
        for epoch in range(self.step // steps_per_epoch, count):
            self._epoch_start_step = epoch * steps_per_epoch
            if self.step > self._epoch_start_step:  # resumed in the middle of this epoch
                self._transcript.is_replaying = True
            else:
                self._stored_carried = None
            yield epoch
            self._save_if_due()

    def carry(self, **initial_values: Any) -> SimpleNamespace:
        """Return a namespace for the state that passes between steps. Checkpoints include it.

        Each of `initial_values` is a number, an array or a nested tuple of those. A resumed run
        gets the checkpoint's values instead.
        """
        if self._stored_carried is not None:
            initial_values = restore_values(initial_values, self._stored_carried)
            self._stored_carried = None
        self._carried = SimpleNamespace(**initial_values)
        return self._carried

    def steps(self, items: Sequence[Item]) -> Iterator[Item]:
        """Yield the remaining elements of `items`, one per update."""
        self._transcript.is_replaying = False
        for index in range(self.step - self._epoch_start_step, len(items)):
            self.step += 1
            yield items[index]
            if not self._transcript.is_mid_line:  # or the bar would overwrite the line
                self._progress_bar.update(self.step - self._progress_bar.n)
            if index < len(items) - 1:  # after the last step, the epoch's summary is printed first
                self._save_if_due()
        self._epoch_start_step = self.step

    def require_finite(self, loss: float) -> None:
        """Stop the run as diverged if `loss` is NaN or infinite."""
        if not math.isfinite(loss):
            self._run.raise_divergence(f"the loss is {loss} at step {self.step}")

    def record(self, **values: float) -> None:
        """Add a point at the current step to each named curve, for plots and TensorBoard."""
        for name, value in values.items():
            self.require_finite(value)
            self._run.curves.setdefault(name, []).append((self.step, float(value)))
            with self._handle_write_errors():
                self._events.add_scalar(name, self.step, value)

    def keep_if_best(self, validation_error: float) -> None:
        """Mark the current weights as the run's model if `validation_error` is the lowest yet."""
        self.require_finite(validation_error)
        if self._best_error is None or validation_error <= self._best_error:
            self._best_step = self.step
            self._best_error = float(validation_error)

    def _require_finite_weights(self) -> None:
        """Detect divergence in the last update, after which no loss is computed."""
        for weights in self._session.run(tf.trainable_variables()):
            if not math.isfinite(np.vdot(weights, weights)):
                self._run.raise_divergence(f"the weights overflow at step {self.step}")

    def _save_if_due(self) -> None:
        """Save on the interval, at a new best step, or before raising a deferred interrupt."""
        is_interrupted = self._interrupts.signal_number
        is_due = time.monotonic() - self._last_save_time >= self._checkpoint_seconds
        if is_interrupted or is_due or self._best_step == self.step:
            self._save_checkpoint()
        if is_interrupted:
            raise KeyboardInterrupt

    def _close_progress_bar(self) -> None:
        self._transcript.progress_bar = None
        if self._transcript.is_mid_line and not self._progress_bar.disable:
            log_info("")  # closing the bar erases the cursor's line
        self._progress_bar.close()

    @contextmanager
    def _handle_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, tf.errors.OpError):
            raise CommandError(
                f"could not write a checkpoint in {self._directory.path}; is the disk full? "
                f"The last valid one is kept. {self._directory.format_resume_hint()}",
                code="checkpoint_write_failed",
                path=self._directory.path,
            ) from None

    def _save_checkpoint(self) -> None:
        directory = self._directory
        if directory.metadata.step == self.step:
            return
        loop_state = checkpoints.serialize_loop_state(
            self._transcript.get_text(), self._run.curves, flatten_values(vars(self._carried))
        )
        with self._handle_write_errors():
            checkpoints.write_checkpoint(
                self._session, self._saver_def, directory.path, self.step, loop_state
            )
            directory.commit(
                step=self.step,
                best_step=self._best_step,
                best_score=self._best_error,
                finished=False,
                results={},
            )
            checkpoints.prune_checkpoints(directory.path, directory.metadata)
            self._events.file.flush()
        self._last_save_time = time.monotonic()

    def _restore_variables(self, step: int | None) -> None:
        checkpoints.restore_variables(self._session, self._saver_def, self._directory.path, step)

    def _restore_checkpoint(self) -> None:
        path = self._directory.path
        with checkpoints.handle_read_errors(path, " If you changed the model, start a new run."):
            self._restore_variables(self.step)
            state = checkpoints.read_loop_state(path, self.step)
        checkpoints.prune_checkpoints(path, self._directory.metadata)
        log_info(f"Resuming after step {self.step}.")
        self._run.curves = state.curves
        self._stored_carried = state.carried
        self._transcript.is_replaying = False
        self._transcript.write(state.transcript)
