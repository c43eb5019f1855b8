"""Word segmentation, token tagging and text classification: the task of tutorial 13."""

from .dataset import TaggingDataset
from .loading import load
from .options import LayoutOptions
from .spec import TaggerSpec, TunedTaggerSpec
from .vocabularies import MAX_WORD_LENGTH, SPECIAL_TOKENS

__all__ = [
    "MAX_WORD_LENGTH",
    "SPEC",
    "SPECIAL_TOKENS",
    "LayoutOptions",
    "TaggerSpec",
    "TaggingDataset",
    "TunedTaggerSpec",
    "load",
]

SPEC = TaggerSpec
