import gzip

import pandas as pd
import pytest

from bandit_gym.data.io import loading
from tests.bandit_gym.data.helpers import CSV_TEXT, EXPECTED_VALUES, read_rewards, read_values


@pytest.mark.parametrize(
    "text",
    [
        CSV_TEXT,
        CSV_TEXT.replace(",", ";"),
        CSV_TEXT.replace(",", "\t"),
        CSV_TEXT.replace(",", ", "),
        CSV_TEXT.replace("\n", "\r\n", 2),
        CSV_TEXT.replace("\n", ",\n"),
        CSV_TEXT.replace("\n", "\n  \n,,\n"),
        CSV_TEXT.upper(),
        CSV_TEXT.replace("Rome", "Rome\0"),
        CSV_TEXT.replace("ü", "u\u0308").replace("-", "−"),
        "\ufeff" + CSV_TEXT,
        "Offers of May\n\n" + CSV_TEXT,
        "Offers of May,,\n,,\n" + CSV_TEXT,
    ],
)
def test_text_variants_parse_to_equal_values(tmp_path, text):
    path = tmp_path / "log.csv"
    path.write_bytes(text.encode())
    assert read_values(path) == EXPECTED_VALUES


def test_all_formats_parse_to_equal_values(tmp_path):
    (tmp_path / "log.CSV.GZ").write_bytes(gzip.compress(CSV_TEXT.encode()))
    frame = pd.read_csv(tmp_path / "log.CSV.GZ")
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_excel(tmp_path / "log.xlsx", startrow=2, startcol=1, index=False)
    for source in [frame, frame.convert_dtypes(), *tmp_path.iterdir()]:
        assert read_values(source) == EXPECTED_VALUES


def test_path_is_not_expanded_as_a_glob(tmp_path):
    (tmp_path / "log1.csv").write_text("other\n")
    (tmp_path / "log[1].csv").write_bytes(CSV_TEXT.encode())
    assert read_values(tmp_path / "log[1].csv") == EXPECTED_VALUES
    with pytest.raises(FileNotFoundError, match="no local file"):
        read_values(tmp_path / "*.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "a.csv is empty"),
        ("a.csv", b"offer,spend\n", "has no rows"),
        ("a.csv", b"offer,cost\na,1\n", "no column 'spend'; it has 'offer', 'cost'"),
        ("a.csv", b"city,offer,spend,spend\nx,a,1,2\n", "more than one column 'spend'"),
        ("a.csv", CSV_TEXT.encode("latin-1"), "not UTF-8"),
        ("a.csv", CSV_TEXT.encode() + b"Total,,-0.5\n", "row of totals"),
        ("a.csv", CSV_TEXT.replace("1.5", "1,5").encode(), "line 2 has 4 fields, but line 1 has 3"),
        ("a.csv.gz", gzip.compress(CSV_TEXT.encode(), mtime=0)[:-9], "cannot be read"),
        ("a.xlsx", CSV_TEXT.encode(), "cannot be read"),
        ("a.parquet", CSV_TEXT.encode(), "cannot be read"),
    ],
)
def test_unreadable_file_raises_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_values(tmp_path / name)


def test_size_limit_applies_to_decompressed_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MAX_BYTES", 1000)
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(CSV_TEXT.encode() * 100))
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_values(tmp_path / "log.csv.gz")


@pytest.mark.parametrize(
    "options",
    [{"sep": ";;"}, {"decimal": "x"}, {"encoding": "zip"}, {"header": 0}, {"sheet": "a"}, {"x": 1}],
)
def test_invalid_option_raises_with_its_name(write_file, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read_rewards({"path": write_file("arm,pay\na,1\n"), **options})
