"""Running a check, and comparing a learner's result with the expected one and with mistakes."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from ..errors import CommandError, handle_errors, summarize_tensorflow_error
from ..tf1 import tf
from .mistakes import DIAGNOSES, Mistake

Function = Callable[..., Any]


@contextmanager
def run_check(function: Function, reference_name: str) -> Iterator[np.random.RandomState]:
    """Yield a seeded generator inside a new graph, and report the result for `function`."""
    # An overflow is reported as a mismatch, so NumPy's warning about it is redundant.
    with handle_errors(), tf.Graph().as_default(), np.errstate(all="ignore"):
        try:
            yield np.random.RandomState(0)
        except NotImplementedError:
            raise CommandError(
                f"{function.__name__} is not implemented yet. Write its body in the script.",
                code="not_implemented",
            ) from None
        except tf.errors.OpError as error:
            cause = summarize_tensorflow_error(error)
            raise CommandError(
                f"{function.__name__} failed in sess.run: {cause}", code="graph_failed"
            ) from None
    print(f"{function.__name__} agrees with {reference_name}.")


def randomize_variables(session: tf.Session, random: np.random.RandomState) -> list[np.ndarray]:
    """Load random values into the trainable variables, and return the values."""
    for variable in tf.trainable_variables():
        variable.load(0.5 * random.randn(*variable.shape.as_list()), session)
    return list(session.run(tf.trainable_variables()))


def unpack_result(returned: Any, names: Sequence[str]) -> Sequence[Any]:
    """Return one value for each of `names`. `returned` is a sequence if there are several."""
    values = [returned] if len(names) == 1 else returned
    if not isinstance(values, (tuple, list)) or len(values) != len(names):
        raise CommandError(
            f"return {len(names)} values: {', '.join(names)}.", code="return_count_mismatch"
        )
    for name, value in zip(names, values):
        if value is None:
            raise CommandError(
                f"your {name} is None. Is the return statement missing?", code="missing_return"
            )
    return values


def _are_close(actual: np.ndarray, expected: Any) -> np.ndarray:
    """Compare elementwise. inf equals NaN: which one an overflow gives depends on the op order."""
    are_both_non_finite = ~np.isfinite(actual) & ~np.isfinite(expected)
    return np.isclose(actual, expected, rtol=1e-4, atol=1e-5) | are_both_non_finite


def _convert_to_array(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError, NotImplementedError):  # a tensor raises NotImplementedError
        raise CommandError(
            f"your {name} is a {type(value).__name__} that is not an array of numbers.",
            code="type_mismatch",
        ) from None


def compare_results(
    returned: Any, case: str, mistakes: Sequence[Mistake] = (), **expected_by_name: Any
) -> None:
    """Raise CommandError at the first difference between `returned` and the expected arrays.

    Args:
        returned: The function's result: one value, or a sequence if several are expected.
        case: A description of the inputs, which starts the message.
        mistakes: Wrong results, each in the form of `returned`. The first that equals `returned`
            gives the error its code and a second line.
        **expected_by_name: The expected values, in the order of the result.
    """
    names = list(expected_by_name)
    values = list(map(_convert_to_array, names, unpack_result(returned, names)))
    for actual, (name, expected) in zip(values, expected_by_name.items()):
        expected = np.asarray(expected, float)
        if actual.shape != expected.shape:
            raise CommandError(
                f"{case}, your {name} has shape {list(actual.shape)}; "
                f"expected {list(expected.shape)}.",
                code="shape_mismatch",
            )
    for actual, (name, expected) in zip(values, expected_by_name.items()):
        expected = np.asarray(expected, float)
        is_mismatch = ~_are_close(actual, expected)
        if not is_mismatch.any():
            continue
        index = np.unravel_index(is_mismatch.argmax(), is_mismatch.shape)
        element = f"{name}{list(map(int, index)) if index else ''}"
        message = f"{case}, your {element} is {actual[index]:.6g}; expected {expected[index]:.6g}."
        for code, wrong_result in mistakes:
            pairs = zip(values, unpack_result(wrong_result, names))
            if all(_are_close(*pair).all() for pair in pairs):
                raise CommandError(f"{message}\n{DIAGNOSES[code]}", code=code)
        raise CommandError(message, code="value_mismatch")
