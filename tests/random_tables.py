"""Tables with known data and a random delimiter, number format, title and footer."""

import csv
import io
import random
import re

from common.data import columns
from common.errors import UserError
from common.parsers.read_options import ReadOptions
from helpers import assert_error, parse_skip_summary
from sample_tables import format_german, write_file

ROW_COUNT = 30
NUMBER_FORMATS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    format_german,
    lambda value: f"{value:,.0f}".replace(",", "."),  # ambiguous: 1.031 beside 863
]


def generate_table(rng):
    """Return a randomly formatted table, its sales, and its number of header and data lines."""
    format_number = rng.choice(NUMBER_FORMATS)
    sales, costs = ([rng.randrange(500, 1500) for _ in range(ROW_COUNT)] for _ in range(2))
    shops = rng.choice([["North", "South", "Total Oil"], ["a, b", "c; d", 'e "f"'], ["x\ny", "z"]])
    data = {
        "day": [f"2024-03-{day + 1:02}" for day in range(ROW_COUNT)],
        "shop": [shops[row % len(shops)] for row in range(ROW_COUNT)],
        "cost": list(map(format_number, costs)),
        "sales": list(map(format_number, sales)),
    }
    names = ["day", *rng.sample(["shop", "cost", "sales"], 3)]
    rows = [names, *([data[name][row] for name in names] for row in range(ROW_COUNT))]
    used_line_count = sum(1 + "".join(row).count("\n") for row in rows)

    def create_row(**cells):
        return [cells.get(name, "") for name in names]

    sums = dict(cost=format_number(sum(costs)), sales=format_number(sum(sales)))
    label = rng.choice(["Total", "TOTAL:", "Grand total", "合计"])
    total_row = rng.choice(
        [create_row(day=label, **sums), create_row(shop=label, **sums), create_row(**sums)]
    )
    for probability, index, extra_row in [
        (0.2, 20, names),
        (0.2, 12, create_row(shop="Subtotal", sales=format_number(sum(sales[:11])))),
        (0.2, 5, rng.choice([[], create_row()])),
        (0.2, 1, create_row(cost="EUR", sales="EUR")),
        (0.3, None, total_row),
        (0.2, None, []),
        (0.3, None, [rng.choice(["Source: the tills", "* provisional figures", "注:初步数据"])]),
        (0.2, 0, []),
        (0.3, 0, [rng.choice(["Daily sales, by shop", "sales", "Report 2024; final"])]),
    ]:
        is_second_summary = extra_row is total_row and any("Subtotal" in row for row in rows)
        if rng.random() < probability and not is_second_summary:
            rows.insert(len(rows) if index is None else index, extra_row)
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows(rows)
    return text.getvalue(), sales, used_line_count


def check_random_layouts(table_count, tmp_path, capsys):
    """Assert the targets and line counts of random tables. Return how many needed --decimal."""
    ambiguous_count = 0
    for seed in range(table_count):
        text, sales, used_line_count = generate_table(random.Random(seed))
        encoding = ["utf-8", "utf-8-sig", "utf-16"][seed % 3]
        path = write_file(tmp_path / "table.csv", text.encode(encoding))
        table = columns.read_labelled_table(path, "sales", [], ReadOptions())
        try:
            train, test, _ = columns.encode_and_split(table, "sales", ReadOptions(), [], [])
        except UserError as error:
            assert_error(error, "ambiguous_decimal_separator", option="--decimal")
            assert re.search(r"'1\.\d{3}'", str(error)), seed
            read_options = ReadOptions(decimal="comma")
            train, test, _ = columns.encode_and_split(table, "sales", read_options, [], [])
            ambiguous_count += 1
        assert [*train.y[::-1], *test.y[::-1]] == sales, seed
        line_count = len(text.splitlines())
        counts = parse_skip_summary(capsys.readouterr().err) or (line_count, 0)
        assert counts == (used_line_count, line_count - used_line_count), seed
    return ambiguous_count
