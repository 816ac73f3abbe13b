import pytest

from bandit_gym import read_table
from tests.bandit_gym.data.helpers import (
    read_rewards,
)


@pytest.mark.parametrize(
    ("sep", "values", "other_value", "decimal", "expected"),
    [
        (";", ["1.234,5", "1.500"], "1", None, [1234.5, 1500]),
        (";", ["1\u00a0234,5", "-2,5E-1"], "1", None, [1234.5, -0.25]),
        (";", ["1,500", "2"], "0,5", None, [1.5, 2]),
        (";", ["1.500", "2"], "0.5", None, [1.5, 2]),
        (";", ["1.500", "0.250"], "0,5", None, [1.5, 0.25]),
        (";", ["1.500", "2"], "1", ",", [1500, 2]),
        (";", ["1.500", "2"], "0,5", ".", [1.5, 2]),
        (";", ["1.500", "2"], "1", None, "line 2: '1.500' is ambiguous"),
        (";", ["2", "1.500"], "0,5", None, "line 3: '1.500' is ambiguous"),
        (";", ["12,5", "1.500"], "1", None, "line 3: '1.500' is ambiguous"),
        (";", ["12.5", "1.500"], "1", ",", "line 2: '12.5' is ambiguous"),
        (";", ["1,500", "2"], "1", None, "line 2: '1,500' .* decimal="),
        ("\t", ["1.500", "2"], "1", None, [1.5, 2]),
        ("\t", ["1.500", "2"], "0,5", None, "line 2: '1.500' is ambiguous"),
        (",", ['"1,234.5"', '"1,500"'], "1", None, [1234.5, 1500]),
        (",", ['"1,500"', "2"], "1", None, "line 2: '1,500' .* decimal="),
        (",", ['"1,500"', "2"], "1", ".", [1500, 2]),
        (",", ['"1,500"', "2"], "1", ",", [1.5, 2]),
    ],
)
def test_number_text_is_parsed_unless_ambiguous(
    write_file, sep, values, other_value, decimal, expected
):
    lines = [["arm", "pay", "x"], ["a", values[0], other_value], ["b", values[1], other_value]]
    table = read_table(write_file("\n".join(map(sep.join, lines))), decimal=decimal)
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=f"column 'pay', {expected}"):
            read_rewards(table)
    else:
        assert read_rewards(table) == expected


def test_decimal_option_applies_only_to_text_cells_of_a_workbook(write_workbook):
    path = write_workbook(one=[["arm", "pay"], ["a", 1.125], ["b", "1.125"], ["a", "2,5"]])
    assert read_rewards(read_table(path, decimal=",")) == [1.125, 1125, 2.5]
