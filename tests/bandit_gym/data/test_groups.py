"""`read_log`'s `group` and `baseline` columns."""

import numpy as np
import pandas as pd
import pytest

from bandit_gym import read_log


def read_column(values, **options):
    arms = np.resize(["a", "b"], len(values))
    table = pd.DataFrame({"arm": arms, "reward": 1, "column": values})
    return read_log(table, "arm", "reward", [], **options)


def test_groups_merge_spellings_and_keep_missing_values():
    log = read_column(["West", " west", "10", "9.0", "NA", None, ""], group="column")
    assert log.groups.labels == ["9", "10", "(missing)", "NA", "West"]
    assert log.groups.indices.tolist() == [4, 4, 1, 0, 3, 2, 2]
    assert log.unused_columns == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "column"}, "101 different values.* at most 100 groups"),
        ({"group": "reward"}, "must differ from the action and reward"),
        ({"baseline": "column"}, "column 'column', row 0 .* is not among the arms 'a', 'b'"),
    ],
)
def test_invalid_column_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        read_column(range(101), **options)
