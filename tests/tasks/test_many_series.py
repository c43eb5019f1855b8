"""Tutorial 12 on synthetic sales: many series, a spike and missing rows."""

import re

from helpers import parse_metrics
from sample_series import (
    DAYS,
    ONE_EPOCH,
    WEEKLY_SALES,
    make_sales,
    no_forecast_plots,
    parse_forecasts,
    write_csv,
)

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures(no_forecast_plots.__name__)


def test_forecasts_are_separate_per_series(train_tutorial, tmp_path):
    sales_by_shop = {
        "north": make_sales(),
        "=big": make_sales(DAYS[40:], scale=1000, seed=1),
        "closed": make_sales(DAYS[:150], scale=0.1, seed=2),
        "new": make_sales(DAYS[-9:], scale=3, seed=3),
        "one day": make_sales(DAYS[-1:], scale=5),
    }
    table = pd.concat(
        sales.assign(shop=name, city=name + "ville") for name, sales in sales_by_shop.items()
    )
    path = write_csv(table.sample(frac=1, random_state=0), tmp_path / "sales.csv")
    run = train_tutorial("12", path, *ONE_EPOCH)
    assert re.search(r"\b5 series\b.* shop\.", run.stderr)
    assert float(parse_metrics(run.stdout)["test MASE"]) < 1
    forecasts = parse_forecasts(run.predict(path))
    assert len(forecasts) == 5 * 7
    for name, scale in (("north", 1), ("'=big", 1000), ("new", 3), ("closed", 0.1)):
        weekdays = pd.to_datetime(forecasts[name].index).weekday
        np.testing.assert_allclose(forecasts[name] / scale, WEEKLY_SALES[weekdays], atol=8)
    assert forecasts["closed"].index[0] == "2023-06-01"

    # One series that training did not include, and one without the other training series.
    table = pd.concat([make_sales(scale=7).assign(shop="south"), make_sales().assign(shop="north")])
    path = write_csv(table.assign(city="x"), tmp_path / "new.csv")
    new_forecasts = parse_forecasts(run.predict(path))
    np.testing.assert_allclose(new_forecasts["south"] / 7, WEEKLY_SALES, atol=8)
    np.testing.assert_allclose(new_forecasts["north"], forecasts["north"], atol=2)


def test_forecast_tolerates_old_spike_and_missing_rows(train_tutorial, tmp_path):
    table = make_sales()
    table.loc[240, "y"] = 350_000  # in the test split, which also sets the final ensemble weights
    is_kept = np.random.RandomState(0).rand(280) > 0.1
    is_kept[[240, -3, -2, -1]] = True
    path = write_csv(table[is_kept], tmp_path / "sales.csv")
    run = train_tutorial("12", path, *ONE_EPOCH)
    assert float(parse_metrics(run.stdout)["test RMSE"]) > 350_000 / np.sqrt(60)  # it is scored
    np.testing.assert_allclose(parse_forecasts(run.predict(path)), WEEKLY_SALES, atol=5)

    # The model has not trained on these. A spike that is still among the lags is the hardest.
    paths = []
    for index in (3, 82, 270):
        table = make_sales()
        table.loc[index, "y"] = 350_000
        paths.append(write_csv(table, tmp_path / f"spike-{index}.csv"))
    forecasts = parse_forecasts(run.predict(*paths)).to_numpy().reshape(3, 7)
    np.testing.assert_allclose(forecasts, [WEEKLY_SALES] * 3, atol=8)
