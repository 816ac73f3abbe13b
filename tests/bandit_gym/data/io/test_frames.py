"""Tables in memory other than pandas frames."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bandit_gym import read_log

ROWS = [
    {"arm": 2**60 + 1, "pay": 1.5, "city": "Oslo"},
    {"arm": None, "pay": 2.0, "city": "Rome"},
    {"arm": 2**60 + 2, "pay": 0.0, "city": None},
]


def create_polars_frame(rows):
    return pytest.importorskip("polars").DataFrame(rows)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        iter,
        pa.Table.from_pylist,
        create_polars_frame,
        lambda r: create_polars_frame(r).lazy(),
    ],
)
def test_source_is_read_as_a_pandas_frame_is(convert):
    options = {"context": ["city"], "drop_incomplete": True}
    log = read_log(convert(ROWS), "arm", "pay", **options)
    expected = read_log(pd.DataFrame(ROWS, dtype=object), "arm", "pay", **options)
    assert log.arms == [2**60 + 1, 2**60 + 2]
    assert log.dataset.rewards.tolist() == [1.5, 0]
    np.testing.assert_equal(log.dataset.contexts, expected.dataset.contexts)
    np.testing.assert_equal(log.encode(convert(ROWS[::2])), expected.dataset.contexts)


def test_row_that_is_not_a_mapping_raises():
    with pytest.raises(TypeError, match="row 1 is <class 'list'>"):
        read_log([ROWS[0], [1, 2]], "arm", "pay")
