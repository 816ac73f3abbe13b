"""`rank_arms` and `slot_probabilities`."""

import numpy as np
import pytest
from gymnasium import spaces

import agents
from bandit_gym import Catalog, OfflineDataset

MEANS = np.array([0.3, 0.9, 0.1, 0.7, 0.5, 0.6])
MASK = np.array([True, True, True, False, True, True])


def create_agent(agent_class, is_catalog=True, **settings):
    rng = np.random.default_rng(0)
    actions = np.arange(120) % 6
    log = OfflineDataset(np.ones((120, 1)), actions, rng.normal(MEANS[actions], 0.1))
    action_space = Catalog(np.zeros((6, 0))) if is_catalog else spaces.Discrete(6)
    return agent_class(spaces.Box(0, 1, (1,)), action_space, log, seed=0, **settings)


@pytest.mark.parametrize("is_catalog", [False, True])
@pytest.mark.parametrize("holdout", [0, 0.3])
def test_propensities_equal_frequencies_of_arms_in_slots(is_catalog, holdout):
    agent = create_agent(agents.SquareCB, is_catalog, gamma_scale=1.0)
    contexts = np.ones((20_000, 1))
    expected = agent.slot_probabilities(contexts[:1], 4, mask=MASK)[0]
    np.testing.assert_allclose(expected[0], agent.probabilities(contexts[0], mask=MASK))
    expected = (1 - holdout) * expected + holdout * MASK / 5
    ranking = agent.rank_arms(contexts, 4, mask=MASK, holdout=holdout)
    assert (np.diff(np.sort(ranking.actions)) > 0).all()
    frequencies = (ranking.actions[..., None] == np.arange(6)).mean(axis=0)
    np.testing.assert_allclose(frequencies, expected, atol=0.012)
    np.testing.assert_allclose(ranking.propensities, expected[np.arange(4), ranking.actions])
    assert ranking.held_out.mean() == pytest.approx(holdout, abs=0.012)


def test_greedy_policy_sorts_arms_and_uniform_policy_shuffles_them():
    ranking = create_agent(agents.EpsilonGreedy, epsilon=0).rank_arms([[1]], 3, mask=MASK)
    assert ranking.actions.tolist() == [[1, 5, 4]]
    assert ranking.propensities.tolist() == [[1, 1, 1]]
    np.testing.assert_allclose(create_agent(agents.Uniform).rank_arms([[1]], 6).propensities, 1 / 6)


def test_one_slot_equals_decide():
    contexts = np.ones((50, 1))
    ranking = create_agent(agents.SquareCB).rank_arms(contexts, 1, holdout=0.2)
    expected = create_agent(agents.SquareCB).decide(contexts, holdout=0.2)
    np.testing.assert_allclose(np.squeeze(ranking), expected)


@pytest.mark.parametrize("top_k", [0, 1.5, 6, 7])
def test_invalid_top_k_raises_error_and_preserves_state(top_k):
    agent = create_agent(agents.SquareCB)
    expected = agent.state()
    with pytest.raises(ValueError, match="top_k"):
        agent.rank_arms([[1]], top_k, mask=MASK)
    np.testing.assert_equal(agent.state(), expected)
