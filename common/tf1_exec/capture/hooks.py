"""Routing every call of every tf.Session through a Recorder."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator
from unittest.mock import patch

from ...graphs.index import normalize_tensor_name
from ...graphs.sessions import get_tensor
from ...tf1 import tf
from .call_graph import CallKey
from .recorder import Recorder

_BaseSession = tf.Session.__base__  # InteractiveSession derives from it too
_do_run = _BaseSession._do_run
_make_callable = _BaseSession.make_callable
_make_callable_from_options = _BaseSession._make_callable_from_options


@contextmanager
def record_calls() -> Iterator[Recorder]:
    """Yield a Recorder of the calls in the block."""
    recorder = Recorder(_fetch_unrecorded)
    with patch.multiple(
        _BaseSession,
        _do_run=_wrap_do_run(recorder),
        make_callable=_make_callable_through_run,
        _make_callable_from_options=_wrap_make_callable_from_options(recorder),
    ):
        yield recorder


def _fetch_unrecorded(session: Any, names: list[str]) -> list[Any]:
    tensors = [get_tensor(session.graph, name) for name in names]
    return list(_do_run(session, None, [], tensors, {}, None, None)) if tensors else []


def _normalize_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(normalize_tensor_name, names))


def _wrap_do_run(recorder: Recorder) -> Callable[..., Any]:
    """Session.run calls `_do_run` with flat lists. So do Tensor.eval and an Estimator."""

    def do_run(session: Any, handle: Any, targets: Any, fetches: Any, feed: Any, *rest: Any) -> Any:
        def execute(extra_fetches: tuple[str, ...]) -> Any:
            tensors = [get_tensor(session.graph, name) for name in extra_fetches]
            return _do_run(session, handle, targets, [*fetches, *tensors], feed, *rest)

        if handle is not None:  # one part of a partial_run
            return execute(())
        # TensorFlow 2 wraps each key in a hashable reference.
        fed_tensors = [key if isinstance(key, tf.Tensor) else key.deref() for key in feed]
        feeds = dict(zip(_normalize_names(tensor.name for tensor in fed_tensors), feed.values()))
        key = CallKey(
            feeds=tuple(sorted(feeds)),
            fetches=_normalize_names(tensor.name for tensor in fetches),
            targets=tuple(op.name for op in targets),
        )
        return recorder.run_call(session, key, feeds, execute)

    return do_run


def _make_callable_through_run(
    session: Any, fetches: Any, feed_list: Any = None, accept_options: bool = False
) -> Callable[..., Any]:
    """Without a `feed_list`, the callable of TensorFlow would bypass Session.run."""
    if feed_list is not None:
        return _make_callable(session, fetches, feed_list, accept_options)
    _make_callable(session, fetches)  # it validates `fetches`
    return lambda options=None, run_metadata=None: session.run(fetches, None, options, run_metadata)


def _wrap_make_callable_from_options(recorder: Recorder) -> Callable[..., Any]:
    """Keras runs its graphs through these callables."""

    def make_callable(session: Any, options: Any) -> Callable[..., Any]:
        callables: dict[tuple[str, ...], Any] = {(): _make_callable_from_options(session, options)}
        feed_names = _normalize_names(options.feed)
        key = CallKey(
            feeds=tuple(sorted(feed_names)),
            fetches=_normalize_names(options.fetch),
            targets=tuple(options.target),
            connections=tuple(
                _normalize_names([connection.to_tensor, connection.from_tensor])
                for connection in options.tensor_connection
            ),
        )

        def call(*values: Any, **keywords: Any) -> Any:
            def execute(extra_fetches: tuple[str, ...]) -> Any:
                if extra_fetches not in callables:
                    extended = type(options)()
                    extended.CopyFrom(options)
                    extended.fetch.extend(
                        get_tensor(session.graph, name).name for name in extra_fetches
                    )
                    callables[extra_fetches] = _make_callable_from_options(session, extended)
                return callables[extra_fetches](*values, **keywords)

            return recorder.run_call(session, key, dict(zip(feed_names, values)), execute)

        return call

    return make_callable
