"""An LSTM that forecasts the next 24 hours of Beijing's PM2.5, beside the naive forecasts.

    python tutorials/minimal/forecast.py

Tutorial 12 adds calendars, other columns, many series, an ensemble and prediction intervals.
"""

import sys
from pathlib import Path
from typing import Tuple

sys.path.append(str(Path(__file__).resolve().parents[2]))

from common.loaders import load_pm25
from common.tf1 import tf

import numpy as np

data_path = None  # None is Beijing's PM2.5; or give the path of a table of one series
target_column = None  # and the name of its column to forecast
context_length = 48  # past steps that the model reads
horizon = 24  # future steps that it forecasts
season = 24  # the period of the daily cycle; at most context_length
lstm_size = 64
batch_size = 128
update_count = 1000
learning_rate = 0.002

series = load_pm25(data_path, target_column)  # [steps], with NaN where a value is missing

# Split by time, before cutting windows. Adjacent windows overlap, so a shuffled split would put
# almost every validation target into the training set: data leakage. The last 20% stays unused,
# for one test after you have chosen the constants above.
train_series = series[: int(0.7 * len(series))]
valid_series = series[int(0.7 * len(series)) : int(0.8 * len(series))]

# Standardize with the training split's statistics alone. Later ones would be look-ahead bias.
mean, std = np.nanmean(train_series), np.nanstd(train_series)


def cut_into_windows(values: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
    """Return the past, [windows, context_length], and the future, [windows, horizon]."""
    length = context_length + horizon
    windows = np.array([values[i : i + length] for i in range(len(values) - length + 1)])
    windows = windows[~np.isnan(windows).any(axis=1)]  # drop those with a missing value
    return windows[:, :context_length], windows[:, context_length:]


train_past, train_future = cut_into_windows(train_series)
valid_past, valid_future = cut_into_windows(valid_series)

tf.set_random_seed(0)
past = tf.placeholder(tf.float32, [None, context_length])
future = tf.placeholder(tf.float32, [None, horizon])
inputs = (past[:, :, None] - mean) / std  # [batch, time, 1 feature]
lstm = tf.contrib.rnn.BasicLSTMCell(lstm_size)
outputs, _ = tf.nn.dynamic_rnn(lstm, inputs, dtype=tf.float32)  # [batch, time, lstm_size]
# The last hidden state gives all future steps at once, as changes from the last observation.
forecast = past[:, -1:] + std * tf.layers.dense(outputs[:, -1], horizon)  # [batch, horizon]
loss = tf.reduce_mean(tf.square((forecast - future) / std))
train_op = tf.train.AdamOptimizer(learning_rate).minimize(loss)

session = tf.Session()
session.run(tf.global_variables_initializer())
random = np.random.RandomState(0)
for step in range(1, update_count + 1):
    rows = random.randint(len(train_past), size=batch_size)  # shuffling within a split is safe
    feed = {past: train_past[rows], future: train_future[rows]}
    _, batch_loss = session.run([train_op, loss], feed)
    if step % 250 == 0:
        print(f"train loss at update {step}: {batch_loss:.3f}")

# A forecast's error means nothing alone. The naive forecast repeats the last observation, and the
# seasonal naive forecast repeats the last season.
forecasts = {
    "the LSTM": session.run(forecast, {past: valid_past}),
    "the naive forecast": valid_past[:, [-1] * horizon],
    "the seasonal naive forecast": valid_past[:, np.arange(horizon) % season - season],
}
for name, predictions in forecasts.items():
    print(f"valid RMSE of {name}: {np.sqrt(np.mean((predictions - valid_future) ** 2)):.1f}")

print(f"last observation: {valid_past[-1, -1]:.0f}")
for step in sorted({0, horizon // 2, horizon - 1}):
    predicted, observed = forecasts["the LSTM"][-1, step], valid_future[-1, step]
    print(f"step +{step + 1}: forecast {predicted:.0f}, observed {observed:.0f}")
