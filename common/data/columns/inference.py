"""Inferring whether a column is numeric, categorical or a date."""

from __future__ import annotations

import re

from ...parsers import cells, datetimes
from ...parsers.datetimes import TimeFormat, numeric, recognition
from ...parsers.datetimes.parsing import TIME_OF_DAY
from ...parsers.names import get_natural_sort_key
from ...parsers.read_options import ReadOptions
from ...parsers.tables import Table
from .column import MAX_CATEGORIES, MAX_NORMALIZED_TEXTS, Column, normalize_category

_LOW_CARDINALITY = 10
_SAMPLE_SIZE = 1_000
_LEADING_ZERO = re.compile(r"(?m)^0\d+$")
# Times in these formats are equally useful as plain numbers.
_NUMERIC_TIME_FORMATS = ("%Y", numeric.EXCEL_DAYS, numeric.DECIMAL_YEARS)


def infer_column(
    table: Table, column_index: int, read_options: ReadOptions, is_categorical: bool
) -> Column:
    """Infer the type of column `column_index`. `is_categorical` says that --categorical names it.

    Categories are collected from every row, and each keeps the spelling of its first occurrence.
    """
    name = table.names[column_index]
    if not is_categorical and is_date_column(table, column_index, read_options):
        override = TimeFormat(read_options.time_format, read_options.dates)
        detected = datetimes.parse_datetime_column(table, column_index, override).format
        return Column(name, None, detected.order or "ymd", detected.pattern, detected.last_year)
    if table.get_float_values(column_index) is not None:
        return Column(name)
    texts = table.factorize(column_index)[0]
    if not is_categorical and _is_numeric_column(texts):
        return Column(name)
    if len(texts) > MAX_NORMALIZED_TEXTS:
        return Column(name, texts)
    categories = {normalize_category(text): " ".join(text.split()) for text in reversed(texts)}
    return Column(name, [categories[key] for key in sorted(categories, key=get_natural_sort_key)])


def is_date_column(table: Table, column_index: int, read_options: ReadOptions) -> bool:
    """Return whether the cells are dates, or resemble them so that parsing should report one."""
    sample = datetimes.sample_distinct_texts(table, column_index)
    if read_options.time_format and datetimes.matches_pattern(sample, read_options.time_format):
        return True
    formats = recognition.detect_formats(sample, table.names[column_index])
    if formats == [TIME_OF_DAY]:  # a few distinct times, such as full hours, are categories
        return len(table.factorize(column_index)[0]) > get_category_limit(len(table.rows))
    if formats:
        return formats[0] not in _NUMERIC_TIME_FORMATS
    return recognition.has_date_shape(sample)


def _is_numeric_column(texts: list[str]) -> bool:
    """Return whether the distinct `texts` are quantities rather than codes.

    A few non-numbers among many numbers are typos, to be reported as invalid. More of them, or a
    number with a leading zero, indicate codes.
    """
    sample = [text for text in texts[:: len(texts) // _SAMPLE_SIZE + 1] if normalize_category(text)]
    non_number_count = sum(not cells.is_number(text) for text in sample)
    max_typo_count = max(3, len(sample) / 20) if len(sample) > _LOW_CARDINALITY else 0
    if not sample or non_number_count > max_typo_count:
        return False
    return not _LEADING_ZERO.search("\n".join(texts))


def get_category_limit(row_count: int) -> float:
    """Return the most categories that a model can learn from in a table of `row_count` rows."""
    return min(MAX_CATEGORIES, max(_LOW_CARDINALITY, row_count / 2))
