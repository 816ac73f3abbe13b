"""`Catalog-v0`, beyond the contract of every environment."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_gym import Catalog, OfflineDataset
from bandit_gym.envs.catalog_rewards import FORMS


@pytest.mark.parametrize("form", FORMS)
def test_uniform_policy_has_the_click_rate(form):
    env = gym.make("Catalog-v0", form=form, n_offline=0, click_rate=0.1, n_arms=50)
    env.start_streams(0)
    means = [env.next_rounds().rounds.payoffs.mean() for _ in range(10)]
    assert np.mean(means) == pytest.approx(0.1, rel=0.05)


def test_new_arms_are_absent_from_log_and_released_on_schedule():
    sizes = {"n_arms": 10, "n_candidates": 9, "new_arm_share": 0.3, "release_every": 5}
    env = gym.make("Catalog-v0", n_offline=100, **sizes)
    assert np.asarray(env.offline_dataset.masks).sum(axis=0).tolist() == [100] * 7 + [0] * 3
    _, info = env.reset(seed=0)
    for step in range(30):
        assert info["action_mask"].sum() == min(7 + step // 5, 9)
        assert not info["action_mask"][7 + step // 5 :].any()
        info = env.step(env.action_space.sample(info["action_mask"]))[4]


@pytest.mark.parametrize("confounding", [0, 0.5])
def test_logged_propensities_are_true(confounding):
    sizes = {"n_arms": 12, "n_candidates": 3, "new_arm_share": 0}
    log = gym.make("Catalog-v0", n_offline=40_000, confounding=confounding, **sizes).offline_dataset
    weighted_counts = np.bincount(log.actions, 1 / log.propensities)
    np.testing.assert_allclose(weighted_counts, np.asarray(log.masks).sum(axis=0), rtol=0.12)


def test_reward_matrix_files_are_joined_by_id(tmp_path):
    tables = {
        "rewards": pd.DataFrame({"user": ["u", "v"], "b": [1, 2], "a": [10, 20]}),
        "contexts": pd.DataFrame({"user": ["v", "w", "u"], "age": [2, 3, 1]}),
        "arm_features": pd.DataFrame({"item": ["a", "b"], "price": [10, 1]}),
    }
    paths = {name: tmp_path / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.to_csv(paths[name], index=False)
    env = gym.make("Catalog-v0", n_offline=20, **paths)
    prices = env.action_space.arm_features[:, 0]
    log = env.offline_dataset
    np.testing.assert_array_equal(log.rewards, log.contexts[:, 0] * prices[log.actions])
    obs, _ = env.reset(seed=0)
    assert obs[0] not in log.contexts[:, 0]
    assert env.step(1)[1] == 10 * obs[0]
    for rows, message in [([0], "no row for 'b'"), ([0, 0, 1], "more than one row for 'a'")]:
        tables["arm_features"].iloc[rows].to_csv(paths["arm_features"], index=False)
        with pytest.raises(ValueError, match=message):
            gym.make("Catalog-v0", **paths)


@pytest.mark.parametrize("features", [[], [[1, np.nan]], [["a"]], np.ones((2, 2, 2))])
def test_invalid_arm_features_raise_error(features):
    with pytest.raises(ValueError, match="arm_features"):
        Catalog(features)


def test_conversions_keep_positions_and_arm_features():
    feedback = {"context": np.ones((3, 1)), "action": [0, 1, 1], "reward": [0, 1, 0]}
    feedback |= {"position": [0, 2, 1], "action_context": [[5.0], [6.0]]}
    log = OfflineDataset.from_frame(OfflineDataset.from_obp(feedback).to_frame())
    actual = log[1:].to_obp(2)
    assert actual["position"].tolist() == [2, 1]
    assert actual["action_context"].tolist() == [[5], [6]]
    assert OfflineDataset.from_obp(feedback, position=2).arm_features.tolist() == [[5], [6]]
