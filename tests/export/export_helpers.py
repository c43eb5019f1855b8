"""Running `birnn export` in process, because restarting TensorFlow for each case is slow."""

from unittest.mock import patch

from common.export import external, worker
from common.runtime import TF1, get_installed_runtime
from helpers import assert_error, run_in_process

import pytest

requires_tf1 = pytest.mark.skipif(get_installed_runtime() != TF1, reason="requires tf.contrib")


def run_export(source, target, *options, format="torch", status=0):
    """Return the result of `run_in_process`, and assert that an error has at most two lines."""
    with patch.object(worker, "export_in_subprocess", external.export_external_model):
        arguments = (source, "--format", format, "--to", target, *options)
        result = run_in_process("export", *arguments, status=status)
    assert len(str(result.error).splitlines()) <= 2
    return result


def assert_export_fails(code, source, target, *options, format="torch", status=2, **fields):
    """Assert the `code` and `fields` of the error, and that `target` is not created.

    Returns the error's message.
    """
    existed = target.exists()
    error = run_export(source, target, *options, format=format, status=status).error
    assert_error(error, code, **fields)
    assert target.exists() == existed
    return str(error)
