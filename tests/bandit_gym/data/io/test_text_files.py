import pandas as pd
import pytest

from bandit_gym import read_log, read_table
from tests.bandit_gym.data.helpers import (
    read_rewards,
)


@pytest.mark.parametrize("version", [114, 118])
def test_stata_file_raises_with_its_format_name(tmp_path, version):
    pd.DataFrame({"arm": ["a"], "pay": [1.5]}).to_stata(tmp_path / "log.dta", version=version)
    with pytest.raises(ValueError, match="is a Stata file"):
        read_rewards(tmp_path / "log.dta")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "shift_jis"])
def test_non_utf8_file_requires_encoding(write_file, encoding):
    arm = "広告" if encoding == "shift_jis" else "café"
    path = write_file(f"arm\tpay\r\nb\t1\r\n{arm}\t2\r\n".encode(encoding))
    with pytest.raises(ValueError, match=r"encoding=.*--encoding"):
        read_rewards(path)
    assert read_log(read_table(path, encoding=encoding), "arm", "pay").arms == ["b", arm]
