"""Forecast a dataset from series.py with statsforecast's AutoETS, in the format of birnn predict.

    autoets.py TRAIN.csv SEASON HORIZON [HISTORY.csv ...]

Each HISTORY.csv is a longer prefix of one series, forecast with the parameters fit on TRAIN.csv.
"""

import sys

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS


def read_observations(path: str) -> np.ndarray:
    """Return column y of `path`, interpolated because AutoETS accepts no missing values."""
    return pd.read_csv(path).y.interpolate().to_numpy()


def main() -> None:
    train_path, season, horizon, *history_paths = sys.argv[1:]
    model = AutoETS(season_length=int(season))
    if history_paths:
        model.fit(read_observations(train_path))
        for path in history_paths:
            for forecast in model.forward(read_observations(path), int(horizon))["mean"]:
                print(path, "", forecast, sep="\t")
        return
    table = pd.read_csv(train_path)
    table["ds"] = table.groupby("unique_id").cumcount()
    forecasts = StatsForecast([model], freq=1, n_jobs=-1).forecast(df=table, h=int(horizon))
    forecasts.to_csv(sys.stdout, sep="\t", header=False, index=False)


if __name__ == "__main__":
    main()
