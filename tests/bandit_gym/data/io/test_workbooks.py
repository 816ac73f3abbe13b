import pandas as pd
import pytest

from bandit_gym import read_table
from tests.bandit_gym.data.helpers import (
    EXPECTED_VALUES,
    read_rewards,
    read_values,
)


def test_sheet_is_selected_by_name_or_index(write_workbook):
    path = write_workbook(May=[["arm", "pay"], ["a", 1]], June=[[], ["arm", "pay"], ["a", 2]])
    assert (
        read_rewards(read_table(path, sheet="June"))
        == read_rewards({"path": path, "sheet": 2})
        == [2]
    )
    with pytest.raises(ValueError, match=r"'May', 'June'.*sheet="):
        read_table(path)
    with pytest.raises(ValueError, match="no sheet 'July'"):
        read_table(path, sheet="July")


def test_multiple_matching_sheets_raise(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as writer:
        for month in ("May", "June"):
            pd.DataFrame(EXPECTED_VALUES).to_excel(writer, sheet_name=month)
    with pytest.raises(ValueError, match="on 2 sheets"):
        read_values(tmp_path / "log.xlsx")
