"""Expected errors, their exit statuses, and logging to stderr."""

import builtins
import errno
import os
import sys
from contextlib import contextmanager
from typing import Iterator, NoReturn, Optional, SupportsInt

# A shell reports 128 plus the signal number for a process that a signal terminates.
_SIGINT_STATUS = 130
_SIGPIPE_STATUS = 141


class CommandError(Exception):
    """A failed check, a diverged run or a failed write.

    Args:
        message: One or two lines for the user: the cause, the value and the remedy.
        code: A snake_case identifier of the cause. Unlike `message`, it is stable.
        path: The file or directory at fault. It is stored as a string.
        line: The 1-based line number in `path`.
        option: The option or environment variable at fault, or the one that resolves the error,
            as it is typed: "--target".
    """

    status = 1

    def __init__(
        self,
        message: str,
        *,
        code: str,
        path: object = None,
        line: Optional[int] = None,
        option: Optional[str] = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.path = None if path is None else str(path)
        self.line = line
        self.option = option


class UserError(CommandError):
    """Invalid input or usage, which the user can correct."""

    status = 2


def log_info(message: str) -> None:
    """Print `message` to stderr. stdout is reserved for the transcript."""
    print(message, file=sys.stderr, flush=True)


def log_count(label: str, count: SupportsInt) -> None:
    """Log "`label`: `count`.", unless `count` is 0."""
    if int(count):
        log_info(f"{label}: {int(count):,}.")


class _NotebookExit(Exception):
    """Ends a notebook cell without the traceback that IPython prints for SystemExit."""

    def _render_traceback_(self) -> "list[str]":
        return []


def summarize_tensorflow_error(error: Exception) -> str:
    """Return the first line of the cause of `error`, an OpError or a ValueError of TensorFlow."""
    # Session.run raises a copy of the op's error. In TensorFlow 2, the copy starts with a trace.
    original = error.__context__ if isinstance(error.__context__, type(error)) else error
    return str(getattr(original, "message", original)).strip().partition("\n")[0][:200]


def exit_program(status: int) -> NoReturn:
    """Exit with `status`. Under IPython, end only the current cell."""
    if hasattr(builtins, "__IPYTHON__"):
        raise _NotebookExit(status) from None
    sys.exit(status)


def _is_broken_pipe(error: OSError) -> bool:
    """Return whether stdout's reader has exited, as `head` does. Windows reports EINVAL."""
    if os.name == "nt" and error.errno == errno.EINVAL and not error.filename:
        return True
    return isinstance(error, BrokenPipeError)


@contextmanager
def handle_errors() -> Iterator[None]:
    """Turn an expected error in the block into a message on stderr and an exit status."""
    try:
        yield
    except CommandError as error:
        log_info(f"birnn: {error}")
        exit_program(error.status)
    except OSError as error:
        if _is_broken_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the flush at exit fails too
            sys.exit(_SIGPIPE_STATUS)
        log_info(f"birnn: {error.filename or 'error'}: {error.strerror or error}")
        is_disk_full = error.errno in (errno.ENOSPC, errno.EFBIG)
        exit_program(CommandError.status if is_disk_full else UserError.status)
    except MemoryError:
        log_info("birnn: out of memory. Use less data, a smaller batch or a smaller model.")
        exit_program(CommandError.status)
    except KeyboardInterrupt:
        sys.exit(_SIGINT_STATUS)
