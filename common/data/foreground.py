"""Extracting the foreground of an image of one symbol, and centering it as in MNIST."""

from __future__ import annotations

import numpy as np

from ..parsers.images import resize_image

FOREGROUND_THRESHOLD = 0.2 * 255  # a pixel of at most this intensity is background
_NOISE_FRACTION = 0.1  # of the maximum intensity
_MIN_STROKE_FRACTION = 0.1  # of the longer side of the foreground's bounding box
_MIN_COMPONENT_FRACTION = 0.04  # of the largest component's area
_BACKGROUND_PERCENTILE = 65  # at least this percentage of a photo's pixels is background


def get_border_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return the four edges of `pixels`, [..., height, width], as [..., 2 * (height + width)]."""
    edges = pixels[..., 0, :], pixels[..., -1, :], pixels[..., :, 0], pixels[..., :, -1]
    return np.concatenate(edges, axis=-1)


def compute_center_of_mass(foreground: np.ndarray) -> np.ndarray:
    """Return the (row, column) centroid of `foreground`, [..., height, width], as [..., 2]."""
    center = []
    for projection in (foreground.sum(axis=-1, dtype=float), foreground.sum(axis=-2, dtype=float)):
        positions = np.arange(projection.shape[-1])
        center.append(projection @ positions / (projection.sum(axis=-1) + 1e-9))
    return np.stack(center, axis=-1)


def extract_foreground(pixels: np.ndarray) -> np.ndarray:
    """Return the contrast of `pixels`, [height, width], against their background.

    The background may have any gray level, and uneven illumination.
    """
    border_levels = np.sort(get_border_pixels(pixels))
    background_level = border_levels[len(border_levels) // 2]
    residual = pixels - float(background_level)
    is_photo = np.mean(border_levels == background_level) < 0.5
    if is_photo:
        residual = _subtract_illumination(pixels, residual)
    # The foreground, whether darker or lighter, is the long tail of the residuals.
    skewness = np.vdot(residual, residual * residual)
    return np.maximum(residual * np.sign(skewness), 0)


def _subtract_illumination(pixels: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Subtract a quadratic surface, fitted iteratively to the pixels with a small `residual`."""
    y, x = np.indices(pixels.shape) / pixels.shape[0]
    y, x = y.ravel(), x.ravel()
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], axis=1)
    for _ in range(3):
        distance = np.abs(residual).ravel()
        is_background = distance <= np.percentile(distance, _BACKGROUND_PERCENTILE)
        background_levels = pixels.ravel()[is_background]
        coefficients = np.linalg.lstsq(terms[is_background], background_levels, rcond=None)[0]
        residual = pixels - (terms @ coefficients).reshape(pixels.shape)
    return residual


def center_foreground(
    foreground: np.ndarray, shape: list[int], box_side: int, center: list[float]
) -> np.ndarray:
    """Normalize a symbol's size and position, as MNIST's preprocessing does.

    Args:
        foreground: The result of `extract_foreground`, [height, width].
        shape: The [height, width] of the result.
        box_side: The longer side of the symbol's bounding box in the result.
        center: The (row, column) of its center of mass in the result.

    Returns:
        A uint8 image of the symbol on black.
    """
    is_noise = foreground <= _NOISE_FRACTION * foreground.max()
    symbol = np.where(is_noise, 0, foreground * (255 / foreground.max())).astype(np.uint8)
    # Crop twice, because a noise component may overlap the symbol's projection on one axis.
    symbol = _crop_to_foreground(_crop_to_foreground(symbol))
    symbol = _thicken_strokes(symbol)
    height, width = (max(1, round(side * box_side / max(symbol.shape))) for side in symbol.shape)
    symbol = resize_image(symbol, height, width)
    symbol = (symbol * (255 / max(symbol.max(), 1))).astype(np.uint8)

    max_offsets = [shape[0] - height, shape[1] - width]
    offsets = np.round(center - compute_center_of_mass(symbol))
    top, left = np.clip(offsets, 0, max_offsets).astype(int)
    image = np.zeros(shape, np.uint8)
    image[top : top + height, left : left + width] = symbol
    return image


def _crop_to_foreground(image: np.ndarray) -> np.ndarray:
    mask = image > FOREGROUND_THRESHOLD
    return image[_find_extent(mask.sum(axis=1)), _find_extent(mask.sum(axis=0))]


def _find_extent(projection: np.ndarray) -> slice:
    """Return the nonzero range of `projection`, ignoring small, isolated components."""
    indices = np.flatnonzero(projection)
    components = np.split(indices, np.flatnonzero(np.diff(indices) > 2) + 1)
    areas = [projection[component].sum() for component in components]
    min_area = _MIN_COMPONENT_FRACTION * max(areas)
    large_components = [component for component, area in zip(components, areas) if area >= min_area]
    return slice(large_components[0][0], large_components[-1][-1] + 1)


def _thicken_strokes(image: np.ndarray) -> np.ndarray:
    """Dilate thin strokes, which would vanish when `image` is downscaled."""
    mask = np.pad(image > FOREGROUND_THRESHOLD, 1)
    perimeter = np.sum(mask[1:] != mask[:-1]) + np.sum(mask[:, 1:] != mask[:, :-1])
    # A stroke's perimeter is twice its length, plus a quarter for following the pixel grid.
    stroke_width = float(2.5 * mask.sum() / perimeter)
    missing_width = _MIN_STROKE_FRACTION * max(image.shape) - stroke_width
    for _ in range(round(missing_width / 2)):
        image = _dilate_image(image)
    return image


def _dilate_image(image: np.ndarray) -> np.ndarray:
    """Apply a 4-connected maximum filter, which adds one pixel on each side of `image`."""
    padded = np.pad(image, 2)
    above, below = padded[:-2, 1:-1], padded[2:, 1:-1]
    left, right = padded[1:-1, :-2], padded[1:-1, 2:]
    return np.max([padded[1:-1, 1:-1], above, below, left, right], axis=0)
