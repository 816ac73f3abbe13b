"""`write_table` preserves each value, or raises an error that names its column."""

import datetime as dt
import gzip
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bandit_gym import read_table
from bandit_gym.data.io.writing import write_table


def convert_parquet(directory, source, file_name):
    """Write the Arrow table `source` as Parquet, convert it, and return the path `file_name`."""
    pq.write_table(source, directory / "source.parquet")
    table = read_table(directory / "source.parquet")
    with (directory / "temporary").open("wb") as file:
        write_table(file, file_name, table, pd.DataFrame({"arm": ["a"] * len(table)}), "utf-8")
    return (directory / "temporary").rename(directory / file_name)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Decimal("12345678901234567891"), "12345678901234567891"),
        (Decimal("0.12345678901234567891"), "0.12345678901234567891"),
        (Decimal("19.90"), 19.9),
        (10**15 + 1, "1000000000000001"),
        (float("inf"), "inf"),
        (True, True),
        (b"=1+1", "=1+1"),
        ("a_x0041_b_x005F_x0042_", "a_x0041_b_x005F_x0042_"),
        ("a\r\nb", "a\r\nb"),
        ([1, 2], "[1, 2]"),
        ({"tags": ["é"]}, '{"tags": ["é"]}'),
        (dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), "2024-01-02 03:00:00+00:00"),
        (dt.datetime(2024, 1, 2, 3, 4, 5, 6), "2024-01-02 03:04:05.000006"),
        (dt.datetime(2024, 1, 2, 3), dt.datetime(2024, 1, 2, 3)),
        (dt.date(1899, 12, 30), "1899-12-30"),
        (dt.timedelta(hours=30), dt.timedelta(hours=30)),
    ],
    ids=repr,
)
def test_workbook_preserves_value(value, expected, tmp_path):
    path = convert_parquet(tmp_path, pa.table({"value": [value, None]}), "out.xlsx")
    frame = pd.read_excel(path, engine="calamine", dtype=object, na_filter=False)
    assert frame.to_dict("list") == {"value": [expected, ""], "arm": ["a", "a"]}
    assert openpyxl.load_workbook(path).active["A2"].data_type != "f"


@pytest.mark.parametrize("value", [b"\xff", "\x01", "\uffff", "x" * 40_000], ids=len)
def test_unsupported_value_raises_error_with_column_name(value, tmp_path):
    with pytest.raises(ValueError, match="column 'payload'"):
        convert_parquet(tmp_path, pa.table({"payload": [value]}), "out.xlsx")


@pytest.mark.parametrize(
    ("index", "expected"),
    [(["c7", "c9"], "index,x,arm\nc7,1,a\nc9,2,a\n"), (None, "x,arm\n1,a\n2,a\n")],
)
def test_unnamed_parquet_index_is_written_unless_it_is_default(index, expected, tmp_path):
    source = pa.Table.from_pandas(pd.DataFrame({"x": [1, 2]}, index))
    assert convert_parquet(tmp_path, source, "out.csv").read_text() == expected


def test_gzip_header_has_destination_name(tmp_path):
    content = convert_parquet(tmp_path, pa.table({"x": [b"=1"]}), "Monday.csv.gz").read_bytes()
    assert content[10:].startswith(b"Monday.csv\0")
    assert gzip.decompress(content) == b"x,arm\n'=1,a\n"
