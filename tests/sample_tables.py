"""A synthetic table of house prices, and ways to format and load tables."""

import csv
import io

from common.options import TableOptions
from common.tasks import regress

import numpy as np

CITY_PREMIUMS = {"北京": 40.0, "上海": 25.0, "广州": 0.0}


def create_house_rows(row_count=60):
    """Return a header and rows in which Price = 2.5 * area - 3 * Age + the city's premium."""
    rng = np.random.RandomState(0)
    rows = [["面积", "Age", "城市", "Price"]]
    for area, age, city in zip(
        rng.uniform(30, 2000, row_count).round(1),
        rng.randint(50, size=row_count),
        rng.choice(list(CITY_PREMIUMS), row_count),
    ):
        price = round(2.5 * area - 3 * age + CITY_PREMIUMS[city], 2)
        rows.append([float(area), int(age), city, price])
    return rows


def format_csv(rows, delimiter=",", format_float=str, **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(
        [format_float(cell) if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def format_german(value):
    """Format 1234.5 as 1.234,50."""
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def write_file(path, content):
    """Write bytes, or text as UTF-8 with its line endings unchanged. Return `path`."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def load_table(path, task=regress, target="price", **options):
    return task.load(TableOptions(data=str(path), target=target, **options))
