"""Python 2's ordering: None is less than everything, and `__cmp__` and `cmp=` define an order."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Iterable

_OPERATORS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


@functools.total_ordering
class _Minimum:
    def __lt__(self, other: Any) -> bool:
        return other is not self


_NONE_KEY = _Minimum()


def make_orderable(value: Any) -> Any:
    """Return `value`, or for None an object that is less than any other."""
    return _NONE_KEY if value is None else value


def compare(left: Any, right: Any) -> int:
    """Python 2's `cmp`."""
    left, right = make_orderable(left), make_orderable(right)
    return 0 if left == right else -1 if left < right else 1


def _build_key(cmp: Any, key: Any) -> Callable[[Any], Any]:
    convert = functools.cmp_to_key(cmp) if cmp else make_orderable
    return (lambda item: convert(key(item))) if key else convert


def sort_list(items: list[Any], cmp: Any = None, key: Any = None, reverse: bool = False) -> None:
    """Python 2's `list.sort`."""
    items.sort(key=_build_key(cmp, key), reverse=reverse)


def get_sorted(
    items: Iterable[Any], cmp: Any = None, key: Any = None, reverse: bool = False
) -> Any:
    """Python 2's `sorted`."""
    return sorted(items, key=_build_key(cmp, key), reverse=reverse)


def find_extreme(
    function: Callable[..., Any], *arguments: Any, key: Any = None, **keywords: Any
) -> Any:
    """Call `function`, which is `min` or `max`, with Python 2's order."""
    return function(*arguments, key=_build_key(None, key), **keywords)


def _build_rich_comparison(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compare_with_cmp(self: Any, other: Any) -> Any:
        sign = self.__cmp__(None if other is _NONE_KEY else other)
        return sign if sign is NotImplemented else test(sign, 0)

    return compare_with_cmp


def add_comparison_methods(cls: type) -> None:
    """Derive the comparisons that `cls` lacks from its `__cmp__`, and keep it hashable."""
    if "__eq__" in vars(cls) and vars(cls).get("__hash__", True) is None:
        del cls.__hash__  # Python 3 sets it to None beside __eq__
    if "__cmp__" in vars(cls):
        for test in _OPERATORS:
            name = f"__{test.__name__}__"
            if getattr(cls, name) is getattr(object, name):
                setattr(cls, name, _build_rich_comparison(test))
