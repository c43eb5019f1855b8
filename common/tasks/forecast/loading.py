"""Loading the training table: from its panel to a dataset."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from ...data.timeseries.panel import Panel
from ...errors import UserError, log_count, log_info
from ...parsers.directories import find_split_tables
from ...parsers.files import validate_path_exists, validate_size_limit
from ...parsers.names import format_list
from ...parsers.read_options import ReadOptions
from ..base import build_dataclass
from .config import ForecastConfig, create_config
from .dataset import ForecastDataset
from .directory import append_held_out_tables
from .options import SeriesOptions
from .reading import LoadedPanel, load_training_panel
from .series import ScaledSeries
from .spec import ForecastSpec
from .splits import split_by_time

MIN_OBSERVATIONS = 16  # in the longest series
MAX_FORECASTS = 200_000_000  # steps times horizon
MAX_KNOWN_VALUES = 10_000  # known inputs times horizon
_BEIJING_TEST_LENGTH = 8760  # the hours of 2014


def load(options: SeriesOptions, is_robust: bool = True) -> ForecastDataset:
    """Load `options.data`, or Beijing's PM2.5 without it, and split each series by time.

    Args:
        options: `options.data` is a table, or a directory with train and test tables.
        is_robust: Whether an extreme observation has a bounded influence on the scales.
    """
    tables = find_split_tables(validate_path_exists(options.data)) if options.data else {}
    loaded = load_training_panel(options, tables.get("train"))
    _validate_observation_count(loaded)
    read_options = ReadOptions.from_mapping(options.to_dict())
    panel, lengths_by_split = append_held_out_tables(
        loaded.panel, tables, loaded.spec, read_options
    )
    axis, known_inputs = loaded.spec.time_axis, loaded.spec.known_inputs

    resumed = options.load_resumed_spec()
    if resumed:
        config = build_dataclass(ForecastConfig, resumed, time_axis=axis)
    else:
        config = create_config(axis, panel, options.season, options.horizon, is_robust)
    for count, limit, name in (
        (len(panel.steps), MAX_FORECASTS, "steps"),
        (len(known_inputs), MAX_KNOWN_VALUES, "known inputs"),
    ):
        validate_size_limit(loaded.path, count * config.horizon, limit, f"{name} times horizon")

    test_length = 0 if options.data or options.latest_steps else _BEIJING_TEST_LENGTH
    splits = split_by_time(panel, config, lengths_by_split, test_length)
    final_series = ScaledSeries.fit(config, panel, known_inputs, splits.full.last_target)
    backtest_series = ScaledSeries.fit(config, panel, known_inputs, splits.train.last_target)
    spec = ForecastSpec(
        reads="timeline",
        **{**vars(loaded.spec), **vars(config)},
        min_length=config.season_length,
        latest_steps=options.latest_steps,
        test_length=test_length,
        test_table=tables["test"].name if "test" in tables else None,
        normalization=final_series.normalization,
        backtest_normalization=replace(backtest_series.normalization, scalers={}),
    )
    if resumed and not resumed["backtest_normalization"]:
        spec.backtest_normalization = None
    if options.data:
        _log_transforms(spec, panel)
    return ForecastDataset(spec, backtest_series, final_series, **splits._asdict())


def _validate_observation_count(loaded: LoadedPanel) -> None:
    panel = loaded.panel
    max_count = int(np.bincount(panel.series_indices, ~np.isnan(panel.target)).max())
    if max_count < MIN_OBSERVATIONS:
        raise UserError(
            f"{loaded.path} has {loaded.spec.table.target} at {max_count} distinct times; "
            f"forecasting needs at least {MIN_OBSERVATIONS}. "
            f"{loaded.spec.time_axis.format_summary()}",
            code="series_too_short",
            path=loaded.path,
        )


def _log_transforms(spec: ForecastSpec, panel: Panel) -> None:
    target_name, normalization = spec.table.target, spec.normalization
    log_count(f"Steps with no {target_name}, which are not scored", np.isnan(panel.target).sum())
    differenced_names = list(compress(spec.table.input_names, normalization.is_differenced))
    if differenced_names:
        log_info(f"Differenced to remove a trend: {format_list(differenced_names)}.")
    if normalization.uses_log_transform:
        log_info(f"{target_name} is log-transformed, because its variance grows with its level.")
    if spec.intermittent_fraction:
        log_info(f"Intermittent series: {spec.intermittent_fraction:.1%}. The mean is forecast.")
    peak_count = sum(len(scaler["annual_peaks"]) for scaler in normalization.scalers.values())
    log_count("Peaks and dips that return on the same date each year", peak_count)
