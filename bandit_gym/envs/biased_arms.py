"""The K-armed bandit with biased offline data of Cheung & Lyu (2024)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ..core import (
    OfflineDataset,
    broadcast_row,
    create_constant_observation_space,
    validate_choice,
    validate_finite_array,
    validate_integer,
)
from .base import BanditEnv, Rounds
from .logging_policy import sample_logged_actions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ARMS = 1_000_000


class BiasedArms(BanditEnv):
    """A context-free bandit whose offline means differ from the true means by a bounded bias.

    Args:
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        n_arms: The number of arms.
        means: The true mean rewards, of shape (n_arms,). By default, uniform samples from [0, 1].
        bias: The distance between the offline and the true mean: a scalar, or shape (n_arms,).
        bias_direction: "random" gives each bias a random sign. "against_best" lowers the optimal
            arm and raises the others. "best_only" lowers the optimal arm and changes no other.
        logged_arm: The arm that the logging policy favors.
        logged_arm_share: The probability of that arm; the other arms are equally likely. By default
            the logging policy is uniform.
        noise_std: The standard deviation of the Gaussian noise; rewards are not clipped to [0, 1].
        render_mode: None or "rgb_array".
    """

    def __init__(
        self,
        *,
        instance_seed: int = 0,
        horizon: int = 2000,
        n_offline: int = 1000,
        n_arms: int = 10,
        means: Any = None,
        bias: Any = 0.1,
        bias_direction: str = "random",
        logged_arm: int = 0,
        logged_arm_share: float | None = None,
        noise_std: float = 0.5,
        render_mode: str | None = None,
    ) -> None:
        n_arms = validate_integer("n_arms", n_arms, 2, MAX_ARMS)
        super().__init__(
            create_constant_observation_space(),
            spaces.Discrete(n_arms),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            noise_std=noise_std,
            render_mode=render_mode,
        )
        if means is None:
            means = self.instance_stream("problem").random(n_arms)
        self.means = validate_finite_array("means of n_arms", means, (n_arms,)).astype(np.float64)
        bounds = validate_finite_array("bias", bias, (n_arms,) if np.ndim(bias) else (), low=0)
        bounds = np.broadcast_to(bounds, n_arms)

        is_optimal = np.arange(n_arms) == self.means.argmax()
        signs = {
            "random": self.instance_stream("bias").choice([-1, 1], n_arms),
            "against_best": np.where(is_optimal, -1, 1),
            "best_only": np.where(is_optimal, -1, 0),
        }
        direction = validate_choice("bias_direction", bias_direction, signs)
        self.offline_means = self.means + bounds * signs[direction]

        actions, get_propensities = sample_logged_actions(self, logged_arm, logged_arm_share)
        propensities = get_propensities(actions)
        rewards = self.offline_means[actions] + self.log_noise()
        contexts = broadcast_row(np.ones(1, np.float32), self.n_offline)
        self.offline_dataset = OfflineDataset(contexts, actions, rewards, propensities, bounds)

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        return Rounds(np.ones((size, 1), np.float32), broadcast_row(self.means, size))

    def plot(self, axes: "Axes") -> None:
        from .rendering.plots import plot_arm_means

        plot_arm_means(axes, self, self.means, self.offline_means)
