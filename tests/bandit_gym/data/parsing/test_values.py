import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bandit_gym import read_log
from tests.bandit_gym.data.helpers import (
    AMOUNTS,
    create_table,
    read_context_column,
)


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx"])
def test_durations_in_files_are_parsed_as_seconds(tmp_path, name):
    frame = create_table(pd.to_timedelta(AMOUNTS[:40] * 1000, "s"))
    if name.endswith("csv"):
        frame.to_csv(tmp_path / name, index=False)
    else:
        workbook = openpyxl.Workbook()
        for row in [list(frame), *frame.itertuples(index=False)]:
            workbook.active.append(row)
        workbook.save(tmp_path / name)
    log = read_log(tmp_path / name, "arm", "pay", ["x"])
    np.testing.assert_allclose(
        log.dataset.contexts, read_context_column(AMOUNTS[:40]).dataset.contexts, 1e-5
    )
    assert log.encode({"x": frame.x[3]}).tolist() == log.dataset.contexts[3].tolist()


@pytest.mark.parametrize(
    ("logged", "served", "is_categorical"),
    [
        (pd.to_timedelta([90, 5], "s"), np.timedelta64(90_000, "ms"), False),
        (pd.to_timedelta([None, 5, 7], "s"), np.timedelta64("NaT"), False),
        (["-1 day, 23:00:00", "0 days 00:00:05"], datetime.timedelta(hours=-1), False),
        (["3 days", "5 days"], datetime.timedelta(3), False),
        (["yes", "no"], True, False),
        (["N", "Y"], np.False_, False),
        ([True, False], "Yes", False),
        (["bad", "good"], b"bad", False),
        (pd.to_datetime(["2024-01-31", "2024-02-01"]), datetime.date(2024, 1, 31), True),
        (["2024-01-31", "2024-02-01"], np.datetime64("2024-01-31T00:00:00.000"), True),
        (["2024-01-31T10:00:00Z", "x"], pd.Timestamp("2024-01-31 11:00+01:00"), True),
        (np.float32([0.1, 0.2]), 0.1, True),
        (["0.1", "0.2"], np.float32(0.1), True),
    ],
)
def test_value_encodes_identically_in_any_dtype(logged, served, is_categorical):
    log = read_context_column(logged, categorical=["x"] * is_categorical)
    np.testing.assert_array_equal(log.encode({"x": served}), log.dataset.contexts[0])
    np.testing.assert_array_equal(
        log.encode(pd.DataFrame({"x": [served]})), log.dataset.contexts[:1]
    )
