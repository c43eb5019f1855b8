"""The series and the splits that tutorial 12 trains and evaluates on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

import numpy as np

from ...errors import log_info
from ...tf1 import tf
from ..base import Dataset
from ..causality import require_no_look_ahead
from .reading import has_future_values
from .series import ScaledSeries
from .spec import RESTORE_BACKTEST_OP, ForecastSpec, format_forecasts
from .splits import Split

_PRINTED_FORECAST_COUNT = 3


@dataclass
class ForecastDataset(Dataset):
    """One panel under two normalizations. Every split applies to both."""

    spec: ForecastSpec
    backtest_series: ScaledSeries  # normalized by the train split alone, for the scores
    final_series: ScaledSeries  # normalized by all observations, for the final model and predict
    train: Split
    valid: Split
    test: Split
    held_out: Split  # valid and test
    full: Split  # train, valid and test

    @property
    def is_single_series(self) -> bool:
        return len(self.final_series.panel.item_ids) == 1

    @property
    def is_mostly_intermittent(self) -> bool:
        return self.spec.intermittent_fraction > 0.5

    @property
    def forecasts_mean(self) -> bool:
        """Whether to minimize the squared error. The absolute error gives the median instead.

        The median suits many series and MASE, but that of intermittent demand is mostly 0.
        """
        return self.is_single_series or self.spec.intermittent_fraction > 0

    @property
    def typical_error(self) -> float:
        """The seasonal naive forecast's mean error on the train split, in the model's units."""
        return 1 / self.backtest_series.normalization.change_scale

    def format_time_range(self, split: Split) -> str:
        return self.final_series.format_time_range(split)

    def get_arrays(self) -> Iterable[np.ndarray]:
        panel = self.final_series.panel
        return panel.offsets, panel.steps, panel.values

    def get_reference_inputs(self) -> ScaledSeries:
        return self.final_series.select_first_series()

    def forecast_first_series(self, changes: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Return the first series' future times and forecasts. `changes` is [series, horizon]."""
        series = self.final_series
        forecasts = series.to_forecasts(series.future_split, changes)[0]
        return series.format_future_steps()[: len(forecasts)], forecasts

    def record_predictions(self, changes: np.ndarray) -> None:
        """Store the forecasts of `changes`, [series, horizon], which predict must reproduce."""
        times, forecasts = self.forecast_first_series(changes)
        self.reference_predictions = [times, format_forecasts(forecasts)]

    def print_forecasts(self, changes: np.ndarray) -> None:
        """Print the first forecasts of the first series, given `changes`, [series, horizon]."""
        panel = self.final_series.panel
        if not has_future_values(panel.select_first_series(), self.spec, self.spec.horizon):
            log_info(
                f"To forecast, give predict {self.spec.horizon} rows after the last observation, "
                "with the values of the --known columns."
            )
            return
        times, forecasts = self.forecast_first_series(changes)
        name = " ".join(panel.item_ids[0].split()) or self.spec.table.target
        for time, forecast in zip(times[:_PRINTED_FORECAST_COUNT], forecasts):
            print(f"forecast of {name} for {time}: {forecast:.6g}")

    def build_backtest_snapshot(self) -> tf.Operation:
        """Return an op that copies the variables created so far. birnn score restores them."""
        variables = tf.global_variables() if self.spec.backtest_normalization else []
        with tf.name_scope("backtest_snapshot"):
            copies = [tf.Variable(tf.zeros(v.shape), trainable=False) for v in variables]
            restore_ops = list(map(tf.assign, variables, copies))
            save_op = tf.group(*map(tf.assign, copies, variables))
        tf.group(*restore_ops, name=RESTORE_BACKTEST_OP)
        return save_op

    def check_model(self, session: tf.Session) -> None:
        """Raise if the model has look-ahead bias: an output depends on a later input.

        A step's own input includes the future of the --known columns, and of no other column.
        """
        if "change" not in {op.name for op in session.graph.get_operations()}:
            return
        # A weight that is initialized to zero would hide the dependency, so feed random ones.
        random = np.random.RandomState(0)
        weights = {
            variable.value(): random.uniform(-0.1, 0.1, variable.shape.as_list())
            for variable in tf.global_variables()
            if variable.dtype.is_floating
        }
        input_count = self.final_series.get_inputs(np.array([0])).shape[-1]
        x = random.randn(1, 8, input_count) * min(1, self.typical_error)  # without any outlier
        perturbed_x = np.concatenate([x[:, :-1], x[:, -1:] + 1], axis=1)
        require_no_look_ahead(session, "change:0", {**weights, "x:0": x}, {"x:0": perturbed_x})
