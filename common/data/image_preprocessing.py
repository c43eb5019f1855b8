"""Matching a new image to a model's training images in polarity, size and position."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ..errors import UserError
from ..parsers.images import read_grayscale, resize_image
from .foreground import (
    FOREGROUND_THRESHOLD,
    center_foreground,
    compute_center_of_mass,
    extract_foreground,
    get_border_pixels,
)

_MID_GRAY = 127
_MIN_CONTRAST = 24
_MAX_GEOMETRY_STD = 1.5  # in pixels
_MAX_INTENSITY_STD = 30


def _compute_background_distance(background: str, pixels: np.ndarray) -> np.ndarray:
    """Return how far each image's background is from black ("dark") or white ("light").

    The foreground may cover the corners or the border, so the nearer of their means counts.
    """
    corners = pixels[..., [0, 0, -1, -1], [0, -1, 0, -1]]
    levels = np.array([corners.mean(axis=-1), get_border_pixels(pixels).mean(axis=-1)])
    distances = levels if background == "dark" else 255 - levels
    return distances.min(axis=0)


def _compute_extents(mask: np.ndarray) -> np.ndarray:
    """Return the length from the first True to the last in each row of the 2-D `mask`."""
    leading_counts = mask.argmax(axis=1)
    trailing_counts = mask[:, ::-1].argmax(axis=1)
    return mask.shape[1] - leading_counts - trailing_counts


@dataclass
class ImagePreprocessor:
    """What a dataset's images have in common. The fields are keys of model.json.

    Attributes:
        background: "dark" or "light", if all images agree.
        ink: The foreground's geometry, if all images agree: "side", the longer side of its
            bounding box, and "centre", its center of mass.
        file_shape: The [height, width] of the image files, if all agree.
        white: The value that maps to 255 in an image of more than 8 bits.
    """

    background: str | None = None
    ink: dict[str, Any] | None = None
    file_shape: list[int] | None = None
    white: float | None = None

    def fit(self, train_images: np.ndarray, all_splits: Sequence[np.ndarray]) -> None:
        """Set `background` from `all_splits`, and `ink` from `train_images`.

        Each array is uint8, [examples, height, width]. The background depends on every split,
        because otherwise predict could invert a test image that the run did not.
        """
        for background in ("dark", "light"):
            distances = np.concatenate(
                [_compute_background_distance(background, images) for images in all_splits]
            )
            if distances.max() <= _MID_GRAY and np.mean(distances < 96) > 0.95:
                self.background = background
        if self.background and self.file_shape:
            self._fit_geometry(train_images[:1000])

    def _fit_geometry(self, images: np.ndarray) -> None:
        """Set `ink` if size, position and intensity are constant, and so distinguish no class."""
        foreground = images if self.background == "dark" else 255 - images
        mask = foreground > FOREGROUND_THRESHOLD
        sides = np.maximum(_compute_extents(mask.any(axis=2)), _compute_extents(mask.any(axis=1)))
        centers = compute_center_of_mass(foreground)
        intensities = foreground.max(axis=(1, 2))
        if (
            max(sides.std(), *centers.std(axis=0)) < _MAX_GEOMETRY_STD
            and intensities.std() < _MAX_INTENSITY_STD
            and mask.mean() < 0.5
        ):
            center = centers.mean(axis=0).round(1).tolist()
            self.ink = {"side": int(np.median(sides)), "centre": center}

    def load_image(self, path: Path, shape: list[int]) -> np.ndarray:
        """Read `path` as a uint8 model input of `shape`, [height, width].

        A file with the training files' shape and polarity is only resized, as they were.
        """
        pixels = read_grayscale(path, self.white)
        resized = resize_image(pixels, *shape)
        is_inverted = (
            self.background and _compute_background_distance(self.background, resized) > _MID_GRAY
        )
        if not self.ink:
            return resize_image(255 - pixels, *shape) if is_inverted else resized
        if list(pixels.shape) == self.file_shape and not is_inverted:
            return resized

        foreground = extract_foreground(pixels)
        # The median estimates the noise level, so that a photo of a blank page is rejected too.
        if foreground.max() < _MIN_CONTRAST + 6 * np.median(foreground):
            raise UserError(
                f"{path} is blank, or has too little contrast.", code="blank_image", path=path
            )
        centered = center_foreground(foreground, shape, self.ink["side"], self.ink["centre"])
        return centered if self.background == "dark" else 255 - centered
