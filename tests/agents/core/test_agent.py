"""Batch decisions, batch updates and queries, for every agent."""

import numpy as np
import pytest
from scipy import stats

import agents
from bandit_gym import NotApplicableError
from tests.support.builtin_agents import (
    LEARN_WHILE_ACTING,
    PAIRS_WITH_ARMS,
    parametrize_agents,
    parametrize_supported,
    parametrize_with_arms,
)
from tests.support.factories import create_agent, create_env, create_spaces, run_steps


@parametrize_supported
@pytest.mark.slow
def test_update_batch_equals_update_loop_and_is_atomic(agent_class, problem_type):
    env = create_env(problem_type)
    batch = create_env(problem_type, instance_seed=1, n_offline=70).offline_dataset
    batch_agent = create_agent(agent_class, env)
    loop_agent = create_agent(agent_class, env)
    with pytest.raises(ValueError, match="rewards"):
        batch_agent.update_batch(batch.contexts, batch.actions, [*batch.rewards[:-1], np.nan])
    batch_agent.update_batch([], [], [])
    batch_agent.update_batch(batch.contexts, batch.actions, batch.rewards)
    for row in zip(batch.contexts, batch.actions, batch.rewards, strict=True):
        loop_agent.update(*row)
    np.testing.assert_equal(batch_agent.state(), loop_agent.state())


@parametrize_with_arms
def test_estimates_and_probabilities_have_no_side_effects(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    n_arms = env.action_space.n
    run_steps(env, agent, 30)
    obs = env.reset(seed=1)[0]
    initial_state = agent.state()
    mask = np.arange(n_arms) > 0
    if agent_class is agents.Uniform:
        with pytest.raises(NotApplicableError, match="no estimates"):
            agent.estimates(obs)
    else:
        mean, std = agent.estimates(obs)
        assert mean.shape == std.shape == (n_arms,)
        assert np.isfinite(mean).all()
        assert (std > 0).all()
    if issubclass(agent_class, agents.ArtificialReplay):
        with pytest.raises(NotApplicableError, match="learns inside act"):
            agent.probabilities(obs)
        return
    probabilities = agent.probabilities(obs, mask=mask, draws=20)
    np.testing.assert_equal(agent.state(), initial_state)
    assert (probabilities[0], probabilities.sum()) == pytest.approx((0, 1))
    assert probabilities[agent.act(obs, mask=mask)] > 0


def test_probabilities_match_closed_form():
    agent = agents.LinTS(*create_spaces(1, 2), seed=0, alpha=1)
    agent.update([1], 0, 1.0)
    # Arm 0 is N(1/2, 1/2) and arm 1 is N(0, 1).
    assert agent.probabilities([1], draws=10_000)[0] == pytest.approx(
        stats.norm.cdf(0.5 / 1.5**0.5), abs=0.015
    )
    np.testing.assert_allclose(agent.estimates([1]), [[0.5, 0], [0.5**0.5, 1]])
    assert agents.LinUCB(*create_spaces(1, 4)).probabilities([1]).tolist() == [0.25] * 4


def create_batch(env, sample_count, seed=0):
    """Return observations, and a mask for each with at least one available arm."""
    rng = np.random.default_rng(seed)
    n_arms = env.action_space.n
    masks = rng.random((sample_count, n_arms)) < 0.6
    masks[np.arange(sample_count), rng.integers(n_arms, size=sample_count)] = True
    return np.array([env.reset(seed=seed + row)[0] for row in range(sample_count)]), masks


@parametrize_agents(PAIRS_WITH_ARMS, exclude=LEARN_WHILE_ACTING)
def test_batch_probabilities_match_single_probabilities_and_propensities(agent_class, problem_type):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    run_steps(env, agent, 20)
    observations, masks = create_batch(env, 6)
    initial_state = agent.state()
    probabilities = agent.batch_probabilities(observations, mask=masks)
    np.testing.assert_equal(agent.state(), initial_state)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert not probabilities[~masks].any()
    single_probabilities = agent.probabilities(observations[0], mask=masks[0], draws=600)
    np.testing.assert_allclose(probabilities[0], single_probabilities, atol=0.08)
    actions, propensities = agent.decide(observations, mask=masks, holdout=0.2)
    expected = 0.8 * probabilities + 0.2 * masks / masks.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(propensities, expected[np.arange(6), actions])


@parametrize_with_arms
def test_decide_respects_mask_and_rejects_invalid_input_without_side_effects(
    agent_class, problem_type
):
    env = create_env(problem_type)
    agent = create_agent(agent_class, env)
    observations, masks = create_batch(env, 10)
    initial_state = agent.state()
    empty_row_masks = masks & (np.arange(10) != 7)[:, None]
    for invalid, message in [
        ({"observations": observations * np.nan}, "observations"),
        ({"observations": observations[0]}, "observations"),
        ({"mask": masks[:3]}, "mask"),
        ({"mask": empty_row_masks}, "row 7"),
        ({"holdout": 1.1}, "holdout"),
    ]:
        with pytest.raises(ValueError, match=message):
            agent.decide(**{"observations": observations} | invalid)
    np.testing.assert_equal(agent.state(), initial_state)
    assert masks[np.arange(10), agent.decide(observations, mask=masks, holdout=0.5).actions].all()
    assert masks[0][agent.decide(observations, mask=masks[0]).actions].all()
    assert agent.decide([]).actions.shape == (0,)


class GumbelAgent(agents.Agent):
    def _scores(self, obs, rng):
        return obs + rng.gumbel(size=3)


def test_batch_methods_use_overridden_hooks():
    softmax = np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum()
    probabilities = GumbelAgent(*create_spaces(3, 3), seed=0).batch_probabilities([[0, 1, 2]] * 20)
    np.testing.assert_allclose(probabilities.mean(axis=0), softmax, atol=0.03)

    class NegatedRewardAgent(agents.LinUCB):
        def _scores(self, obs, rng):
            return np.arange(3.0)

        def _learn(self, obs, action, reward):
            super()._learn(obs, action, -reward)

    agent = agents.FullStart(*create_spaces(1, 3), base=NegatedRewardAgent, alpha=1)
    agent.update_batch([[1]], [0], [1.0])
    assert agent.estimates([1]).mean[0] == pytest.approx(-0.5)
    assert agent.decide(np.ones((9, 1))).actions.tolist() == [2] * 9


def test_batch_methods_raise_if_agent_has_no_probabilities():
    with pytest.raises(NotApplicableError, match="unit ball"):
        create_agent(agents.LinUCB, create_env("ball")).decide([[1]])
    with pytest.raises(NotApplicableError, match="learns inside act"):
        create_agent(
            agents.ArtificialReplay, create_env("arms"), base=agents.UCB1
        ).batch_probabilities([[1]])
