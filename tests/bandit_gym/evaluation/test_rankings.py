"""Off-policy evaluation of rankings, against their exact value."""

import numpy as np
import pandas as pd
import pytest

import agents
from bandit_gym import OfflineDataset, evaluate, read_log
from bandit_gym.core import ActionMasks

QUALITIES = np.array([0.9, 0.6, 0.4, 0.2, 0.1])
ATTENTION = np.array([1, 0.5])


class Sorted(agents.Agent):
    """Ranks the arms by index, which is the order of `QUALITIES`."""

    def _scores(self, obs, rng):
        return QUALITIES

    def _batch_chances(self, observations, masks):
        return np.eye(len(QUALITIES))[masks.argmax(axis=1)]


class SingleSlot:
    def __init__(self, *args, **kwargs):
        pass

    def act(self, obs):
        return 0

    def update(self, obs, action, reward):
        pass


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    shown = rng.random((2000, 5)).argsort(axis=1)[:, :2]
    clicks = rng.random(shown.shape) < QUALITIES[shown] * ATTENTION
    table = pd.DataFrame({"item": shown.ravel(), "click": clicks.ravel(), "p": 0.2})
    table["slot"] = table.index % 2
    items = pd.DataFrame({"item": range(5), "quality": QUALITIES})
    return read_log(table, "item", "click", [], "p", arm_features=items, position="slot")


def test_value_is_the_mean_reward_of_the_ranking_per_slot(log):
    summary = evaluate(log, {"sorted": Sorted}).summary()
    assert summary.index.tolist() == ["sorted", "old policy", "uniform"]
    # The best arm in both slots would give 0.675.
    assert summary.low["sorted"] < (0.9 + 0.6 * 0.5) / 2 < summary.high["sorted"] < 0.675
    assert summary.low["uniform"] < QUALITIES.mean() * 0.75 < summary.high["uniform"]


def test_agent_that_cannot_rank_raises(log):
    with pytest.raises(ValueError, match="holds rankings, and the agent has no slot_probabilities"):
        evaluate(log, {"single": SingleSlot})


def test_candidate_lists_give_the_estimates_of_dense_masks(monkeypatch):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(400, 1))
    candidates = [rng.choice(400, rng.integers(2, 6), replace=False) for _ in range(600)]
    actions = np.array([arms[0] for arms in candidates])
    contexts = rng.normal(size=(600, 2))
    rewards = contexts[:, 0] + features[actions, 0]
    propensities = [1 / len(arms) for arms in candidates]
    masks = ActionMasks.from_candidates(candidates, 400)
    dataset = OfflineDataset(contexts, actions, rewards, propensities, None, masks, None, features)
    policies = {"table": rng.dirichlet(np.ones(400), 600)}
    assert masks.is_sparse
    summary = evaluate(dataset, policies).summary()
    assert summary.index.tolist() == ["table", "old policy", "uniform"]
    # A fifth of the items have no row by chance, which is no lack of support.
    assert summary.unsupported["uniform"] < 0.01
    monkeypatch.setattr(ActionMasks, "is_sparse", property(lambda _: False))
    pd.testing.assert_frame_equal(summary, evaluate(dataset, policies).summary())
