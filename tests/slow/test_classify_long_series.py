"""Training tutorial 10 on a few long series."""

from helpers import load_variables, read_run_json

import numpy as np
import pytest


@pytest.mark.usefixtures("no_plots")
def test_10_merges_steps_of_long_series(train_tutorial, tmp_path):
    y = np.arange(60) % 2
    noise = 0.3 * np.random.RandomState(0).randn(60, 1009)
    x = np.sin(np.arange(1009) * (0.05 + 0.05 * y[:, None])) + noise
    np.savez(tmp_path / "long.npz", x=x, y=y)
    run = train_tutorial("10", tmp_path / "long.npz", "--n-hidden", 16, "--max-passes", 40)
    assert read_run_json(run.directory)["step"] == 40
    kernel = load_variables(run.directory)["bidirectional_rnn/fw/basic_lstm_cell/kernel"]
    assert kernel.shape[0] >= 32 + 16  # at least 32 rows per step, plus the hidden state
    predictions = [int(row[1]) for row in run.predict(tmp_path / "long.npz")]
    assert np.mean(predictions == y) > 0.9
