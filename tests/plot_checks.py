"""Pixel checks that distinguish a saved plot with data from empty axes."""

import numpy as np
from PIL import Image


def has_colored_data(path):
    """Return whether the plot has more colored pixels than a legend. Axes and text are gray."""
    pixels = np.asarray(Image.open(path).convert("RGB"), int)
    return np.count_nonzero(np.ptp(pixels, axis=2) > 40) > 500


def has_dark_images(path):
    """Return whether more of the plot is black than axes and text account for."""
    return np.mean(np.asarray(Image.open(path).convert("L")) < 32) > 0.2
