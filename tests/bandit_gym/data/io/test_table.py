import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

from agents import Uniform
from bandit_gym import compare, read_log, read_table
from bandit_gym.experiments.storage.provenance import describe_value
from tests.bandit_gym.data.helpers import (
    AGES,
    AMOUNTS,
    HEADERLESS,
    create_table,
)


def test_unnamed_columns_and_index_are_reported_as_unused(tmp_path):
    create_table(AMOUNTS).to_csv(tmp_path / "log.csv")
    assert read_log(tmp_path / "log.csv", "arm", "pay", "x").unused_columns == ["unnamed column 1"]
    for data, name in [
        (tmp_path / "log.csv", "unnamed column 1"),
        (create_table(AGES).set_index("x"), "x"),
    ]:
        with pytest.warns(UserWarning, match=f"leaves out column '{name}'"):
            gym.make("Classification-v0", data=data, label="arm")


def test_long_ids_stay_exact_in_nullable_columns_and_index_levels(tmp_path, write_file):
    ids = [2**60 + 1, 2**60 + 2, None]
    frame = pd.DataFrame({"arm": pd.array(ids, "Int64"), "pay": 1, "age": [3, 4, 5]})
    table = pyarrow.table({"arm": ids, "pay": [1, 1, 1], "age": [3, 4, 5]})
    pyarrow.parquet.write_table(table, tmp_path / "bare.parquet")
    frame.set_index("age").to_parquet(tmp_path / "age.parquet")
    frame.set_index(["arm", "age"]).to_parquet(tmp_path / "both.parquet")
    write_file("\n".join(map(json.dumps, table.to_pylist())), "log.jsonl")
    for source in [*tmp_path.iterdir(), frame.set_index("arm")]:
        log = read_log(source, "arm", "pay", ["age"], drop_incomplete=True)
        assert (log.arms, log.dataset.contexts[:, 0].tolist()) == (ids[:2], [-1, 1])


@pytest.mark.slow
def test_table_has_a_stable_checksum_and_works_in_worker_processes(write_file):
    path = write_file(HEADERLESS)
    table = read_table(path, header=False)
    expected = describe_value(table)
    kwargs = {"env_kwargs": {"data": table, "label": 3, "horizon": 5, "n_offline": 2}}
    serial, parallel = (
        compare("Classification-v0", {"a": Uniform}, trials=2, jobs=jobs, **kwargs)
        for jobs in (1, 2)
    )
    np.testing.assert_array_equal(serial.regret["a"], parallel.regret["a"])
    code = (
        "import sys; from bandit_gym import read_table; "
        "from bandit_gym.experiments.storage.provenance import describe_value; "
        "print(describe_value(read_table(sys.argv[1], header=False)))"
    )
    subprocess_checksum = subprocess.check_output(
        [sys.executable, "-c", code, path], text=True
    ).strip()
    assert expected == describe_value(table) == subprocess_checksum
    assert expected != describe_value(read_table(path, header=False, decimal=","))
    assert expected != describe_value(
        read_table(write_file(HEADERLESS.replace("41", "42")), header=False)
    )
