"""Loading a regression dataset: the table of --data, or Auto MPG."""

from __future__ import annotations

from dataclasses import replace

from ...data import columns
from ...data.splits import Labelled, hash_rows, warn_on_overlap
from ...datasets.download import fetch_dataset
from ...datasets.registry import AUTO_MPG
from ...options import TableOptions
from ...parsers.column_lookup import resolve_target
from ...parsers.directories import find_split_tables
from ...parsers.files import validate_path_exists
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table, read_table
from ..table_spec import filter_labelled_tables, read_labelled_rows
from .dataset import Rows
from .spec import RegressorSpec

_AUTO_MPG_COLUMNS = (
    "Cylinders Displacement Horsepower Weight_in_lbs Acceleration Year Origin Name Miles_per_Gallon"
)
_AUTO_MPG_ORIGINS = {"1": "USA", "2": "Europe", "3": "Japan"}


def load(options: TableOptions) -> Rows:
    """Read, encode and split the tables in `options.data`, or Auto MPG if there are none."""
    read_options = ReadOptions.from_mapping(options.to_dict())
    if options.data:
        paths = find_split_tables(validate_path_exists(options.data), ("train", "test"))
        path = paths.pop("train")
        table = columns.read_labelled_table(path, options.target, options.categorical, read_options)
        target = resolve_target(path, table.names, options.target)
        test_path = filter_labelled_tables(paths, table, target, read_options).get("test")
        ignore = list(options.ignore)
    else:
        table, test_path = _read_auto_mpg(), None
        target = options.target or table.names[-1]
        ignore = [*options.ignore, "Name"]
    train, test, table_spec = columns.encode_and_split(
        table, target, read_options, ignore, options.categorical, holds_out_test=not test_path
    )
    if test_path:
        x, y = read_labelled_rows(table_spec, test_path, read_options)
        test = Labelled(table_spec.apply_scaler(x), y)
        warn_on_overlap(hash_rows(train.x), hash_rows(test.x), "rows")
    return Rows(train, test, RegressorSpec("table", table_spec, float(train.y.mean())))


def _read_auto_mpg() -> Table:
    """Read Auto MPG, adding a header, four-digit years and the names of the origin codes."""
    table = read_table(fetch_dataset(AUTO_MPG) / "autompg.csv", [], has_header=False)
    names = _AUTO_MPG_COLUMNS.split()
    year_index, origin_index = names.index("Year"), names.index("Origin")
    rows = table.rows.astype({year_index: str, origin_index: str})
    rows[year_index] = "19" + rows[year_index]
    rows[origin_index] = rows[origin_index].map(_AUTO_MPG_ORIGINS)
    return replace(table, names=names, has_header=True, rows=rows)
