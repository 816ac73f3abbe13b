import gymnasium as gym
import pandas as pd
import pytest

from bandit_gym import read_log
from bandit_gym.data.labels import encode_labels
from bandit_gym.data.parsing.columns import Column
from tests.bandit_gym.data.helpers import create_table


@pytest.mark.parametrize(
    ("values", "listed", "expected_labels", "expected_indices"),
    [
        (["10", "9", "10.0"], None, [9, 10], [1, 0, 1]),
        (["007", "12"], None, ["007", "12"], [0, 1]),
        ([str(2**63), str(2**63 + 1)], None, [2**63, 2**63 + 1], [0, 1]),
        ([True, False], None, [False, True], [1, 0]),
        (["b", " b ", "a"], ["z"], ["z", "a", "b"], [2, 2, 1]),
        (["a", "A"], ["a"], ["a"], [0, 0]),
        (["a", "A"], ["A", "a"], ["A", "a"], [1, 0]),
    ],
)
def test_encode_labels_preserves_label_values_and_order(
    values, listed, expected_labels, expected_indices
):
    labels, indices = encode_labels(Column("offer", pd.Series(values)), "arms", listed)
    assert repr(labels) == repr(expected_labels)
    assert indices.tolist() == expected_indices


@pytest.mark.parametrize("values", [["a", "A"], ["1.1", "1.10"], ["call", "call."]])
def test_encode_labels_rejects_near_duplicates(values):
    with pytest.raises(ValueError, match="may or may not mean"):
        encode_labels(Column("offer", pd.Series(values)), "arms")


def test_listed_missing_token_is_a_label(tmp_path):
    (tmp_path / "log.csv").write_text("arm,pay\nNA,1\nEU,2\n,3\nnull,4\nNA,5\n")
    log = read_log(tmp_path / "log.csv", "arm", "pay", arms=["NA"], drop_incomplete=True)
    assert (log.arms, log.dataset.actions.tolist(), log.dropped_rows) == (
        ["NA", "EU"],
        [0, 1, 0],
        2,
    )
    data = create_table([1, 5, 2, 4]).replace("b", "NA")
    assert gym.make("Classification-v0", data=data, label="arm", classes="NA").arms == ["NA", "a"]
