import pandas as pd
import pytest

from bandit_gym import read_log


def test_yes_no_parses_as_numbers_and_bytes_as_text():
    frame = pd.DataFrame({"arm": [b"bad", b"caf\xc3\xa9"], "pay": ["Yes", "no"], "x": [b"1", b"3"]})
    log = read_log(frame, "arm", "pay", ["x"])
    assert (log.arms, log.dataset.rewards.tolist()) == (["bad", "café"], [1, 0])
    assert log.dataset.contexts[:, 0].tolist() == [-1, 1]
    with pytest.raises(ValueError, match="'no' is not a plain number"):
        read_log(frame.assign(pay=["12.5", "no"]), "arm", "pay", [])


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!"])
@pytest.mark.parametrize("values", [[1.5, 2], ["oslo", "rome"]])
def test_spreadsheet_error_value_raises_with_its_row(write_file, write_workbook, error, values):
    rows = [["arm", "pay", "x"], ["a", 1, values[0]], ["b", 1, error], ["a", 2, values[1]]]
    for path in (
        write_workbook(one=rows),
        write_file("\n".join(",".join(map(str, row)) for row in rows)),
    ):
        with pytest.raises(ValueError, match=f"column 'x', (line|row) 3: '{error}' is a spread"):
            read_log(path, "arm", "pay", ["x"])
