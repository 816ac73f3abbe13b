"""Tests of the decision id format."""

import numpy as np
import pandas as pd

from bandit_gym.data.parsing.columns import Column
from bandit_gym.serving.ids import DecisionIds


def test_id_format_is_stable_and_round_trips():
    expected = ["d00000cabcdef07d0000000005b792367", "d00000cabcdef07d1000000017cec1097"]
    issued = DecisionIds.from_fields(12 << 24 | 0xABCDEF, [0, 1], 0.1, np.array([False, True]))
    assert issued.to_strings(5) == expected
    column = Column("id", pd.Series([expected[1].upper(), f" {expected[0]}"]))
    parsed = DecisionIds.from_column(column, 5)
    assert parsed.batch_numbers.tolist() == [12, 12]
    assert parsed.row_indices.tolist() == [1, 0]
    assert parsed.holdout_fractions.tolist() == [0.1, 0.1]
    assert parsed.held_out.tolist() == [True, False]
