"""The biases of an offline dataset, shared by the environments that take `**log_bias`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..core import OfflineDataset, validate_choice, validate_integer, validate_number
from .base import BanditEnv
from .logging_policy import LoggedActions, sample_cyclic_permutation

# With log_kind="unfair", the best arm retains this fraction of its reward above the minimum.
UNFAIR_RETENTION = 0.25
# The correlation between a sample's reward noise and the confounding variable.
CONFOUNDER_CORRELATION = 0.7
MAX_PROXY_DRAWS = 100


class OfflinePopulation(NamedTuple):
    """The environment-specific inputs of `LogBias.create_dataset`.

    Attributes:
        contexts: Shape (n_samples, dim).
        best_arm: The arm with the highest mean online reward.
        informed_arms: The arms that a confounded logging policy selects, of shape (n_samples,).
        sample_rewards: Maps (arms, retention, draw_index) to rewards, all arrays of shape
            (n_samples,). `retention` multiplies the expected reward above the minimum reward.
            `draw_index` 0 is the sample's outcome, and each other index an independent draw.
    """

    contexts: np.ndarray
    best_arm: int
    informed_arms: np.ndarray
    sample_rewards: Callable[[np.ndarray, np.ndarray, int], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class LogBias:
    """The keywords that bias an offline dataset. They combine, and apply in this order.

    Attributes:
        offline_similarity: The similarity of the offline and online reward functions, from 0
            (unrelated) to 1 (equal).
        confounding: The probability that the logging policy selects an arm from an unobserved
            variable that affects the reward. The propensities are conditional on that variable.
        log_kind: "clean"; "permuted" gives each arm the rewards of another; "unfair" removes three
            quarters of the reward of the environment's `best_arm`.
        proxy_draws: The logged reward is the maximum of this many draws, from 1 to 100.
        unrecorded_share: The probability that a reward is replaced with 0.
        offline_scale: The factor of every logged reward.
        offline_offset: The constant that is then added to every logged reward.
    """

    offline_similarity: float = 1.0
    confounding: float = 0.0
    log_kind: str = "clean"
    proxy_draws: int = 1
    unrecorded_share: float = 0.0
    offline_scale: float = 1.0
    offline_offset: float = 0.0

    def __post_init__(self) -> None:
        for name in ("offline_similarity", "confounding", "unrecorded_share"):
            validate_number(name, getattr(self, name), 0, 1)
        validate_choice("log_kind", self.log_kind, ["clean", "permuted", "unfair"])
        validate_integer("proxy_draws", self.proxy_draws, 1, MAX_PROXY_DRAWS)
        validate_number("offline_scale", self.offline_scale)
        validate_number("offline_offset", self.offline_offset)

    def mix_effects(self, online: np.ndarray, independent: np.ndarray) -> np.ndarray:
        """Return effects that have the correlation `offline_similarity` with `online`.

        `independent` is an independent draw from the zero-mean distribution of `online`.
        """
        similarity = self.offline_similarity
        return similarity * online + np.sqrt(1 - similarity**2) * independent

    def create_dataset(
        self, env: BanditEnv, population: OfflinePopulation, logged: LoggedActions
    ) -> OfflineDataset:
        """Return the dataset with every bias but `offline_similarity`, which `population` has.

        Args:
            env: Provides the arm count and the generators.
            population: The logged contexts and their reward distribution.
            logged: The actions of the logging policy without confounding.
        """
        draws = env.instance_stream("log bias").random((len(logged.actions), 2))
        actions = np.where(draws[:, 0] < self.confounding, population.informed_arms, logged.actions)
        propensities = (1 - self.confounding) * logged.get_propensities(actions)
        propensities += self.confounding * (actions == population.informed_arms)

        arms = actions
        if self.log_kind == "permuted":
            arms = sample_cyclic_permutation(env.instance_stream("bias"), env.problem.n_arms)[arms]
        is_penalized = (self.log_kind == "unfair") & (actions == population.best_arm)
        retention = np.where(is_penalized, UNFAIR_RETENTION, 1.0)
        rewards = population.sample_rewards(arms, retention, 0)
        for draw_index in range(1, self.proxy_draws):
            rewards = np.maximum(rewards, population.sample_rewards(arms, retention, draw_index))
        rewards = np.where(draws[:, 1] < self.unrecorded_share, 0.0, rewards)
        rewards = self.offline_scale * rewards + self.offline_offset
        return OfflineDataset(population.contexts, actions, rewards, propensities)


def create_noise_rng(env: BanditEnv, draw_index: int) -> np.random.Generator:
    """Return the generator of the logged reward noise for `draw_index`."""
    return env.instance_stream(f"proxy noise {draw_index}" if draw_index else "log noise")


def sample_informed_arms(env: BanditEnv, noise_scores: np.ndarray) -> np.ndarray:
    """Return each sample's arm, as a quantile bin of a variable that correlates with its noise.

    Args:
        env: Provides the arm count and the generators.
        noise_scores: The reward noise as standard normal values, of shape (n_samples,).
    """
    n_arms = env.problem.n_arms
    residuals = env.instance_stream("confounder").standard_normal(len(noise_scores))
    correlation = CONFOUNDER_CORRELATION
    confounder = correlation * noise_scores + np.sqrt(1 - correlation**2) * residuals
    bins = np.minimum(ndtr(confounder) * n_arms, n_arms - 1).astype(int)
    return env.instance_stream("confounded arms").permutation(n_arms)[bins]
