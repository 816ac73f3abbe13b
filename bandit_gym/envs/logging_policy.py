"""Sampling functions for the offline datasets of the environments."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core import validate_integer, validate_number
from .base import BanditEnv


class LoggedActions(NamedTuple):
    """A sample from a logging policy.

    Attributes:
        actions: Shape (n_samples,).
        get_propensities: Maps one arm per sample to its probability under the policy.
    """

    actions: np.ndarray
    get_propensities: Callable[[np.ndarray], np.ndarray]


def sample_logged_actions(
    env: BanditEnv, logged_arm: int, logged_arm_share: float | None
) -> LoggedActions:
    """Sample from a context-free logging policy that favors one arm.

    Args:
        env: Provides the arm count, the sample count and the generator.
        logged_arm: The index of the favored arm.
        logged_arm_share: Its probability; the other arms are equally likely. None is uniform.
    """
    n_arms = env.problem.n_arms
    arm = validate_integer("logged_arm", logged_arm, 0, n_arms - 1)
    probability = 1 / n_arms if logged_arm_share is None else logged_arm_share
    probability = validate_number("logged_arm_share", probability, 0, 1)
    probabilities = np.full(n_arms, (1 - probability) / (n_arms - 1))
    probabilities[arm] = probability
    actions = env.instance_stream("log actions").choice(n_arms, env.n_offline, p=probabilities)
    return LoggedActions(actions, probabilities.take)


def sample_cyclic_permutation(rng: np.random.Generator, size: int) -> np.ndarray:
    """Return a permutation of `range(size)` that is a single cycle, so has no fixed point."""
    cycle = rng.permutation(size)
    return np.roll(cycle, 1)[cycle.argsort()]
