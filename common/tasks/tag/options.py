"""The options that decide how a tagger's data is read."""

from __future__ import annotations

from ...arguments import LAYOUT_HELP
from ...data.vocabulary import MIN_TOKEN_COUNT
from ...options import TargetOptions, option
from ...parsers.tagged_text.layouts import LAYOUTS


class LayoutOptions(TargetOptions):
    """The options of tutorials whose --data is tagged or labeled text."""

    layout: str | None = option(None, LAYOUT_HELP, choices=list(LAYOUTS))
    min_count: int = option(
        MIN_TOKEN_COUNT, "training count below which the model stores no word or bigram"
    )
