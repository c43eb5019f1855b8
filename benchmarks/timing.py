"""The timer that the TensorFlow and PyTorch benchmarks share."""

from statistics import median
from timeit import repeat
from typing import Callable

_WARMUP_COUNT = 3


def time_function(function: Callable[[], object], call_count: int = 40) -> float:
    """Return the median seconds of `call_count` calls of `function`, after warm-up calls."""
    return median(repeat(function, number=1, repeat=call_count + _WARMUP_COUNT)[_WARMUP_COUNT:])
