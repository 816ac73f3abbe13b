import warnings

import pandas as pd
import pytest

from bandit_gym import read_table
from tests.bandit_gym.data.helpers import (
    read_context_column,
)


def test_unseen_categories_warn_once_and_are_counted():
    log = read_context_column(["Phone", "Web"])
    with pytest.warns(UserWarning, match="Unseen categories in 'x': 1 .*'Phnoe'"):
        assert log.encode({"x": "Phnoe"}).tolist() == [0, 0, 1]
    new_rows = pd.DataFrame({"x": ["Phnoe", "web", None, "Fax", "Phnoe"]})
    with warnings.catch_warnings(action="error"):
        log.encode(new_rows)
    assert log.unseen.counts == {"x": {"Phnoe": 3, "Fax": 1}}
    assert log.schema.encode_table(read_table(new_rows))[1].counts == {"x": {"Phnoe": 2, "Fax": 1}}
    log.encode(pd.DataFrame({"x": [f"new {number}" for number in range(500)]}))
    assert (len(log.unseen.counts["x"]), log.unseen.counts["x"].total()) == (101, 504)
