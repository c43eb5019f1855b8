"""Language modeling on Penn Treebank or on the user's text."""

from .dataset import Corpus
from .loading import load
from .sampling import print_examples
from .spec import LanguageModelSpec

__all__ = ["SPEC", "Corpus", "LanguageModelSpec", "load", "print_examples"]

SPEC = LanguageModelSpec
