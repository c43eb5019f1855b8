"""Regression on a table: Auto MPG, or the user's."""

from .dataset import Descent, Rows
from .loading import load
from .spec import RegressorSpec

__all__ = ["SPEC", "Descent", "RegressorSpec", "Rows", "load"]

SPEC = RegressorSpec
