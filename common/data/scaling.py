"""Feature scaling, as (raw - offset) / scale."""

from __future__ import annotations

from typing import Any

import numpy as np


def fit_scaler(values: np.ndarray) -> tuple[list[float], list[float]]:
    """Return the offset and scale that standardize each column of `values`, [rows, columns].

    NaN is imputed with the column's mean first. A constant column has scale 1.
    """
    offsets, scales = [], []
    for column in values.T:
        column = column.astype(np.float64)
        is_missing = np.isnan(column)
        column[is_missing] = 0 if is_missing.all() else column[~is_missing].mean()
        is_constant = column.min() == column.max()
        offsets.append(float(column.mean()))
        scales.append(1.0 if is_constant else float(column.std()))
    return offsets, scales


def apply_scaler(raw: np.ndarray, offset: Any, scale: Any) -> np.ndarray:
    """Return (`raw` - `offset`) / `scale`, with broadcasting.

    NaN becomes 0, the scaled training mean. uint8 input gives float32, and any other float64.
    """
    if raw.dtype == np.uint8:
        # Post 1's loader multiplies by 1/255. Dividing by 255 differs in the last bit.
        factor = (1 / np.asarray(scale)).astype(np.float32)
        return (raw - np.asarray(offset, np.float32)) * factor
    values = raw - np.asarray(offset, np.float64)
    values /= scale
    values[np.isnan(values)] = 0
    return values
