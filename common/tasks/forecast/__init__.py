"""Multi-step forecasting of one or many time series: Beijing's PM2.5, or the user's table."""

from .dataset import ForecastDataset
from .loading import load
from .options import SeriesOptions
from .series import ScaledSeries
from .spec import ForecastSpec
from .splits import Split

__all__ = [
    "SPEC",
    "ForecastDataset",
    "ForecastSpec",
    "ScaledSeries",
    "SeriesOptions",
    "Split",
    "load",
]

SPEC = ForecastSpec
