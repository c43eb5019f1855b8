"""Sequence-to-sequence learning: CMUdict's words to phonemes, or the user's pairs."""

from .dataset import Pairs
from .loading import PairOptions, load
from .spec import EOS, GO, PAD, UNK, Translator

__all__ = ["EOS", "GO", "PAD", "SPEC", "UNK", "PairOptions", "Pairs", "Translator", "load"]

SPEC = Translator
