"""The wheel bandit of Riquelme et al. (2018), with offline data that can miss the rim."""

from typing import TYPE_CHECKING

import numpy as np
from gymnasium import spaces

from ..core import OfflineDataset, validate_number
from .base import BanditEnv, Rounds
from .logging_policy import sample_logged_actions
from .unit_disk import compute_disk_contexts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_ARMS = 5
SAFE_REWARD = 1.2
BASE_REWARD = 1.0
RIM_REWARD = 50.0


class Wheel(BanditEnv):
    """One arm is optimal inside the unit disk; on the rim, each quadrant has a far better arm.

    Args:
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        delta: The inner radius δ of the rim, which contains a fraction 1 − δ² of the contexts.
        offline_radius: Logged contexts are uniform within this radius; δ by default. At 1 they
            cover the rim.
        logged_arm: The arm that the logging policy favors.
        logged_arm_share: The probability of that arm; the other arms are equally likely. By default
            the logging policy is uniform.
        noise_std: The standard deviation of the Gaussian reward noise.
        render_mode: None or "rgb_array".
    """

    def __init__(
        self,
        *,
        instance_seed: int = 0,
        horizon: int = 2000,
        n_offline: int = 1000,
        delta: float = 0.9,
        offline_radius: float | None = None,
        logged_arm: int = 0,
        logged_arm_share: float | None = None,
        noise_std: float = 0.01,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(
            spaces.Box(-1.0, 1.0, (3,), np.float32),
            spaces.Discrete(N_ARMS),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            noise_std=noise_std,
            render_mode=render_mode,
        )
        self.delta = validate_number("delta", delta, 0, 1)
        # The default has a margin, as float32 rounding could move a logged context onto the rim.
        radius = self.delta * (1 - 1e-6) if offline_radius is None else offline_radius
        radius = validate_number("offline_radius", radius, 0, 1)

        squared_radii, turns = self.instance_stream("log contexts").random((self.n_offline, 2)).T
        contexts = compute_disk_contexts(squared_radii * radius**2, turns)
        actions, get_propensities = sample_logged_actions(self, logged_arm, logged_arm_share)
        propensities = get_propensities(actions)
        rewards = self.expected_rewards(contexts)[np.arange(self.n_offline), actions]
        rewards += self.log_noise()
        self.offline_dataset = OfflineDataset(contexts, actions, rewards, propensities)

    def expected_rewards(self, contexts: np.ndarray) -> np.ndarray:
        """Return the expected rewards for `contexts` (n_samples, 3), shape (n_samples, n_arms)."""
        x1, x2 = contexts[:, :2].T
        quadrants = np.where(x2 >= 0, np.where(x1 >= 0, 1, 2), np.where(x1 < 0, 3, 4))
        on_rim = np.hypot(x1, x2) >= self.delta
        rewards = np.full((len(contexts), N_ARMS), BASE_REWARD)
        rewards[:, 0] = SAFE_REWARD
        rewards[on_rim, quadrants[on_rim]] = RIM_REWARD
        return rewards

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        contexts = compute_disk_contexts(*rng.random((size, 2)).T)
        return Rounds(contexts, self.expected_rewards(contexts))

    def plot(self, axes: "Axes") -> None:
        from .rendering.plots import plot_disk

        plot_disk(axes, self, self.expected_rewards)
