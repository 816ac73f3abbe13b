"""A column of embeddings is equivalent to one numeric column for each element."""

import numpy as np
import pandas as pd
import pytest

from bandit_gym import read_log

VECTORS = np.random.default_rng(0).normal(size=(30, 3)).round(3)
TABLE = pd.DataFrame({"arm": ["a", "b"] * 15, "pay": np.arange(30) % 4})
EXPECTED = np.column_stack([(VECTORS - VECTORS.mean(axis=0)) / VECTORS.std(axis=0), np.ones(30)])


def read_embeddings(cells, **options):
    return read_log(TABLE.assign(taste=cells), "arm", "pay", ["taste"], **options)


@pytest.mark.parametrize("convert", [np.array, list, str, lambda vector: str(vector.tolist())])
def test_log_table_and_row_are_encoded_by_element(convert):
    cells = list(map(convert, VECTORS))
    log = read_embeddings(cells)
    assert log.feature_names == ["taste[0]", "taste[1]", "taste[2]", "constant"]
    np.testing.assert_allclose(log.dataset.contexts, EXPECTED, atol=1e-6)
    np.testing.assert_allclose(log.encode(pd.DataFrame({"taste": cells})), EXPECTED, atol=1e-6)
    np.testing.assert_allclose(log.encode({"Taste": cells[4]}), EXPECTED[4], atol=1e-6)
    assert log.encode({"taste": None}).tolist() == [0, 0, 0, 1]


def test_parquet_lists_are_embeddings(tmp_path):
    TABLE.assign(taste=list(VECTORS)).to_parquet(tmp_path / "log.parquet")
    log = read_log(tmp_path / "log.parquet", "arm", "pay", ["taste"])
    np.testing.assert_allclose(log.dataset.contexts, EXPECTED, atol=1e-6)


def test_text_ranges_stay_categorical():
    log = read_embeddings(["[18, 25]", "[26, 40]", "[41, 99]"] * 10)
    assert log.feature_names[0] == "taste = [18, 25]"


@pytest.mark.parametrize(
    ("cell", "message"),
    [([1.0, 2.0], "does not have 3 elements"), (["a"], "not a list of numbers")],
)
def test_invalid_vector_raises_with_its_row(cell, message):
    with pytest.raises(ValueError, match=f"'taste', row 29: .* {message}"):
        read_embeddings([*VECTORS[:29].tolist(), cell])


@pytest.mark.parametrize("size", [2, 4])
def test_other_size_at_serving_raises(size):
    log = read_embeddings(list(VECTORS))
    for rows in ({"taste": [0.0] * size}, [{"taste": [0.0] * size}]):
        with pytest.raises(ValueError, match=f"must have 3 elements, as when fitted; got {size}"):
            log.encode(rows)


def test_scalar_columns_with_brackets_are_not_elements():
    table = TABLE.assign(**dict(zip(["q", "q[1]", "q[2]"], VECTORS.T, strict=True)))
    log = read_log(table, "arm", "pay", ["q", "q[1]", "q[2]"])
    np.testing.assert_allclose(log.encode(table), EXPECTED, atol=1e-6)
    np.testing.assert_allclose(log.encode(table.iloc[0]), EXPECTED[0], atol=1e-6)
