"""A larger sample of the random table layouts than the default suite reads."""

from random_tables import check_random_layouts


def test_read_table_counts_every_line_of_150_layouts(tmp_path, capsys):
    assert 20 < check_random_layouts(150, tmp_path, capsys) < 55
