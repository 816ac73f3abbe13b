"""Populations with known expected rewards, with logging policies and target policies for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from scipy.special import softmax
from sklearn import datasets
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from bandit_gym import OfflineDataset

POPULATION_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class Population:
    """Contexts, their expected rewards of shape (n_contexts, n_arms), and a reward sampler."""

    contexts: np.ndarray
    means: np.ndarray
    sample_rewards: Callable

    def fit_scores(self, rng, sample_count):
        """Return ridge predictions of `means` from `sample_count` contexts, at unit scale."""
        train = rng.integers(len(self.means), size=sample_count)
        scores = Ridge(10).fit(self.contexts[train], self.means[train]).predict(self.contexts)
        return scores / scores.std(axis=1).mean()


class History(NamedTuple):
    """The samples logged so far. `indices` are the contexts' indices in the population."""

    indices: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


def sample_bernoulli(rng, means):
    return (rng.random(len(means)) < means).astype(float)


@cache
def load_classification_population(name):
    """Return a scikit-learn dataset, in which the reward is 1 for the correct class."""
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    contexts = scale(features[:, :: 1 + features.shape[1] // 20])
    return Population(contexts, np.eye(labels.max() + 1)[labels], sample_bernoulli)


@cache
def create_click_population(click_rate, sigma=None):
    """Return a population of clicks. With `sigma`, a click pays a log-normal amount of mean 1."""
    env = gym.make("Clicks-v0", n_arms=4, dim=8, click_rate=click_rate, n_offline=POPULATION_SIZE)
    contexts = env.offline_dataset.contexts

    def sample_spend(rng, means):
        return sample_bernoulli(rng, means) * rng.lognormal(-(sigma**2) / 2, sigma, len(means))

    sampler = sample_bernoulli if sigma is None else sample_spend
    return Population(contexts, env.expected_rewards(contexts), sampler)


@cache
def create_gaussian_population(effect_size):
    """Return a population with sinusoidal means of amplitude `effect_size`, and unit noise."""
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((POPULATION_SIZE, 5))
    means = effect_size * np.sin(contexts @ rng.normal(0, 0.6, (5, 4)) + rng.normal(0, 1, 4))
    return Population(contexts, means, lambda rng, means: means + rng.standard_normal(len(means)))


def compute_greedy_probabilities(scores, epsilon=0.0):
    n_arms = scores.shape[1]
    return (1 - epsilon) * np.eye(n_arms)[scores.argmax(axis=1)] + epsilon / n_arms


# A logging policy maps population indices and the `History` to action probabilities.
def create_first_arm_policy(population, rng, epsilon):
    """Return a logging policy that selects arm 0, or a random arm with probability `epsilon`."""
    probabilities = compute_greedy_probabilities(np.zeros_like(population.means), epsilon)
    return lambda indices, history: probabilities[indices]


def create_uniform_policy(population, rng):
    return create_first_arm_policy(population, rng, epsilon=1)


def create_skewed_policy(population, rng):
    probabilities = softmax(1.5 * population.fit_scores(rng, 8), axis=1)
    return lambda indices, history: probabilities[indices]


def create_epsilon_greedy_policy(population, rng):
    """Return an adaptive logging policy: per-arm ridge regression, with a decaying epsilon."""
    design = np.column_stack([population.contexts, np.ones(len(population.means))])

    def compute_probabilities(indices, history):
        scores = np.zeros(population.means[indices].shape)
        for arm in range(scores.shape[1]):
            x = design[history.indices[history.actions == arm]]
            y = history.rewards[history.actions == arm]
            coefficients = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
            scores[:, arm] = design[indices] @ coefficients
        return compute_greedy_probabilities(scores, (1 + len(history.indices) / 20) ** -0.5)

    return compute_probabilities


def create_thompson_policy(population, rng):
    """Return an adaptive logging policy: context-free Thompson sampling, with no clipping."""
    n_arms = population.means.shape[1]

    def compute_probabilities(indices, history):
        counts = np.bincount(history.actions, minlength=n_arms) + 1
        means = np.bincount(history.actions, history.rewards, n_arms) / counts
        stds = (history.rewards.std() if history.rewards.any() else 1) / np.sqrt(counts)
        best_arms = rng.normal(means, stds, (2000, n_arms)).argmax(axis=1)
        best_counts = np.bincount(best_arms, minlength=n_arms) + 1
        return np.tile(best_counts / best_counts.sum(), (len(indices), 1))

    return compute_probabilities


def sample_dataset(population, create_policy, sample_count, rng, batch_count=20):
    """Return a logged dataset, and each of its samples' index in the population."""
    policy = create_policy(population, rng)
    history = History(*np.zeros((3, 0), int))
    propensities = []
    all_indices = rng.integers(len(population.means), size=sample_count)
    for indices in np.array_split(all_indices, batch_count):
        probabilities = policy(indices, history)
        actions = (probabilities / rng.standard_exponential(probabilities.shape)).argmax(axis=1)
        rewards = population.sample_rewards(rng, population.means[indices, actions])
        batch = History(indices, actions, rewards)
        history = History(*map(np.concatenate, zip(history, batch, strict=True)))
        propensities.append(probabilities[np.arange(len(indices)), actions])
    contexts = population.contexts[all_indices]
    dataset = OfflineDataset(
        contexts, history.actions, history.rewards, np.concatenate(propensities)
    )
    return dataset, all_indices


@cache
def create_target_policies(population):
    """Return action probabilities of shape (n_contexts, n_arms), by policy name."""
    scores = population.fit_scores(np.random.default_rng(0), 200)
    last_arm_scores = np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    return {
        "greedy": compute_greedy_probabilities(scores),
        "soft": softmax(scores, axis=1),
        "one arm": compute_greedy_probabilities(last_arm_scores),
    }


class Scenario(NamedTuple):
    """The factories of a population and of a logging policy, and the size of a log."""

    create_population: Callable
    create_policy: Callable
    sample_count: int


_DIGITS = partial(load_classification_population, "digits")
_CANCER = partial(load_classification_population, "breast_cancer")
_WINE = partial(load_classification_population, "wine")
_RARE_CLICKS = partial(create_click_population, 0.01)
_GAUSSIAN = partial(create_gaussian_population, 1.0)
_RARE_EXPLORATION = partial(create_first_arm_policy, epsilon=0.04)

SCENARIOS = {
    "digits": Scenario(_DIGITS, create_uniform_policy, 1500),
    "digits, skewed": Scenario(_DIGITS, create_skewed_policy, 1500),
    "digits, one arm favored": Scenario(
        _DIGITS, partial(create_first_arm_policy, epsilon=0.2), 1500
    ),
    "cancer, skewed": Scenario(_CANCER, create_skewed_policy, 500),
    "wine, ε-greedy": Scenario(_WINE, create_epsilon_greedy_policy, 600),
    "clicks at 1%": Scenario(_RARE_CLICKS, create_uniform_policy, 5000),
    "clicks at 1%, skewed": Scenario(_RARE_CLICKS, create_skewed_policy, 5000),
    "clicks at 10%, Thompson": Scenario(
        partial(create_click_population, 0.1), create_thompson_policy, 2000
    ),
    "spend, σ = 1": Scenario(
        partial(create_click_population, 0.1, 1.0), create_uniform_policy, 3000
    ),
    "spend, σ = 2": Scenario(
        partial(create_click_population, 0.05, 2.0), create_uniform_policy, 3000
    ),
    "Gaussian, skewed": Scenario(_GAUSSIAN, create_skewed_policy, 1000),
    "Gaussian, Thompson": Scenario(
        partial(create_gaussian_population, 0.1), create_thompson_policy, 1000
    ),
    "three rows, 0/1": Scenario(partial(create_click_population, 0.3), _RARE_EXPLORATION, 300),
    "three rows, Gaussian": Scenario(_GAUSSIAN, _RARE_EXPLORATION, 300),
}
