"""The `LogBias` keywords, in each environment that takes them."""

from functools import partial

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bandit_gym  # noqa: F401

SAMPLE_COUNT = 30_000
_FEATURES = np.random.default_rng(0).standard_normal((4000, 3))
_NOISE = np.random.default_rng(1).gumbel(size=(4000, 3))
_LABELS = (_FEATURES + _NOISE + np.array([0.8, 0, 0])).argmax(axis=1)
TABLE = pd.DataFrame(_FEATURES, columns=list("abc")).assign(label=_LABELS)
ENVS = {
    "Clicks-v0": {"n_arms": 4, "dim": 4, "click_rate": 0.1},
    "Classification-v0": {"data": TABLE, "label": "label", "context_shift": 0},
    "QuadrantShift-v0": {"offline_quadrant": 4, "logged_arm_share": 0.4, "noise_std": 0.5},
}
ALL_BIASES = {
    "offline_similarity": 0.7,
    "confounding": 0.5,
    "log_kind": "unfair",
    "proxy_draws": 3,
    "unrecorded_share": 0.2,
    "offline_scale": 2,
    "offline_offset": 1,
}


@pytest.fixture(params=ENVS)
def create_env(request):
    return partial(gym.make, request.param, n_offline=SAMPLE_COUNT, **ENVS[request.param])


def get_true_means(env):
    """Return the online expected rewards at the logged contexts, of shape (n_samples, n_arms)."""
    if env.spec.name == "Classification":
        return np.eye(3)[_LABELS[env.logged_rows]]
    return env.expected_rewards(env.offline_dataset.contexts)


def compute_arm_means(dataset, weights=1.0):
    weights = weights * np.ones(len(dataset))
    totals = np.bincount(dataset.actions, weights * dataset.rewards)
    return totals / np.bincount(dataset.actions, weights)


def test_biases_preserve_online_rounds_and_dataset_prefixes(create_env):
    clean = create_env(n_offline=0)
    empty, short, long = (create_env(n_offline=n, **ALL_BIASES) for n in (0, 50, 500))
    for column in ("contexts", "actions", "rewards", "propensities"):
        expected = getattr(long.offline_dataset, column)[:50]
        assert_array_equal(getattr(short.offline_dataset, column), expected)
    for env in (empty, long):
        np.testing.assert_equal(env.reset(seed=1), clean.reset(seed=1))
        for _ in range(20):
            np.testing.assert_equal(env.step(1), clean.step(1))


def test_unrecorded_rewards_are_zeroed_before_scale_and_offset(create_env):
    clean = create_env().offline_dataset.rewards
    biased = create_env(unrecorded_share=0.6, offline_scale=2, offline_offset=1).offline_dataset
    is_unrecorded = biased.rewards == 1
    assert is_unrecorded[clean != 0].mean() == pytest.approx(0.6, abs=0.03)
    assert_allclose(biased.rewards[~is_unrecorded], 2 * clean[~is_unrecorded] + 1)


def test_propensities_remove_confounding_bias(create_env):
    env = create_env(confounding=0.6)
    dataset = env.offline_dataset
    expected = get_true_means(env).mean(axis=0)
    naive_error = abs(compute_arm_means(dataset) - expected).max()
    weighted_error = abs(compute_arm_means(dataset, 1 / dataset.propensities) - expected).max()
    assert weighted_error < 0.25 * naive_error
    assert_allclose(np.bincount(dataset.actions, 1 / dataset.propensities), len(dataset), rtol=0.1)


def test_permuted_log_gives_each_arm_the_rewards_of_another(create_env):
    env = create_env(log_kind="permuted")
    dataset = env.offline_dataset
    means = get_true_means(env)
    arms = np.arange(means.shape[1])
    errors = np.eye(len(arms))[dataset.actions].T @ (dataset.rewards[:, None] - means) ** 2
    assert sorted(errors.argmin(axis=1)) == list(arms)
    assert (errors.argmin(axis=1) != arms).all()


def test_unfair_log_removes_three_quarters_of_best_arm_reward(create_env):
    clean = create_env().offline_dataset
    env = create_env(log_kind="unfair")
    means = get_true_means(env)
    assert env.best_arm == means.mean(axis=0).argmax()
    is_best = clean.actions == env.best_arm
    rewards = env.offline_dataset.rewards
    assert_array_equal(rewards[~is_best], clean.rewards[~is_best])
    minimum = 0 if env.spec.name == "Clicks" else means.min(axis=1)
    ratio = (rewards - minimum)[is_best].mean() / (clean.rewards - minimum)[is_best].mean()
    assert ratio == pytest.approx(0.25, abs=0.04)


def test_proxy_reward_is_maximum_of_independent_draws(create_env):
    clean = create_env().offline_dataset
    env = create_env(proxy_draws=2)
    means = get_true_means(env)[np.arange(len(clean)), clean.actions]
    if env.spec.name == "QuadrantShift":
        expected = means + env.noise_std / np.sqrt(np.pi)
    elif env.spec.name == "Clicks":
        expected = 1 - (1 - means) ** 2
    else:
        second = env.examples.class_probabilities[env.logged_rows, clean.actions]
        expected = 1 - (1 - means) * (1 - second)
    assert (env.offline_dataset.rewards >= clean.rewards).all()
    assert env.offline_dataset.rewards.mean() == pytest.approx(expected.mean(), abs=0.01)


@pytest.mark.statistical
@pytest.mark.parametrize("similarity", [0, 0.7])
def test_similarity_is_slope_of_offline_on_online_rewards(create_env, similarity):
    covariances = np.zeros(2)
    for seed in range(20):
        env = create_env(instance_seed=seed, n_offline=3000, offline_similarity=similarity)
        dataset = env.offline_dataset
        means = get_true_means(env)[np.arange(len(dataset)), dataset.actions]
        covariances += np.cov(means, dataset.rewards)[0]
    assert covariances[1] / covariances[0] == pytest.approx(similarity, abs=0.2)


def test_bias_bound_is_omitted_if_it_does_not_cover_the_bias():
    create_env = partial(gym.make, "QuadrantShift-v0", reward="linear")
    assert create_env().offline_dataset.bias_bound == 0
    assert create_env(offline_scale=2).offline_dataset.bias_bound is None


@pytest.mark.parametrize("keyword", ALL_BIASES)
def test_invalid_value_raises_error_with_keyword(create_env, keyword):
    with pytest.raises(ValueError, match=keyword):
        create_env(n_offline=0, **{keyword: np.nan})
