import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

from bandit_gym import LogSchema, read_log
from bandit_gym.core import create_constant_observation_space
from tests.bandit_gym.data.helpers import AGES, create_table, read_offer_log
from tests.support.synthetic_tables import create_offer_table, get_real_data_path


def test_read_log_returns_dataset_with_user_labels(tmp_path):
    table = create_offer_table()
    table.to_csv(tmp_path / "log.csv", index=False)
    log = read_offer_log(tmp_path / "log.csv", propensity="propensity", arms=["visit"])
    assert log.arms == ["visit", "call", "coupon", "email"]
    assert log.action_space == spaces.Discrete(4)
    assert [log.arms[arm] for arm in log.dataset.actions] == table.offer.tolist()
    np.testing.assert_array_equal(log.dataset.rewards, table.spend)
    np.testing.assert_array_equal(log.dataset.propensities, table.propensity)
    assert log.unused_columns == ["customer_id", "sent", "refunded"]

    encoded_rows = [log.encode(row) for row in table.to_dict("records")]
    for contexts in (encoded_rows, log.encode(table), read_offer_log().dataset.contexts):
        np.testing.assert_array_equal(contexts, log.dataset.contexts)
    np.testing.assert_array_equal(log.encode(table.iloc[3]), encoded_rows[3])
    with pytest.warns(UserWarning, match="Atlantis"):
        assert log.encode({"age": 10_000, "city": "Atlantis"}) in log.observation_space


def test_read_log_without_context_warns_and_uses_no_column():
    with pytest.warns(UserWarning, match="without context.*'customer_id'.*'refunded'"):
        log = read_offer_log(context=None)
    assert log.observation_space == create_constant_observation_space()
    assert log.dataset.contexts.strides[0] == 0
    assert log.encode({"age": 3}).tolist() == [1]


@pytest.mark.parametrize("column", ["offer", "spend"])
def test_incomplete_rows_raise_unless_drop_incomplete(tmp_path, column):
    table = create_offer_table()
    table.loc[[4, 9], column] = None
    table.to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(ValueError, match=f"'{column}', line 6 and 1 more: an empty cell"):
        read_offer_log(tmp_path / "log.csv")
    log = read_offer_log(tmp_path / "log.csv", drop_incomplete=True)
    assert log.dropped_rows == 2
    np.testing.assert_array_equal(log.dataset.rewards, create_offer_table().spend.drop([4, 9]))


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"context": ["age", "SPEND"]}, "'spend' is named twice"),
        ({"context": ["customer_id"]}, "holds identifiers"),
        ({"context": ["sent"]}, "holds dates"),
        ({"context": ["agee"]}, "no column 'agee'"),
        ({"categorical": ["refunded"]}, "must be a subset of context"),
        ({"reward": "sent"}, "is not a plain number"),
        ({"propensity": "refunded"}, "is not a probability"),
        ({"arms": ["call", "call"]}, "must differ"),
        ({"arms": 3}, "arms must be a list"),
        ({"source": create_offer_table().assign(spend=None), "drop_incomplete": True}, "no row"),
    ],
)
def test_read_log_error_names_the_invalid_argument(kwargs, message):
    with pytest.raises(ValueError, match=message):
        read_offer_log(**kwargs)


def test_cost_is_stored_as_negative_reward():
    log = read_log(create_table(AGES), "arm", cost="X", context=[])
    np.testing.assert_array_equal(log.dataset.rewards, -AGES)
    restored = LogSchema.from_dict(log.schema.to_dict())
    assert (restored.is_cost, restored.outcome, restored.action, log.is_cost) == (
        True,
        "x",
        "arm",
        True,
    )
    for arguments in ({}, {"reward": "pay", "cost": "x"}):
        with pytest.raises(ValueError, match=r"reward=.*cost="):
            read_log(create_table(AGES), "arm", **arguments)


def test_read_log_matches_pandas_on_open_bandit_dataset():
    path = get_real_data_path("open_bandit_bts_men.csv.gz")
    users = [f"user_feature_{number}" for number in range(4)]
    log = read_log(path, "item_id", "click", users, "propensity_score")
    table = pd.read_csv(path)
    assert log.arms == list(range(34))
    np.testing.assert_array_equal(log.dataset.actions, table.item_id)
    np.testing.assert_array_equal(log.dataset.contexts[:, :-1], pd.get_dummies(table[users]))
