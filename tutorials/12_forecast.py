"""Time series forecasting: tutorial 02's truncated backpropagation, on numbers instead of words.

    python tutorials/12_forecast.py                          the next 24 hours of Beijing's PM2.5
    python tutorials/12_forecast.py --data sales.csv --target sales --horizon 14
    python tutorials/12_forecast.py --data sales.csv --target sales --known promotion

This is the tuned script. Read minimal/forecast.py first: it has only the LSTM.

The table may contain one series or thousands. Each is a row of the batch, and is scaled separately.
Every step is a forecast origin: from it, the five components of an ensemble each forecast the next
`horizon` steps, as changes from the last observation. The forecast is their weighted mean.

    the last value         the naive forecast: no change
    the last season        the seasonal naive forecast: the observation one season before
    smoothing              exponential smoothing, a recurrent cell with three parameters
    a linear model         tutorial 07's ridge regression, on the lagged observations
    the LSTM               a mix of the previous two, plus a learned correction that starts at zero

Each series is split by time, and never shuffled. Training has two stages:

        |------------ train ------------|---- valid ----|---- test ----|
    1.    model weights and scaling      ensemble weights   scores only
    2.    training continues on all three splits, and predict uses that model

The script has seven blocks. See docs/forecasting.md.

    1. the inputs, and outliers     4. the ensemble     7. three pitfalls of evaluation
    2. exponential smoothing        5. closed-form fits
    3. the LSTM                     6. training
"""

import sys
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Any, List, NamedTuple, Optional, Sequence, Tuple

sys.path.append(str(Path(__file__).resolve().parent.parent))

from common import placeholders, plots, recipe
from common.options import option
from common.runs.run import Run
from common.session import session_config
from common.tasks import forecast
from common.tasks.forecast import ForecastDataset, ScaledSeries, Split, metrics, plotting
from common.tasks.forecast.batches import WindowLoader, sample_examples
from common.tasks.forecast.metrics import compute_rmse
from common.tf1 import tf

import numpy as np

COMPONENTS = ["the last value", "the last season", "smoothing", "a linear model", "the LSTM"]
SMOOTHING, LINEAR, LSTM = 2, 3, 4  # indices into COMPONENTS
EPSILON = 1e-9  # prevents a division by zero where a series is constant


class Options(forecast.SeriesOptions):
    epochs: int = option(3, "epochs in each of the two stages", quick=2)
    min_epoch_updates: int = option(27, "minimum number of updates per epoch", quick=10)
    batch_size: int = option(32, "rows per batch")
    num_steps: int = option(24, "steps per window of truncated backpropagation")
    row_length: int = option(96, "with many long series, steps per row; 0: no limit", zero=True)
    lstm_size: int = option(64, "size of the LSTM's hidden state")
    learning_rate: float = option(0.005, "Adam's peak learning rate")
    weight_decay: float = option(0.5, "decoupled weight decay, as in AdamW", zero=True)
    base: str = option(
        "gated", "the forecast that the LSTM corrects", choices=["gated", "linear", "smoothing"]
    )
    no_linear: bool = option(False, "let the LSTM forecast the whole change, not a correction")
    no_robust: bool = option(False, "put no bound on the influence of an outlier")
    fixed_interval: bool = option(False, "do not widen the interval in volatile periods")


# 1. The inputs, and outliers. No observation is dropped, but an extreme one has a bounded
# influence. The model's unit is a typical change over the horizon. A "typical error" is that of
# the seasonal naive forecast, and is far smaller in a regular series.
OUTLIER_LIMIT = 15  # in typical errors; heavy-tailed noise, such as Beijing's, stays below it
MAX_CHANGE = 20.0  # in the model's units: the bound wherever no better estimate exists yet
MIN_LOCAL_SCALE = 0.3  # a calm period does not prove that the next one is calm


class Inputs(NamedTuple):
    """The parts of x, and statistics of its lags. Each is [batch, time, ...]."""

    x: tf.Tensor
    features: tf.Tensor  # the target's change and level, the covariates, and the calendar
    lagged: tf.Tensor  # the observation at each lag, minus the current one
    known: tf.Tensor  # the --known inputs of each step ahead, flattened
    seasonal_errors: tf.Tensor  # of the seasonal naive forecast, in typical errors; newest first
    volatility: tf.Tensor  # the mean size of those errors
    inlier_weight: tf.Tensor  # 1, or near 0 if the lags contain an outlier


def get_outlier_limit(options: Options) -> float:
    return np.inf if options.no_robust else OUTLIER_LIMIT


def gather_lags(lagged: tf.Tensor, data: ForecastDataset, lags: Sequence[int]) -> tf.Tensor:
    return tf.gather(lagged, [data.spec.lags.index(lag) for lag in lags], axis=2)


def build_inputs(options: Options, data: ForecastDataset) -> Inputs:
    spec = data.spec
    lags_end = spec.feature_count + len(spec.lags)
    x = placeholders.floats("x", None, None, lags_end + spec.horizon * len(spec.known_inputs))
    features, lagged = x[:, :, : spec.feature_count], x[:, :, spec.feature_count : lags_end]

    later, earlier = (gather_lags(lagged, data, lags) for lags in zip(*spec.seasonal_lag_pairs))
    seasonal_errors = (later - earlier) / data.typical_error
    volatility = tf.reduce_mean(tf.abs(seasonal_errors), axis=2, keepdims=True) + MIN_LOCAL_SCALE
    # A level that training never saw is an outlier too. That feature is a z-score.
    deviations = tf.abs(tf.concat([seasonal_errors, features[:, :, 1:2]], axis=2))
    excess = tf.reduce_max(deviations, axis=2, keepdims=True) / get_outlier_limit(options)
    # A linear model's error grows with the outlier, so the weight must fall faster than that.
    inlier_weight = tf.maximum(excess, 1.0) ** -4
    return Inputs(
        x, features, lagged, x[:, :, lags_end:], seasonal_errors, volatility, inlier_weight
    )


# 2. Exponential smoothing. The grid has a candidate for each combination of these parameters.
ALPHAS = [0.03, 0.1, 0.25, 0.5, 0.85]  # for the level: a memory of 30 steps, down to about one
BETAS = [0.0, 0.03, 0.12]  # for the trend; a larger one extrapolates noise
GAMMAS = [0.0, 0.15, 0.35, 0.7]  # for the season; a candidate with 0 has no seasonality
# A few sales reveal no trend and no season, and the level needs a long memory.
INTERMITTENT_GRID = [0.05, 0.1, 0.2], [0.0], [0.0]
DAMPING = 0.97  # the trend is multiplied by this at each step, because few trends last
SELECTION_POWER = 15  # 5% more error halves a candidate's weight
INNOVATION_LIMIT = 5  # in typical errors: the most that one unconfirmed observation counts


class SmoothingCell(tf.nn.rnn_cell.RNNCell):
    """Holt-Winters exponential smoothing, with a damped trend.

    The state is a level, a trend, and a seasonal offset for each step of the season. The cell
    forecasts the next observation, and corrects all three by fractions of its error, which alpha,
    beta and gamma set. Three parameters need no gradient descent: the state has a column for each
    candidate on a grid, and each series averages the candidates by a softmax that favors those
    with small errors so far. An error counts for at most `max_error` there.
    """

    def __init__(
        self, grid: Sequence[List[float]], season_length: int, horizon: int, max_error: float
    ) -> None:
        super().__init__()
        self.alpha, self.beta, self.gamma = np.array(list(product(*grid))).T
        self.candidate_count = len(self.alpha)
        self.season_length = season_length
        self.horizon = horizon
        self.max_error = max_error

    @property
    def state_size(self) -> Any:
        count = self.candidate_count
        return count, count, tf.TensorShape([self.season_length, count]), count

    @property
    def output_size(self) -> int:
        return 2 + min(self.season_length, self.horizon)

    def build_initial_state(self, first_season: tf.Tensor) -> Any:
        """Start from `first_season`, [batch, season_length]: its mean is the level."""
        observations = tf.tile(first_season[:, :, None], [1, 1, self.candidate_count])
        level = tf.reduce_mean(observations, axis=1)
        offsets = (observations - level[:, None]) * np.sign(self.gamma)
        return level, tf.zeros_like(level), offsets, tf.zeros_like(level)

    def call(self, inputs: Tuple[tf.Tensor, tf.Tensor], state: Any) -> Any:
        """Read the latest change and its weight, each [batch, 1], and output the mean state."""
        change, observation_weight = inputs
        level, trend, offsets, error_sums = state  # the level is relative to the last observation
        trend = DAMPING * trend
        error = observation_weight * (change - (level + trend + offsets[:, 0]))
        level = level + trend + error * self.alpha - change
        trend = trend + error * (self.alpha * self.beta)
        offset = offsets[:, :1] + (error * ((1 - self.alpha) * self.gamma))[:, None]
        offsets = tf.concat([offsets[:, 1:], offset], axis=1)  # the next step's is first
        error_sums = error_sums + tf.minimum(tf.abs(error), self.max_error)

        weights = tf.nn.softmax(-SELECTION_POWER * tf.log(error_sums + 1e-6))
        candidates = tf.concat([level[:, None], trend[:, None], offsets[:, : self.horizon]], axis=1)
        mean_state = tf.reduce_sum(weights[:, None] * candidates, axis=2)
        return mean_state, (level, trend, offsets, error_sums)

    def extrapolate(self, mean_states: tf.Tensor) -> tf.Tensor:
        """Turn the cell's outputs, [batch, time, output_size], into [batch, time, horizon]."""
        steps = np.arange(self.horizon)
        level, trend = mean_states[:, :, :1], mean_states[:, :, 1:2]
        offsets = tf.gather(mean_states, 2 + steps % self.season_length, axis=2)
        return level + trend * np.cumsum(DAMPING ** (steps + 1)) + offsets


class Recurrence(NamedTuple):
    """A component with a state."""

    forecast: tf.Tensor  # [batch, time, horizon]
    outputs: tf.Tensor  # of its cell
    initial_state: Any
    final_state: Any


def build_smoothing(options: Options, data: ForecastDataset, inputs: Inputs) -> Recurrence:
    spec = data.spec
    grid = INTERMITTENT_GRID if data.is_mostly_intermittent else (ALPHAS, BETAS, GAMMAS)
    season_length = spec.season_length if spec.has_full_season_lags else 1
    max_error = get_outlier_limit(options) * data.typical_error
    cell = SmoothingCell(grid, season_length, spec.horizon, max_error)

    change = -gather_lags(inputs.lagged, data, [1])
    first_season = (
        gather_lags(inputs.lagged, data, range(season_length, 0, -1))[:, 0] + change[:, 0]
    )
    observation_weight = tf.ones_like(change)
    if not options.no_robust:
        first_season = tf.clip_by_value(first_season, -MAX_CHANGE, MAX_CHANGE)
        # The last season confirms a recurring peak, and the previous step confirms a level shift.
        error, previous_error = inputs.seasonal_errors[:, :, :1], inputs.seasonal_errors[:, :, 1:2]
        innovation = tf.minimum(tf.abs(error), tf.abs(error - previous_error))
        observation_weight = INNOVATION_LIMIT / tf.maximum(innovation, INNOVATION_LIMIT)
    initial_state = cell.build_initial_state(first_season)
    outputs, final_state = tf.nn.dynamic_rnn(
        cell, (change, observation_weight), initial_state=initial_state
    )
    return Recurrence(
        tf.stop_gradient(cell.extrapolate(outputs)), outputs, initial_state, final_state
    )


# 3. The LSTM. It corrects a base forecast, which leaves it less to learn. With --base gated, the
# base is a mix of smoothing and the linear model, by their validation errors. The LSTM then also
# outputs gates, which move its forecast towards the component that suits this series at this step.
MAX_DISAGREEMENT = 5  # in local scales; a larger input would saturate the LSTM
KNOWN_FEATURE_COUNT = 8  # enough for a curved response, such as that of power to temperature


def create_fitted_variable(name: str, *shape: int) -> tf.Variable:
    """Create a variable that is set in closed form, not by gradients. Checkpoints include it."""
    return tf.get_variable(name, initializer=tf.zeros(shape), trainable=False)


def build_lstm(
    options: Options, data: ForecastDataset, inputs: Inputs, base: Any, others: List[tf.Tensor]
) -> Recurrence:
    """`base` and each of `others`, the first four components, are [batch, time, horizon]."""
    horizon, is_gated = data.spec.horizon, options.base == "gated" and not options.no_linear
    lstm_inputs, local_scale = inputs.features, 1.0
    if not data.is_single_series:  # on a single series, the LSTM would overfit the lags
        # Dividing by a local scale makes calm and volatile periods look alike to the LSTM.
        local_scale = tf.reduce_mean(tf.abs(inputs.lagged), axis=2, keepdims=True) + MIN_LOCAL_SCALE
        blocks = [inputs.features, inputs.lagged / local_scale, tf.log(local_scale)]
        if is_gated:
            disagreement = (others[SMOOTHING] - others[LINEAR]) / local_scale
            blocks.append(tf.clip_by_value(disagreement, -MAX_DISAGREEMENT, MAX_DISAGREEMENT))
            blocks += [inputs.seasonal_errors / inputs.volatility, tf.log(inputs.volatility)]
        lstm_inputs = tf.concat(blocks, axis=2)

    lstm = tf.nn.rnn_cell.BasicLSTMCell(options.lstm_size)
    initial_state = lstm.zero_state(tf.shape(inputs.x)[0], tf.float32)
    # outputs is the hidden state at every step, [batch, time, lstm_size].
    outputs, final_state = tf.nn.dynamic_rnn(lstm, lstm_inputs, initial_state=initial_state)
    if is_gated and not data.is_single_series:
        # A skip connection: the inputs also reach the head without passing through the cell.
        skip_inputs = tf.concat([outputs, lstm_inputs], axis=2)
        hidden = tf.layers.dense(skip_inputs, options.lstm_size, tf.nn.relu, name="hidden")
        outputs = tf.concat([outputs, hidden], axis=2)

    zeros = tf.zeros_initializer()  # so that training starts from the base
    correction = tf.layers.dense(outputs, horizon, kernel_initializer=zeros)
    if data.spec.known_inputs:
        # The data has a linear effect for each known input. The LSTM adds a nonlinear one.
        shape = [*tf.unstack(tf.shape(outputs)[:2]), horizon, len(data.spec.known_inputs)]
        known = tf.layers.dense(tf.reshape(inputs.known, shape), KNOWN_FEATURE_COUNT, tf.tanh)
        gains = tf.layers.dense(outputs, KNOWN_FEATURE_COUNT, kernel_initializer=zeros)
        correction += tf.reduce_sum(known * gains[:, :, None], axis=3)
    if options.no_linear:
        return Recurrence(correction, outputs, initial_state, final_state)
    lstm_forecast = base + local_scale * correction
    if is_gated:
        gates = tf.layers.dense(outputs, len(others), kernel_initializer=zeros, name="gates")
        for gate, other in zip(tf.split(gates, len(others), axis=2), others):
            lstm_forecast += gate * (other - base)
    return Recurrence(lstm_forecast, outputs, initial_state, final_state)


# 4. The ensemble, its loss and its prediction interval.
class Model(NamedTuple):
    """The graph. Targets and forecasts are scaled changes from the last observation."""

    inputs: Inputs
    targets: tf.Tensor  # [batch, time, horizon]; NaN where missing
    smoothing: Recurrence
    lstm: Recurrence
    loss: tf.Tensor  # of the LSTM's forecast; a scalar
    ridge_kernel: tf.Variable  # [features + lags + 1, horizon]
    linear_fraction: Optional[tf.Variable]  # of the gated base; the rest is smoothing
    components: tf.Tensor  # [batch, time, horizon, components]
    raw_components: tf.Tensor  # the same, without the fallback at outliers
    ensemble_weights: tf.Variable  # [components]; they sum to 1
    interval_scale: tf.Tensor  # [batch, time, 1]
    margin: tf.Variable  # [horizon]: the half-width of the 80% interval, over interval_scale
    outputs: List[tf.Tensor]  # the final forecast and its bounds, each [batch, time, horizon]


def build_model(options: Options, data: ForecastDataset) -> Model:
    horizon, inputs = data.spec.horizon, build_inputs(options, data)
    # Each component is [batch, time, horizon].
    seasonal_naive = gather_lags(inputs.lagged, data, data.spec.seasonal_naive_lags)
    smoothing = build_smoothing(options, data, inputs)
    regressors = tf.concat([inputs.features, inputs.lagged], axis=2)
    kernel = create_fitted_variable("kernel", int(regressors.shape[2]) + 1, horizon)
    linear = tf.tensordot(regressors, kernel[:-1], axes=1) + kernel[-1]  # the last row is the bias
    forecasts = [tf.zeros_like(seasonal_naive), seasonal_naive, smoothing.forecast, linear]

    linear_fraction, base = None, linear if options.base == "linear" else smoothing.forecast
    if options.base == "gated":
        linear_fraction = create_fitted_variable("linear_fraction")
        base = linear_fraction * linear + (1 - linear_fraction) * smoothing.forecast
    lstm = build_lstm(options, data, inputs, base, forecasts)
    forecasts.append(lstm.forecast)
    raw_components = tf.stack(forecasts, axis=-1)
    if not options.no_robust:
        # The other components copy an outlier in their lags, so smoothing replaces them there.
        # Two outliers in a row are a new level, and then the naive forecast, 0, takes over.
        shift = tf.reduce_min(tf.abs(inputs.seasonal_errors[:, :, :2]), axis=2, keepdims=True)
        fallback = smoothing.forecast * OUTLIER_LIMIT / tf.maximum(shift, OUTLIER_LIMIT)
        weight = inputs.inlier_weight
        forecasts = [weight * component + (1 - weight) * fallback for component in forecasts]

    # A missing target is NaN. It is masked, so it adds nothing to the loss or to the gradient.
    targets = placeholders.floats("targets", None, None, horizon)
    errors = tf.abs(tf.where(tf.is_nan(targets), tf.zeros_like(targets), forecasts[LSTM] - targets))
    # The Huber loss is the squared error up to a limit, and grows linearly beyond it.
    bounded = tf.minimum(errors, get_outlier_limit(options) * data.typical_error)
    loss = tf.reduce_mean(bounded * (2 * errors - bounded) if data.forecasts_mean else errors)

    components = tf.stack(forecasts, axis=-1)
    ensemble_weights = create_fitted_variable("mix", len(COMPONENTS))
    ensemble = tf.reduce_sum(components * ensemble_weights, axis=-1)
    # Only part of the recent volatility lasts, so take its square root, except after an outlier.
    exponent = 0.0 if options.fixed_interval else 1 - inputs.inlier_weight / 2
    interval_scale = inputs.volatility**exponent
    margin = create_fitted_variable("margin", horizon)
    low, high = ensemble - margin * interval_scale, ensemble + margin * interval_scale
    placeholders.expose(change=ensemble, low=low, high=high)  # for predict and the exports
    return Model(
        inputs=inputs,
        targets=targets,
        smoothing=smoothing,
        lstm=lstm,
        loss=loss,
        ridge_kernel=kernel,
        linear_fraction=linear_fraction,
        components=components,
        raw_components=raw_components,
        ensemble_weights=ensemble_weights,
        interval_scale=interval_scale,
        margin=margin,
        outputs=[ensemble, low, high],
    )


def evaluate_tensors(
    sess: tf.Session, model: Model, tensors: List[tf.Tensor], series: ScaledSeries, split: Split
) -> List[np.ndarray]:
    """Return the value of each of `tensors` at each forecast origin of `split`, [origins, ...]."""
    return series.run_model(lambda x: sess.run(tensors, {model.inputs.x: x}), split)


# 5. Closed-form fits: the linear model, the ensemble weights and the interval.
RIDGE_PENALTIES = np.logspace(-1, 5, 13).tolist()  # from almost none to almost the naive forecast
HUBER_ITERATIONS = 4  # each one shrinks an outlier's influence about tenfold
HUBER_QUANTILE, HUBER_FACTOR = 0.9, 4  # the residual limit; 6.6 standard deviations, if normal
WEIGHT_POWER, MAX_WEIGHT_POWER = 3, 12  # at most, 6% more error halves a component's weight
STAGE_2_FACTOR = 3  # with many series, the LSTM gains most from stage 2, which nothing can score
INTERVAL_QUANTILE = 0.8
FIXED_INTERVAL_QUANTILE = 0.825  # a width that ignores the volatility covers less of new data


def fit_ridge(x: np.ndarray, y: np.ndarray, penalties: Sequence[float]) -> np.ndarray:
    """Solve ridge regression in closed form, as tutorial 07 does, for each of `penalties`.

    `x` is [examples, inputs]. `y` is [examples, horizon], with NaN where a target is missing.
    The result is [penalties, inputs + 1, horizon].
    """
    x = np.column_stack([x, np.ones(len(x))])
    gram, products = x.T @ x, x.T @ np.nan_to_num(y)
    kernels = np.zeros([len(penalties), *products.shape])
    for step, is_missing in enumerate(np.isnan(y).T):  # each step has its own missing targets
        eigenvalues, eigenvectors = np.linalg.eigh(gram - x[is_missing].T @ x[is_missing])
        projections = eigenvectors.T @ products[:, step]
        for kernel, penalty in zip(kernels, penalties):
            kernel[:, step] = eigenvectors @ (projections / (eigenvalues + penalty))
    return kernels


def bound_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return targets on which least squares gives about the fit of a Huber loss on `y`."""
    [kernel] = fit_ridge(x, y.clip(-MAX_CHANGE, MAX_CHANGE), RIDGE_PENALTIES[:1])
    x, is_missing = np.column_stack([x, np.ones(len(x))]), np.isnan(y)
    inverse = np.linalg.inv(x.T @ x + RIDGE_PENALTIES[0] * np.eye(x.shape[1]))
    for _ in range(HUBER_ITERATIONS):
        fitted = x @ kernel
        residuals = np.where(is_missing, 0, y - fitted)
        limits = HUBER_FACTOR * np.quantile(np.abs(residuals), HUBER_QUANTILE, axis=0)
        bounded = fitted + residuals.clip(-limits, limits)
        kernel = inverse @ (x.T @ bounded)
    return np.where(is_missing, np.nan, bounded)


def compare_errors(options: Options, data: ForecastDataset, errors: List[np.ndarray]) -> np.ndarray:
    """Return the mean size of each candidate's `errors`, [origins, horizon], as the loss does."""
    # An outlier that every candidate misses says nothing about which of them is best.
    least_errors = reduce(np.minimum, map(np.abs, errors))
    excess = least_errors / (get_outlier_limit(options) * data.typical_error)
    weights = np.fmax(excess, 1) ** -2
    # The bound keeps one erratic series from dominating the others.
    bound = np.inf if data.is_single_series else MAX_CHANGE
    sizes = (np.minimum(np.abs(weights * candidate), bound) for candidate in errors)
    return np.array([compute_rmse(s) if data.forecasts_mean else np.nanmean(s) for s in sizes])


class Fitter(NamedTuple):
    """Sets the variables of `create_fitted_variable`."""

    sess: tf.Session
    model: Model
    data: ForecastDataset
    options: Options

    def sample_inliers(self, series: ScaledSeries, split: Split) -> Tuple[np.ndarray, np.ndarray]:
        """Return the regressors and targets of the origins at which the linear model is used."""
        x, targets = sample_examples(series, split)
        inputs = self.model.inputs
        [weights] = self.sess.run(inputs.inlier_weight, {inputs.x: x[None]})
        is_inlier = weights[:, 0] >= weights.max() / 2
        return x[is_inlier, : int(self.model.ridge_kernel.shape[0]) - 1], targets[is_inlier]

    def fit_kernels(self, series: ScaledSeries, split: Split, penalties: List[float]) -> np.ndarray:
        x, targets = self.sample_inliers(series, split)
        if self.data.spec.intermittent_fraction and not self.options.no_robust:
            targets = targets.clip(-MAX_CHANGE, MAX_CHANGE)  # each demand is a large residual
        elif not self.options.no_robust:
            targets = bound_residuals(x, targets)
        return fit_ridge(x, targets, penalties).astype(np.float32)

    def select_ridge_penalty(self) -> float:
        """Load the kernel with the lowest validation error, and return its penalty."""
        series = self.data.backtest_series
        kernels = self.fit_kernels(series, self.data.train, RIDGE_PENALTIES)
        x, targets = self.sample_inliers(series, self.data.valid)
        errors = [x @ kernel[:-1] + kernel[-1] - targets for kernel in kernels]
        best_index = np.argmin(compare_errors(self.options, self.data, errors))
        self.model.ridge_kernel.load(kernels[best_index], self.sess)
        return RIDGE_PENALTIES[best_index]

    def fit_ensemble(self, split: Split, series: ScaledSeries) -> np.ndarray:
        """Set the ensemble weights and the interval from stage 1's errors on `split`.

        A component's weight falls with its error, and more steeply if more independent forecasts
        measure that error. The errors are in the units of `series`. Return the components.
        """
        sess, model, data, options = self
        backtest = data.backtest_series
        tensors = [model.components, model.inputs.inlier_weight]
        components, inlier_weights = evaluate_tensors(sess, model, tensors, backtest, split)
        if inlier_weights.mean() < 0.5:  # a new regime: the fallback would hide the best component
            [components] = evaluate_tensors(sess, model, [model.raw_components], backtest, split)
        components = backtest.rescale_changes(split, components, series)
        targets = series.get_target_changes(split)
        candidates = np.moveaxis(components, 2, 0)
        power = WEIGHT_POWER * float(np.sqrt(split.target_count / data.spec.horizon))
        if data.is_mostly_intermittent:
            # A few sales give no reliable scale, so compare in the target's units. Most of that
            # error is noise which no component can forecast, so a small difference matters.
            demand = series.get_targets(split)
            errors = np.array(
                [compute_rmse(series.to_forecasts(split, c) - demand) for c in candidates]
            )
        else:
            errors = compare_errors(options, data, list(candidates - targets))
            power = min(power, MAX_WEIGHT_POWER)
        weights = ((errors + EPSILON) / (errors.min() + EPSILON)) ** -power
        if series is data.final_series and not data.forecasts_mean:
            weights[LSTM] *= STAGE_2_FACTOR
        weights /= weights.sum()
        model.ensemble_weights.load(weights, sess)

        [scale] = evaluate_tensors(sess, model, [model.interval_scale], series, split)
        scaled_errors = (components @ weights - targets) / scale
        quantile = FIXED_INTERVAL_QUANTILE if options.fixed_interval else INTERVAL_QUANTILE
        model.margin.load(metrics.compute_interval_margins(scaled_errors, quantile), sess)
        return components

    def select_base(self) -> None:
        """Mix the gated base in proportion to the ensemble weights of its two components."""
        if self.model.linear_fraction is not None:
            weights = self.sess.run(self.model.ensemble_weights) + EPSILON
            fraction = weights[LINEAR] / (weights[LINEAR] + weights[SMOOTHING])
            self.model.linear_fraction.load(fraction, self.sess)


# 6. Training, and the test scores.
MAX_GRAD_NORM = 1.0  # the targets are about 1, so a larger gradient comes from an unusual window


def score_test_split(
    run: Run, sess: tf.Session, model: Model, data: ForecastDataset, options: Options
) -> Tuple[float, float]:
    """Return the ensemble's RMSE and coverage. Each component is scored too."""
    series, split = data.backtest_series, data.test
    for name, weight in zip(COMPONENTS, sess.run(model.ensemble_weights)):
        print(f"weight of {name}: {weight:.3f}")
    tensors = [model.components, *model.outputs]
    components, *changes = evaluate_tensors(sess, model, tensors, series, split)
    forecasts, low, high = (series.to_forecasts(split, change) for change in changes)
    forecasts_by_component = {
        COMPONENTS[index]: series.to_forecasts(split, components[..., index])
        for index in (SMOOTHING, LINEAR, LSTM)
    }
    errors_by_label = metrics.print_metrics(
        series, split, data.train.last_target, [forecasts, low, high], forecasts_by_component
    )

    targets = series.get_targets(split)
    errors = forecasts - targets
    plotting.plot_forecasts(run.folder / "forecast.png", data, forecasts, low, high)
    plotting.plot_rmse_by_step(
        run.folder / "horizon.png", {"the ensemble": errors, **errors_by_label}
    )
    if not options.data:
        show_data_leakage(data)
        show_look_ahead_bias(data)
        show_one_step_errors(errors, errors_by_label["the last value"])
    return compute_rmse(errors), metrics.compute_coverage(low, high, targets)


def train_model(
    run: Run, sess: tf.Session, model: Model, data: ForecastDataset, options: Options
) -> None:
    backtest, final = data.backtest_series, data.final_series  # the same data, scaled two ways
    row_length = 0 if data.is_single_series else options.row_length
    loaders = [
        WindowLoader(series, split, options.batch_size, options.num_steps, row_length)
        for series, split in ((backtest, data.train), (final, data.full))  # stages 1 and 2
    ]
    epoch_size = max(len(loaders[1]), options.min_epoch_updates)
    save_backtest_op = data.build_backtest_snapshot()  # birnn score needs stage 1's weights
    learning_rate = recipe.scheduled(options.learning_rate, options.epochs * epoch_size)
    train_op = recipe.minimise(model.loss, learning_rate, MAX_GRAD_NORM, options.weight_decay)
    sess.run(tf.global_variables_initializer())
    fitter = Fitter(sess, model, data, options)
    penalty = fitter.select_ridge_penalty()
    fitter.fit_ensemble(data.valid, backtest)  # so that every checkpoint can forecast
    fitter.select_base()

    # Smoothing has no weights to train, so it can run once per stage, and its outputs be fed.
    # Where the LSTM corrects it alone, its state is carried between windows instead.
    carries_smoothing = options.base == "smoothing" and not options.no_linear
    initial_state, final_state = model.lstm.initial_state, model.lstm.final_state
    if carries_smoothing:
        initial_state = (initial_state, model.smoothing.initial_state)
        final_state = (final_state, model.smoothing.final_state)
    smoothed_loader = None

    with run.loop(sess, data, 2 * options.epochs * epoch_size) as loop:  # saves, and resumes
        for epoch in loop.epochs(2 * options.epochs):
            loader = loaders[epoch // options.epochs]
            if not carries_smoothing and loader is not smoothed_loader:
                tensors, smoothed_loader = [model.smoothing.outputs], loader
                [smoothed] = evaluate_tensors(sess, model, tensors, loader.series, loader.split)
            # loop.carry needs only the state's structure. The first window supplies its values.
            carried = loop.carry(state=tf.nest.map_structure(lambda _: 0, initial_state))
            for window in loop.steps(loader.sample_epoch(epoch_size, seed=[options.seed, epoch])):
                x, targets = loader.load_window(window)
                feed = {model.inputs.x: x, model.targets: targets}
                if not carries_smoothing:
                    feed[model.smoothing.outputs] = smoothed[loader.get_origin_indices(window)]
                if not window.is_first:  # as in tutorial 02; a first window starts from zeros
                    feed[initial_state] = carried.state
                _, loss, carried.state = sess.run([train_op, model.loss, final_state], feed)
                loop.record(train_loss=loss)

            if epoch < options.epochs:
                components = fitter.fit_ensemble(data.valid, backtest)
                sess.run(save_backtest_op)
                forecasts = backtest.to_forecasts(data.valid, components[..., LSTM])
                rmse = compute_rmse(forecasts - backtest.get_targets(data.valid))
                loop.record(valid_RMSE=rmse)
                print(f"epoch {epoch + 1} valid RMSE of the LSTM: {rmse:.6g}")
            if epoch + 1 == options.epochs:
                rmse, coverage = score_test_split(run, sess, model, data, options)
                loop.record(test_RMSE=rmse, test_coverage=coverage)

                # The test scores are final, so stage 2 may train on the held-out splits too.
                fitter.fit_ensemble(data.held_out, final)
                [kernel] = fitter.fit_kernels(final, data.full, [penalty])
                model.ridge_kernel.load(kernel, sess)
                tf.train.get_global_step().load(0, sess)  # restarts the learning rate schedule


# 7. Three pitfalls of evaluation, which the run measures on the built-in dataset.
def show_data_leakage(data: ForecastDataset) -> None:
    """Score linear interpolation of the training observations, which cannot forecast anything.

    On a shuffled split it scores well, because each test observation lies between training ones.
    """
    target = data.backtest_series.target
    chronological = np.flatnonzero(~np.isnan(target))
    train_count = np.searchsorted(chronological, data.test.first_target[0])
    shuffled = np.random.RandomState(0).permutation(chronological)
    for name, steps in (("split by time", chronological), ("shuffled", shuffled)):
        train_steps, test_steps = np.sort(steps[:train_count]), steps[train_count:]
        errors = np.interp(test_steps, train_steps, target[train_steps]) - target[test_steps]
        print(f"RMSE of joining the dots, {name}: {compute_rmse(errors):.6g}")


def show_look_ahead_bias(data: ForecastDataset) -> None:
    """Subtract a mean, forecast 0, and add the mean back. A window's own mean leaks its targets."""
    targets = data.backtest_series.get_targets(data.test)
    targets = targets[~np.isnan(targets).all(axis=1)]
    train_mean = np.nanmean(data.backtest_series.target[data.train.origins])
    window_means = np.nanmean(targets, axis=1, keepdims=True)
    for name, mean in (("the training mean", train_mean), ("each window's own mean", window_means)):
        print(f"RMSE of forecasting 0, centred on {name}: {compute_rmse(mean - targets):.6g}")


def show_one_step_errors(errors: np.ndarray, naive_errors: np.ndarray) -> None:
    """One step ahead, the curve in forecast.png looks perfect. So does the naive forecast."""
    print(f"RMSE one step ahead: {compute_rmse(errors[:, 0]):.6g}")
    print(f"RMSE one step ahead, copying the last value: {compute_rmse(naive_errors[:, 0]):.6g}")


def main(argv: Optional[List[str]] = None) -> None:
    options = Options.parse(argv)
    with Run(options) as run:
        data = forecast.load(options, is_robust=not options.no_robust)
        print(f"horizon: {data.spec.horizon}")
        print(f"season: {data.spec.season_length}")
        print(f"test part: {data.format_time_range(data.test)}")

        tf.reset_default_graph()
        tf.set_random_seed(options.seed)
        model = build_model(options, data)
        with tf.Session(config=session_config(options.threads, split_ops=False)) as sess:
            train_model(run, sess, model, data, options)
            series = data.final_series
            [changes] = evaluate_tensors(
                sess, model, model.outputs[:1], series, series.future_split
            )
        data.record_predictions(changes)  # the run checks predict against these
        data.print_forecasts(changes)
        metrics.store_results(run)
        plots.learning_curve(run)


if __name__ == "__main__":
    main()
