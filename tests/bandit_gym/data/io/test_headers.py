import pytest

from bandit_gym import read_log, read_table
from tests.bandit_gym.data.helpers import (
    HEADERLESS,
    create_env,
    read_rewards,
)


def test_header_false_reads_every_line_as_data(write_file, write_workbook):
    rows = [line.split(",") for line in HEADERLESS.split("\n")]
    for path in (write_file(HEADERLESS), write_workbook(one=rows)):
        for data in (read_table(path, header=False), {"path": path, "header": False}):
            env = create_env(data, 3)
            assert env.examples.labels.tolist() == [1, 0, 1, 0, 1]
        with pytest.raises(ValueError, match="no header"):
            read_table(path)
    log = read_log(read_table(path, header=False), 3, 2, [0])
    assert log.encode({0: 41}).tolist() == log.dataset.contexts[0].tolist()


def test_preamble_is_skipped_unless_it_holds_data(write_file):
    path = write_file("Offers, May\n\nRows,2\narm,pay,x\na,1,2\nb,2,2\n")
    assert "Skipped: lines 1, 3 above the header" in read_log(path, "arm", "pay", []).account()
    assert read_rewards(read_table(path)) == [1, 2]
    with pytest.raises(ValueError, match="line 1 holds data"):
        read_rewards(write_file("a,5,2\narm,pay,x\na,1,2\nb,2,2\n"))
