"""Synthetic samples, and helpers that fit and score reward models on them."""

import numpy as np

from agents.core.samples import Samples
from bandit_gym import Problem
from tests.support.factories import create_spaces


def create_problem(dim, n_arms):
    """Return a problem with context vectors of length `dim`."""
    return Problem(*create_spaces(dim, n_arms))


def compute_linear_rewards(features, arms):
    """Return expected rewards whose slope in the first feature is the arm index."""
    return features[:, 0] * arms


def create_samples(reward_function, count, dim=4, n_arms=3, noise_std=0.1, seed=0):
    """Return uniform features and arms, with rewards `reward_function(features, arms)` + noise."""
    rng = np.random.default_rng(seed)
    features = rng.uniform(-1, 1, (count, dim))
    arms = rng.integers(n_arms, size=count)
    noise = noise_std * rng.standard_normal(count)
    return Samples(arms, features, reward_function(features, arms) + noise)


def create_two_arm_samples(count):
    """Return samples that alternate between two arms, with three Gaussian features."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(count, 3))
    return Samples(np.arange(count) % 2, features, 20 + features[:, 0] + rng.normal(size=count))


def fit_model(model_class, samples):
    """Return a new `model_class` that has learned `samples`."""
    model = model_class(create_problem(samples.features.shape[1], samples.models.max() + 1), seed=0)
    model.learn(samples)
    return model


def compute_test_error(model, reward_function):
    """Return the standard deviation of `model`'s errors on new, noiseless samples."""
    samples = create_samples(reward_function, 400, model.problem.dim, model.problem.n_arms, 0, 9)
    means = model.predict(samples.features).mean[range(400), samples.models]
    return (means - samples.rewards).std()
