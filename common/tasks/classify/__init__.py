"""Classification of MNIST, or of the user's images, series or table."""

from .dataset import Examples
from .loading import load
from .spec import ClassifierSpec

__all__ = ["SPEC", "ClassifierSpec", "Examples", "load"]

SPEC = ClassifierSpec
