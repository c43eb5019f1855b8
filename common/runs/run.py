"""One run of a tutorial, from locking its directory to storing its results."""

from __future__ import annotations

import signal
import sys
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, NoReturn

from ..errors import CommandError, UserError, handle_errors, log_info, summarize_tensorflow_error
from ..options import CommonOptions
from ..run_context import Curves
from ..run_format.spec_file import load_spec_file, save_spec_file
from ..runtime.machine import release_memory
from ..tf1 import tf
from .directory import open_run_directory
from .interrupts import InterruptHandler

if TYPE_CHECKING:
    from ..tasks.base import Dataset
    from .loop import Loop


class Run:
    """Inside `with Run(options) as run`, stdout is also recorded as the run's transcript.

    Attributes:
        options: The script's parsed options.
        folder: The run directory. The script may write files of its own there.
        results: The final metrics by name, which run.json stores.
        curves: The points that `loop.record` has added.
    """

    folder: Path

    def __init__(self, options: CommonOptions) -> None:
        self.options = options
        self.results: dict[str, float] = {}
        self.curves: Curves = {}
        self._interrupts = InterruptHandler()
        self._dataset: Dataset | None = None  # set if the graph has the tensors that commands need

    def __enter__(self) -> Run:
        with ExitStack() as stack:
            stack.enter_context(handle_errors())
            self._directory = stack.enter_context(open_run_directory(self.options))
            self.folder = self._directory.path
            stack.enter_context(self._finalize_on_exit())
            stack.enter_context(redirect_stdout(self._directory.transcript))
            stack.enter_context(self._interrupts.install())
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *exception_info: Any) -> None:
        self._exit_stack.__exit__(*exception_info)

    @contextmanager
    def loop(self, session: tf.Session, data: Dataset, updates: int) -> Iterator[Loop]:
        """Start a resumable training loop. A resumed run gets its checkpoint's variables.

        Args:
            session: A session whose graph is complete and whose variables are initialized.
            data: The dataset. Its spec is stored as model.json.
            updates: The total number of updates, over all epochs.
        """
        from .loop import Loop  # imported here, because 04 to 06 train nothing

        if updates < 1:
            raise UserError(
                f"these options give {updates} updates. Increase the length of the run.",
                code="no_updates",
            )
        op_names = {op.name for op in session.graph.get_operations()}
        missing = [name for name in (*data.spec.inputs, *data.spec.outputs) if name not in op_names]
        if missing:
            log_info(
                f"The graph has no tensor named {' or '.join(missing)}, so no command can use "
                "this model."
            )
        else:
            self._dataset = data
        if self._directory.metadata.step is None:
            data.check_model(session)
            save_spec_file(self.folder, data.spec.to_json())
        self._apply_stored_spec(data)
        with Loop(self, self._directory, self._interrupts, session, updates) as loop:
            yield loop
        release_memory()

    def raise_divergence(self, symptom: str) -> NoReturn:
        """Stop the run because training has diverged. `symptom` describes the evidence."""
        if hasattr(self.options, "learning_rate"):
            option, remedy = "--learning-rate", "Start a new run with a lower --learning-rate."
        else:
            option, remedy = None, "Look for values in the data that are too large."
        raise CommandError(
            f"training has diverged: {symptom}. {remedy}", code="diverged", option=option
        )

    def _apply_stored_spec(self, data: Dataset) -> None:
        """Train with the spec that predict will load. A resumed run must have the same data."""
        metadata, options = self._directory.metadata, self.options.to_dict()
        spec_file = load_spec_file(self.folder)
        fingerprint = data.compute_fingerprint(spec_file.stored)
        if metadata.step is not None and fingerprint != metadata.data_sha256:
            raise UserError(
                f"the data in {options['data'] or 'the cache'} differs from this run's. Give the "
                "original with --data, or start a new run.\nIf it is the original, birnn now "
                "reads it differently: see CHANGELOG.md.",
                code="data_changed",
                path=options["data"],
                option="--data",
            )
        data.spec = data.spec.from_json(spec_file.migrated)
        metadata.save(self.folder, data_sha256=fingerprint, options=options)

    @contextmanager
    def _finalize_on_exit(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            log_info(f"\nStopped. {self._directory.format_resume_hint()}")
            sys.exit(128 + (self._interrupts.signal_number or signal.SIGINT))
        except tf.errors.OpError as error:
            cause = summarize_tensorflow_error(error)
            is_oversized_constant = cause.startswith("Cannot parse tensor")
            if isinstance(error, tf.errors.ResourceExhaustedError) or is_oversized_constant:
                raise MemoryError from None
            raise
        fault = self._check_predict()
        self._directory.commit(
            finished=True,
            results=self.results,
            unusable=str(fault) if fault else None,
            unusable_code=fault.code if fault else None,
        )
        log_info(f"Saved {self.folder} ({self._directory.metadata.runtime} runtime).")

    def _check_predict(self) -> CommandError | None:
        """Return the reason why commands must refuse the model, or None."""
        if self._dataset is None:
            return None
        from .predict_check import find_prediction_fault

        fault = find_prediction_fault(self.folder, self._dataset)
        if fault:
            log_info(f"predict, score and export will refuse this model: {fault}")
        return fault
