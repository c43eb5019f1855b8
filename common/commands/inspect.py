"""birnn inspect: list the inputs, states, candidate outputs and variables of an external model."""

from argparse import Namespace

from ..export.capture.directory import is_capture
from ..export.worker import call_in_subprocess


def main(arguments: Namespace) -> None:
    if is_capture(arguments.model):
        call_in_subprocess("capture.directory:print_calls", str(arguments.model))
    else:
        call_in_subprocess("inspection:print_model_report", str(arguments.model))
