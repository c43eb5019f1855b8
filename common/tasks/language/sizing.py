"""Adapting tutorial 11's run to a short text. Penn Treebank needs no adjustment."""

from __future__ import annotations

import math
from typing import Any

from ...errors import log_info
from ...options import TextOptions, option


class SizingOptions(TextOptions):
    """The limit of `epochs_for`. The tutorial declares `epochs`."""

    epochs: int

    min_updates: int = option(
        300, "add epochs until the run has this many updates, unless --epochs is given", quick=50
    )

    def __init__(self, **values: Any) -> None:
        if "epochs" in values:
            values.setdefault("min_updates", 0)
        super().__init__(**values)


def epochs_for(updates_per_epoch: int, options: SizingOptions) -> int:
    """Return --epochs, raised until `updates_per_epoch` gives at least --min-updates."""
    min_epochs = math.ceil(options.min_updates / updates_per_epoch)
    if min_epochs <= options.epochs:
        return options.epochs
    log_info(f"The text is short, so the run has {min_epochs} epochs.")
    return min_epochs
