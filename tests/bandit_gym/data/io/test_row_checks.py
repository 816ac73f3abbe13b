import pandas as pd
import pytest

from bandit_gym import read_log, read_table
from tests.bandit_gym.data.helpers import (
    HEADERLESS,
    create_env,
    read_rewards,
)


def format_export(header, row_count, sep=","):
    suffix = f"{sep}7" * (len(header) - 2)
    return (
        sep.join(header)
        + "\n"
        + "".join(f"{'ab'[n % 2]}{sep}{n}{suffix}\n" for n in range(row_count))
    )


@pytest.mark.parametrize("sep", ",;\t ")
@pytest.mark.parametrize("rows", [3, 100])
@pytest.mark.parametrize(
    ("first", "second"), [("arx", "arxy"), ("arxy", "arx"), ("arx", "arx"), ("ar", "arxyzw")]
)
def test_concatenated_exports_raise_at_the_second_header(write_file, first, second, rows, sep):
    path = write_file(format_export(first, rows, sep) + format_export(second, 400, sep))
    with pytest.raises(ValueError, match=f"line {rows + 2} "):
        read_log(path, "a", "r", [], drop_incomplete=True)
    with pytest.raises(ValueError, match=f"line {rows + 2} "):
        read_table(path)


def test_second_header_raises_if_reordered_or_in_a_workbook(write_file, write_workbook):
    with pytest.raises(ValueError, match="line 4 is a second header"):
        create_env(write_file("kind,class\ns,e\nt,p\n\ufeffclass,kind\ne,s\n"), "class")
    rows = [["kind", "class"], ["s", "e"], ["t", "p"], ["kind", "class", "more"], ["s", "e", 1]]
    with pytest.raises(ValueError, match="row 4 is a second header"):
        create_env(write_workbook(one=rows), "class")


@pytest.mark.parametrize("label", [3, 7, "yes", "no", 0])
def test_missing_header_error_suggests_header_false(write_file, label):
    with pytest.raises(ValueError, match=r"header=False \(--no-header\)"):
        create_env(write_file(HEADERLESS), label)


@pytest.mark.parametrize("label", [2, "yes"])
def test_data_row_with_consecutive_integers_is_not_a_header(write_file, label):
    with pytest.raises(ValueError, match="header=False"):
        create_env(write_file("0,1,yes\n1,1,no\n5,0,yes\n"), label)


@pytest.mark.parametrize("header", ["0,1,2,3", "400,402,404,class", "a,b,c,yes"])
def test_header_with_numeric_names_is_accepted(write_file, header):
    assert (
        len(create_env(write_file(f"{header}\n{HEADERLESS}"), header.split(",")[3]).examples.labels)
        == 5
    )


@pytest.mark.parametrize(
    "last_line",
    [
        ",Total,4",
        "Sum,,4",
        "Total:,,4",
        "9,Sum,4",
        "9,TOTAL (all),4",
        "9,Yhteensä,28",
        "9,Mean,3",
        "9,Total sales,4",
    ],
)
def test_totals_row_raises_with_its_location(write_file, last_line):
    rows = "".join(f"{n % 2},{'ab'[n % 2]},{n}\n" for n in range(8))
    path = write_file(f"day,arm,pay\n{rows}{last_line}\n")
    for source in (path, pd.read_csv(path)):
        with pytest.raises(ValueError, match=r"(line 10|row 8)\b.* row of totals"):
            read_log(source, "arm", "pay", [], drop_incomplete=True)


def test_frequent_or_listed_sum_label_is_an_arm(write_file):
    assert read_rewards(write_file("arm,pay\nsum,1\nmax,2\nsum,3\n")) == [1, 2, 3]
    assert read_rewards(write_file("arm,pay\nmax,2\nsum,3\n"), arms=["sum"]) == [2, 3]
