"""The contract of the agents on a `Catalog`."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import agents
import bandit_gym
from bandit_gym import Catalog

CATALOG_AGENTS = [
    "AdaptiveTransfer",
    "LinUCB",
    "LinTS",
    "SquareCB",
    "EpsilonGreedy",
    "UCB",
    "ThompsonSampling",
]
FACTORIES = {name: getattr(agents, name) for name in CATALOG_AGENTS} | {
    "joined features": partial(agents.SquareCB, model="LinearModel"),
    "wrapper": partial(agents.FullStart, base=agents.SquareCB),
    "plain Discrete": agents.UCB1,
}
SIZES = {"n_arms": 12, "n_candidates": 4, "dim": 3, "arm_dim": 2, "click_rate": 0.3}
ENV = gym.make("Catalog-v0", n_offline=300, **SIZES)
LOG = ENV.offline_dataset
CONTEXTS = LOG.contexts[:20]


def create_agent(factory, log=LOG):
    return factory(ENV.observation_space, ENV.action_space, log, seed=0)


@pytest.fixture(params=FACTORIES)
def agent(request):
    return create_agent(FACTORIES[request.param])


def test_masks_and_index_lists_give_equal_probabilities(agent):
    agent.retire_arm(0)
    masks = np.random.default_rng(0).random((20, 12)) < 0.3
    masks[:, 5] = True
    lists = [np.flatnonzero(row)[::-1].tolist() for row in masks]
    expected = agent.batch_probabilities(CONTEXTS, mask=masks)
    np.testing.assert_allclose(agent.batch_probabilities(CONTEXTS, mask=lists), expected)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    masks[:, 0] = False
    assert not expected[~masks].any()
    actions, propensities = agent.decide(CONTEXTS, mask=lists)
    np.testing.assert_allclose(propensities, expected[np.arange(20), actions])
    assert masks[3, agent.act(CONTEXTS[3], mask=lists[3])]
    np.testing.assert_allclose(
        agent.probabilities(CONTEXTS[3], mask=lists[3]), expected[3], atol=0.06
    )
    assert set(agent.decide(CONTEXTS, mask=[7, 9]).actions) <= {7, 9}
    assert agent.scores(CONTEXTS[0]).shape == agent.estimates(CONTEXTS[0]).mean.shape == (12,)


def test_loaded_agent_with_added_arm_continues_identically(agent, tmp_path):
    assert agent.add_arm("new", features=[0.5, -1]) == 12
    agent.update(CONTEXTS[0], 12, 1.0)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    assert loaded.action_space.arm_features[-1].tolist() == [0.5, -1]
    results = []
    for instance in (agent, loaded):
        ranking = instance.rank_arms(LOG.contexts[:40], 3)
        instance.update_batch(LOG.contexts[:40], ranking.actions, ranking.actions % 2)
        results.append((ranking, instance.estimates(CONTEXTS[0])))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("add_arm", {}, "features"),
        ("add_arm", {"features": [1, 2, 3]}, "features"),
        ("add_arm", {"features": [1, np.nan]}, "features"),
        ("decide", {"mask": [[1, 12], [2, 3]]}, "candidates"),
        ("decide", {"mask": [[2, 2], [3]]}, "repeat"),
        ("decide", {"mask": [[2], []]}, "row 1"),
        ("decide", {"mask": [[2], [3], [4]]}, "2 lists"),
        ("decide", {"mask": [True, False]}, "shape"),
        ("update_batch", {"actions": [1, 2], "rewards": [0, 1], "positions": [0, -1]}, "positions"),
        ("update_batch", {"actions": [[1], [2]], "rewards": np.ones((2, 2))}, "top_k"),
    ],
)
def test_invalid_input_raises_error_and_preserves_state(method, arguments, message):
    agent = create_agent(agents.LinUCB, None)
    expected = agent.state()
    with pytest.raises(ValueError, match=message):
        getattr(agent, method)(*[CONTEXTS[:2]] * (method != "add_arm"), **arguments)
    np.testing.assert_equal(agent.state(), expected)
    assert agent.action_space.n == 12


def test_log_of_another_catalog_is_rejected():
    create_agent(agents.LinUCB, replace(LOG, arm_features=ENV.action_space.arm_features[:10]))
    with pytest.raises(ValueError, match="other items"):
        create_agent(agents.LinUCB, replace(LOG, arm_features=np.ones((12, 2))))


def test_scikit_learn_regressor_receives_arm_features():
    catalog = Catalog([0.0, 1.0, 2.0, 3.0])
    actions = np.arange(60) % 3
    log = bandit_gym.OfflineDataset(np.ones((60, 1)), actions, 2.0 * actions)
    agent = agents.SquareCB(gym.spaces.Box(0, 1, (1,)), catalog, log, model=Ridge(1e-6))
    agent.add_arm(features=-1)
    np.testing.assert_allclose(agent.estimates([1]).mean, [0, 2, 4, 6, -2], atol=1e-4)


@pytest.mark.parametrize("name", ["LinTS", "SB3Agent"])
def test_agent_passes_check_on_catalog_env(name):
    bandit_gym.check_agent(name, "Catalog-v0", SIZES | {"n_offline": 50, "horizon": 12})
