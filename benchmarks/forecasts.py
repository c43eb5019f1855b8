"""Compare the forecasts of tutorial 12 and statsforecast's AutoETS. Prints Markdown tables.

    .venv/bin/python benchmarks/forecasts.py [--validation] [--m4 DIR] [--only REGEX] [12's OPTIONS]

Tune hyperparameters with --validation, which never reads the test splits. --m4 adds the M4
competition, from the directory Dataset in a clone of github.com/Mcompetitions/M4-methods.
"""

from __future__ import annotations

import argparse
import io
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from common.system import ROOT

import numpy as np
import pandas as pd
from processes import BENCHMARKS_DIRECTORY, install_peer_environment, print_header, print_row

MAX_ORIGINS = 40  # forecast origins for a single series
# The MASE of the naive forecast and of M4's winner on all series of a frequency, from that
# repository's "Evaluation and Ranks.xlsx".
M4_PUBLISHED = {
    "M4 hourly": (11.608, 0.893),
    "M4 daily": (3.278, 3.446),
    "M4 weekly": (2.777, 2.356),
    "M4 monthly": (1.205, 0.884),
    "M4 quarterly": (1.477, 1.118),
    "M4 yearly": (3.974, 2.980),
}


class Dataset(NamedTuple):
    train_path: Path
    season: int
    horizon: int

    def read_train(self) -> pd.DataFrame:
        return pd.read_csv(self.train_path)

    def read_test(self) -> pd.DataFrame:
        return pd.read_csv(self.train_path.with_suffix(".test.csv"))


class TimedForecasts(NamedTuple):
    table: pd.DataFrame
    seconds: float


def run_commands(*commands: list[object]) -> TimedForecasts:
    """Run `commands` in order. Return the forecasts that the last prints, and the total time."""
    start_time = time.perf_counter()
    for command in commands:
        result = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, check=False
        )
        if result.returncode:
            sys.exit(f"{command} failed:\n{result.stderr}")
    seconds = time.perf_counter() - start_time
    columns = ["unique_id", "ds", "forecast", "low", "high"]
    return TimedForecasts(pd.read_csv(io.StringIO(result.stdout), sep="\t", names=columns), seconds)


def run_tutorial(dataset: Dataset, options: list[str], *history_paths: Path) -> TimedForecasts:
    """Train tutorial 12, and forecast after each of `history_paths` or after the training split."""
    path = dataset.train_path
    with TemporaryDirectory() as run_directory:
        arguments = ["--data", path, "--target", "y", "--horizon", dataset.horizon, *options]
        return run_commands(
            [ROOT / "birnn", "run", "12", *arguments, "--out", run_directory],
            [ROOT / "birnn", "predict", run_directory, *(history_paths or [path])],
        )


def run_autoets(dataset: Dataset, python: Path, *history_paths: Path) -> TimedForecasts:
    arguments = [dataset.train_path, dataset.season, dataset.horizon, *history_paths]
    return run_commands([python, BENCHMARKS_DIRECTORY / "autoets.py", *arguments])


def join_targets(dataset: Dataset, forecasts: pd.DataFrame) -> pd.DataFrame:
    """Join `forecasts` to the test split, by series and lead time."""
    test = dataset.read_test()
    for table in (forecasts, test):
        table["lead"] = table.groupby("unique_id").cumcount()
    return test.merge(forecasts, on=["unique_id", "lead"], validate="1:1")


def compute_mase(dataset: Dataset, forecasts: pd.DataFrame) -> float:
    """Return the mean absolute scaled error of `forecasts`, averaged over the series."""
    train, joined = dataset.read_train(), join_targets(dataset, forecasts)
    seasonal_errors = (train.y - train.groupby("unique_id").y.shift(dataset.season)).abs()
    errors = (joined.forecast - joined.y).abs().groupby(joined.unique_id).mean()
    return float((errors / seasonal_errors.groupby(train.unique_id).mean()).mean())


def compute_coverage(dataset: Dataset, forecasts: pd.DataFrame) -> float:
    joined = join_targets(dataset, forecasts)
    return float(joined.y.between(joined.low, joined.high).mean())


def compare_with_m4_winner(name: str, dataset: Dataset, options: list[str]) -> None:
    """Print one row. A sample may be easier than the whole, so divide by the naive MASE."""
    forecasts = run_tutorial(dataset, options).table
    last_values = dataset.read_train().groupby("unique_id").y.last()
    naive = forecasts.assign(forecast=forecasts.unique_id.map(last_values))
    mase, (published_naive, winner) = compute_mase(dataset, forecasts), M4_PUBLISHED[name]
    ratios = mase / compute_mase(dataset, naive), winner / published_naive
    scores = [f"{score:.3f}" for score in (mase, winner, *ratios)]
    print_row(name, len(last_values), *scores, f"{compute_coverage(dataset, forecasts):.1%}")


def compare_multi_series(name: str, dataset: Dataset, python: Path, options: list[str]) -> None:
    """Print one row: both MASEs, the tutorial's interval coverage, and both durations."""
    results = run_tutorial(dataset, options), run_autoets(dataset, python)
    coverage = compute_coverage(dataset, results[0].table)
    scores = [f"{compute_mase(dataset, result.table):.3f}" for result in results]
    print_row(name, *scores, f"{coverage:.1%}", *(f"{result.seconds:.0f}" for result in results))


def write_histories(dataset: Dataset) -> tuple[list[Path], np.ndarray, list[np.ndarray]]:
    """Write the series up to each of several forecast origins in the test split.

    Returns:
        The files; the targets, [origins * horizon]; and the naive and seasonal naive forecasts,
        each of that shape.
    """
    season, horizon = dataset.season, dataset.horizon
    train = dataset.read_train()
    series = pd.concat([train, dataset.read_test()], ignore_index=True)
    ends = np.unique(np.linspace(len(train), len(series) - horizon, MAX_ORIGINS).astype(int))
    ends = ends[series.y.notna().to_numpy()[ends - 1]]
    paths = [dataset.train_path.with_suffix(f".{end}.csv") for end in ends]
    for path, end in zip(paths, ends):
        series[:end].to_csv(path, index=False)
    leads, filled = np.arange(horizon), series.y.ffill().to_numpy()
    targets = series.y.to_numpy()[ends[:, None] + leads].ravel()
    naive = np.repeat(filled[ends - 1], horizon)
    seasonal_naive = filled[ends[:, None] - season + leads % season].ravel()
    return paths, targets, [naive, seasonal_naive]


def compare_single_series(name: str, dataset: Dataset, python: Path, options: list[str]) -> float:
    """Print one row of RMSE ratios, and return the ratio of the tutorial's to AutoETS's."""
    paths, targets, baselines = write_histories(dataset)

    def compute_rmse(forecasts: pd.Series | np.ndarray) -> float:
        return float(np.sqrt(np.nanmean((np.asarray(forecasts) - targets) ** 2)))

    rmse = compute_rmse(run_tutorial(dataset, options, *paths).table.forecast)
    autoets_rmse = compute_rmse(run_autoets(dataset, python, *paths).table.forecast)
    baseline_rmse = min(map(compute_rmse, baselines))
    print_row(name, f"{rmse:.4g}", f"{rmse / autoets_rmse:.2f}", f"{rmse / baseline_rmse:.2f}")
    return rmse / autoets_rmse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--m4", metavar="DIR")
    parser.add_argument("--only", metavar="REGEX", default="", help="select datasets by name")
    arguments, options = parser.parse_known_args()
    series_options = ["--validation"] if arguments.validation else []
    series_options += ["--m4", arguments.m4] if arguments.m4 else []
    python = install_peer_environment("autoets")
    with TemporaryDirectory() as directory:
        script = BENCHMARKS_DIRECTORY / "series.py"
        subprocess.run([python, script, directory, *series_options], check=True)
        multi_series: dict[str, Dataset] = {}
        single_series: dict[str, Dataset] = {}
        for name, entry in json.loads(Path(directory, "datasets.json").read_text()).items():
            if not re.search(arguments.only, name):
                continue
            group = multi_series if entry["is_multi_series"] else single_series
            group[name] = Dataset(Path(directory, f"{name}.csv"), entry["season"], entry["horizon"])

        m4 = {name: multi_series.pop(name) for name in M4_PUBLISHED if name in multi_series}
        if multi_series:
            print_header("dataset", "MASE", "AutoETS's", "coverage", "seconds", "AutoETS's")
        for name, dataset in multi_series.items():
            compare_multi_series(name, dataset, python, options)
        if m4:
            columns = ["MASE", "the winner's", "over the naive MASE", "the winner's"]
            print_header("dataset", "series", *columns, "coverage")
        for name, dataset in m4.items():
            compare_with_m4_winner(name, dataset, options)
        if not single_series:
            return
        print_header("series", "RMSE", "over AutoETS's", "over the better simple forecast's")
        ratios = [
            compare_single_series(name, dataset, python, options)
            for name, dataset in single_series.items()
        ]
        print_row("geometric mean", "", f"{np.exp(np.log(ratios).mean()):.3f}", "")


if __name__ == "__main__":
    main()
