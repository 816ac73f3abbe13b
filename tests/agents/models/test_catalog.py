"""What `CatalogModel` learns, through the agents that use it."""

import numpy as np
import pytest
from gymnasium import spaces
from sklearn.linear_model import LogisticRegression

import agents
from bandit_gym import Catalog, OfflineDataset

OBSERVATION_SPACE = spaces.Box(-np.inf, np.inf, (3,))


def fit_agent(arm_features, contexts, actions, rewards, positions=None, **settings):
    log = OfflineDataset(contexts, actions, rewards, positions=positions)
    return agents.EpsilonGreedy(OBSERVATION_SPACE, Catalog(arm_features), log, seed=0, **settings)


def sample_log(arm_count, sample_count):
    """Return a generator, arm features, contexts and uniformly random actions."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(arm_count, 4))
    return (
        rng,
        features,
        rng.normal(size=(sample_count, 3)),
        rng.integers(arm_count, size=sample_count),
    )


def test_new_arm_starts_from_interaction_of_its_features():
    rng, features, contexts, actions = sample_log(80, 2000)
    rewards = contexts[:, 0] * features[actions, 1] + rng.normal(size=2000)
    agent = fit_agent(features, contexts, actions, rewards)
    for value in (1.5, -1.5):
        agent.add_arm(features=[0, value, 0, 0])
    np.testing.assert_allclose(agent.estimates([1, 0, 0]).mean[-2:], [1.5, -1.5], atol=0.3)
    # The worse new arm gets no forced exploration.
    assert agent.probabilities([1, 0, 0], mask=[0, 1, 81])[81] == pytest.approx(0.05 / 3)


def test_uninformative_features_are_ignored_and_own_effects_are_learned():
    rng, features, contexts, actions = sample_log(100, 3000)
    actions %= 50
    levels, slopes = rng.normal(size=(2, 100))
    rewards = levels[actions] + slopes[actions] * contexts[:, 0] + rng.normal(0, 0.5, 3000)
    means, stds = fit_agent(features, contexts, actions, rewards).estimates([1, 0, 0])
    assert (means - levels - slopes)[:50].std() < 0.2
    assert means[50:].std() < 0.4
    assert stds[50:].mean() == pytest.approx(2**0.5, rel=0.25)


def test_position_effect_is_not_credited_to_arms():
    rng, _, contexts, actions = sample_log(2, 20_000)
    positions = np.where(rng.random(20_000) < 0.9, actions, 1 - actions)
    rewards = rng.random(20_000) < np.array([0.2, 0.3])[actions] * np.array([1, 0.3])[positions]
    oracle = LogisticRegression(C=1e6).fit(np.column_stack([actions, positions]), rewards)
    expected = oracle.predict_proba([[0, 0], [1, 0]])[:, 1]
    actual, confounded = (
        fit_agent(np.zeros((2, 0)), contexts, actions, rewards, slots).estimates([0, 0, 0]).mean
        for slots in (positions, None)
    )
    np.testing.assert_allclose(actual, expected, atol=0.01)
    assert (actual.argmax(), confounded.argmax()) == (1, 0)


def test_estimates_are_equivariant_to_units():
    rng, features, contexts, actions = sample_log(20, 300)
    rewards = contexts[:, 0] * features[actions, 1] + rng.normal(size=300)
    expected = fit_agent(features, contexts, actions, rewards).estimates(contexts[0])
    agent = fit_agent(1e4 * features + 7, contexts / 1e3 - 1, actions, 50 * rewards + 9)
    means, stds = agent.estimates(contexts[0] / 1e3 - 1)
    np.testing.assert_allclose([(means - 9) / 50, stds / 50], expected, atol=1e-3)


def test_sample_between_refits_updates_only_its_arm():
    rng, features, contexts, actions = sample_log(20, 500)
    agent = fit_agent(features, contexts, actions, features[actions, 0] + rng.normal(size=500))
    before = agent.estimates(contexts[0])
    arm = abs(before.mean - agent.model.reward_range.mean()).argmin()  # The link is linear there.
    agent.update(contexts[0], arm, before.mean[arm] + 1)
    means, stds = agent.estimates(contexts[0])
    agent.update(contexts[0], arm, means[arm])
    assert agent.estimates(contexts[0]).std[arm] < stds[arm]
    assert np.flatnonzero(means != before.mean).tolist() == [arm]
    # The Kalman gain for a noise variance of 1.
    gain = before.std[arm] ** 2 / (before.std[arm] ** 2 + 1)
    assert means[arm] - before.mean[arm] == pytest.approx(gain, rel=0.15)


def test_outlying_reward_does_not_hide_the_signal():
    _, features, contexts, actions = sample_log(20, 1000)
    agent = fit_agent(features, contexts, actions, np.append(1e12, features[actions[1:], 0]))
    assert (agent.estimates([0, 0, 0]).mean - features[:, 0]).std() < 0.15


def test_buffer_is_bounded():
    rng, features, contexts, actions = sample_log(5, 300)
    for rewards in (np.zeros(300), rng.random(300)):
        assert fit_agent(features, contexts, actions, rewards, max_rows=50).model.buffer.size == 50
