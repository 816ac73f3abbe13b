"""With default arguments, the agents for users' data are invariant to reward scale and offset."""

import dataclasses
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import agents
from agents import LinTS, LinUCB, WarmStart
from bandit_gym import OfflineDataset, UnitBall
from tests.support.builtin_agents import SUPPORTED_PAIRS, parametrize_agents
from tests.support.factories import create_agent, create_env, create_spaces, run_steps

SCALE_INVARIANT_AGENTS = {"HUCB1", "LinTS", "LinUCB", "UCB1", "WarmStart"}


def run_with_scaled_rewards(factory, problem_type, n_offline, scale, offset):
    env = create_env(problem_type, n_offline=n_offline)
    dataset = dataclasses.replace(
        env.offline_dataset, rewards=scale * env.offline_dataset.rewards + offset
    )
    agent = factory(env.observation_space, env.action_space, dataset, seed=0)
    obs = env.reset(seed=0)[0]
    actions = []
    for _ in range(25):
        actions.append(agent.act(obs))
        next_obs, reward, *_ = env.step(actions[-1])
        agent.update(obs, actions[-1], scale * reward + offset)
        obs = next_obs
    return actions


@pytest.mark.parametrize("n_offline", [0, 40])
@parametrize_agents(
    [
        (agent_class, problem_type)
        for agent_class, problem_type in SUPPORTED_PAIRS
        if agent_class.__name__ in SCALE_INVARIANT_AGENTS
    ]
)
def test_affine_reward_transform_gives_same_actions(agent_class, problem_type, n_offline):
    for factory in [agent_class] + [partial(agent_class, drift_precision="auto")] * (
        agent_class is WarmStart
    ):
        expected = run_with_scaled_rewards(factory, problem_type, n_offline, 1, 0)
        for scale_and_offset in [(1e-3, 0), (50, -2000)]:
            actual = run_with_scaled_rewards(factory, problem_type, n_offline, *scale_and_offset)
            np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("name", sorted(SCALE_INVARIANT_AGENTS))
@pytest.mark.statistical
def test_agent_finds_unlogged_best_arm_with_offset_rewards(name):
    rng = np.random.default_rng(0)
    contexts = np.column_stack([rng.normal(size=900), np.ones(900)])
    means = np.array([18, 21, 23])
    logged_actions = (np.arange(600) % 20 == 0).astype(int)
    dataset = OfflineDataset(contexts[:600], logged_actions, rng.normal(means[logged_actions], 0.5))
    agent = getattr(agents, name)(*create_spaces(2, 3), dataset, seed=0)
    actions = []
    for obs in contexts[600:]:
        actions.append(agent.act(obs))
        agent.update(obs, actions[-1], rng.normal(means[actions[-1]], 0.5))
    assert np.mean(np.array(actions) == 2) > 0.8


@pytest.mark.statistical
def test_lints_beats_logging_policy_on_rare_clicks():
    env = gym.make("Clicks-v0", instance_seed=1)
    dataset = env.offline_dataset
    contexts = env.offline_dataset.contexts[:5000]
    expected_rewards = env.expected_rewards(contexts)
    actions = create_agent(LinTS, env).decide(contexts).actions
    agent_regret, logging_regret = (
        np.mean(expected_rewards.max(axis=1) - expected_rewards[np.arange(5000), arms])
        for arms in (actions, dataset.actions[:5000])
    )
    assert agent_regret < 0.5 * logging_regret


def fit_ridge_with_intercept(stacked, rewards):
    """Return the mean and V⁻¹ of (θ, c) by the dense formula, with a flat prior on c."""
    design = np.column_stack([stacked, np.ones(len(stacked))])
    inverse = np.linalg.inv(design.T @ design + np.diag([1.0] * stacked.shape[1] + [0]))
    return inverse @ design.T @ rewards, inverse


def test_default_model_is_ridge_with_unpenalized_intercept():
    rng = np.random.default_rng(0)
    contexts = rng.normal(size=(40, 2))
    arms = rng.integers(3, size=40)
    rewards = rng.normal(7, 2, 40)
    agent = LinUCB(*create_spaces(2, 3), OfflineDataset(contexts, arms, rewards))
    obs = [0.5, -1]
    stacked = np.array(
        [np.kron(np.eye(3)[arm], design) for arm, design in zip(arms, contexts, strict=True)]
    )
    weights, inverse = fit_ridge_with_intercept(stacked, rewards)
    queries = np.column_stack([np.kron(np.eye(3), obs), np.ones(3)])
    stds = rewards.std(ddof=1) * np.sqrt(np.diag(queries @ inverse @ queries.T))
    np.testing.assert_allclose(agent.estimates(obs), [queries @ weights, stds])
    np.testing.assert_allclose(agent.scores(obs), queries @ weights + 2 * stds)


def test_default_action_on_ball_maximizes_upper_bound():
    env = gym.make("BiasedLinear-v0", dim=2, n_offline=0)
    agent = LinUCB(env.observation_space, UnitBall(2), seed=0)
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 2000)
    actions = []
    rewards = []
    for step in range(40):
        actions.append(agent.act([1]).astype(float))
        if step > 2:
            weights, inverse = fit_ridge_with_intercept(np.array(actions[:-1]), rewards)
            scale = max(np.std(rewards, ddof=1), np.sqrt(np.mean(weights[:2] ** 2)))
            points = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), actions[-1]])
            points = np.column_stack([points, np.ones(len(points))])
            bounds = points @ weights + 2 * scale * np.sqrt(np.vecdot(points @ inverse, points))
            assert bounds[-1] > bounds.max() - 0.01
        rewards.append(20 + actions[-1] @ env.theta + rng.normal(0, 0.5))
        agent.update([1], actions[-1], rewards[-1])


def test_reassigned_alpha_equals_constructor_alpha():
    env = create_env("context")
    reassigned = create_agent(LinUCB, env)
    constructed = create_agent(LinUCB, env, alpha=0.1)
    reassigned.alpha = 0.1
    np.testing.assert_array_equal(
        run_steps(env, reassigned, 50)[0], run_steps(env, constructed, 50)[0]
    )
