"""The benchmark of Barcelona & Xu's Neural Artificial Replay paper."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ..core import (
    sample_unit_sphere,
    validate_choice,
    validate_finite_array,
    validate_number,
)
from .base import BanditEnv, Rounds
from .log_bias import LogBias, OfflinePopulation, create_noise_rng, sample_informed_arms
from .logging_policy import sample_logged_actions
from .unit_disk import compute_disk_contexts, compute_disk_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ARM_QUADRANTS = (1, 4, 2, 3)
FIGURE_1_WEIGHTS = ((0.09, 0.42), (0.13, -0.49), (-0.43, 0.36), (-0.61, -0.22))
N_ARMS = len(ARM_QUADRANTS)
# The number of online contexts over which `best_arm` is estimated.
_BEST_ARM_SAMPLE_COUNT = 1024


class QuadrantShift(BanditEnv):
    """Four arms on the unit disk, with offline and online contexts in different quadrants.

    Args:
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        offline_quadrant: The quadrant of the logged contexts: 1 to 4, or None for the whole disk.
        online_quadrant: The quadrant of the online contexts: 1 to 4, or None for the whole disk.
        offline_concentration: The probability that a logged context is sampled from
            `offline_quadrant`. Otherwise it is sampled from the whole disk.
        online_concentration: The same probability for online contexts and `online_quadrant`.
        logged_arm: The arm that the logging policy favors.
        logged_arm_share: The probability of that arm; the other arms are equally likely.
        noise_std: The standard deviation of the Gaussian reward noise.
        reward: The expected reward as a function of s = θₐ·x: "cubic" is 10s³ − 2s, "linear" is s.
        weights: "figure1" for the weights in the paper's Figure 1, or an array of shape (4, 2). By
            default they are sampled for each instance.
        reward_shift: The distance between each arm's offline and online weights, in a random
            direction.
        render_mode: None or "rgb_array".
        **log_bias: The keywords of `LogBias`, such as `confounding` or `offline_scale`.

    Attributes:
        best_arm: The arm with the highest mean reward over the online contexts.
    """

    def __init__(
        self,
        *,
        instance_seed: int = 0,
        horizon: int = 1000,
        n_offline: int = 100,
        offline_quadrant: int | None = 1,
        online_quadrant: int | None = 4,
        offline_concentration: float = 1.0,
        online_concentration: float = 1.0,
        logged_arm: int = 1,
        logged_arm_share: float = 0.8,
        noise_std: float = 0.1,
        reward: str = "cubic",
        weights: Any = None,
        reward_shift: float = 0.0,
        render_mode: str | None = None,
        **log_bias: Any,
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
        self.reward = validate_choice("reward", reward, ["cubic", "linear"])
        self._online_region = _validate_region("online", online_quadrant, online_concentration)
        offline_region = _validate_region("offline", offline_quadrant, offline_concentration)
        shift = validate_number("reward_shift", reward_shift, 0)
        self.log_bias = LogBias(**log_bias)

        self.weights = self._resolve_weights(weights)
        directions = sample_unit_sphere(self.instance_stream("bias"), N_ARMS, 2)
        self.offline_weights = self.weights + shift * directions

        rng = self.instance_stream("best arm")
        online_contexts = _sample_contexts(rng, _BEST_ARM_SAMPLE_COUNT, *self._online_region)
        self.best_arm = int(self.expected_rewards(online_contexts).mean(axis=0).argmax())

        context_rng = self.instance_stream("log contexts")
        contexts = _sample_contexts(context_rng, self.n_offline, *offline_region)
        logged = sample_logged_actions(self, logged_arm, logged_arm_share)
        dataset = self.log_bias.create_dataset(self, self._create_population(contexts), logged)
        # A bias bound exists only for linear rewards, where θ stacks the weights of all arms.
        has_bound = reward == "linear" and self.log_bias == LogBias()
        bias_bound = shift * N_ARMS**0.5 if has_bound else None
        self.offline_dataset = replace(dataset, bias_bound=bias_bound)

    def expected_rewards(self, contexts: np.ndarray) -> np.ndarray:
        """Return the online expected rewards for `contexts` (n_samples, 3), as (n_samples, 4)."""
        return self._compute_means(self.weights, contexts)

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        contexts = _sample_contexts(rng, size, *self._online_region)
        return Rounds(contexts, self.expected_rewards(contexts))

    def plot(self, axes: "Axes") -> None:
        from .rendering.plots import plot_disk

        plot_disk(axes, self, self.expected_rewards, self.weights)

    def _create_population(self, contexts: np.ndarray) -> OfflinePopulation:
        """Return the offline reward distribution at `contexts`, of shape (n_samples, 3)."""
        independent_weights = compute_disk_points(
            *self.instance_stream("related").random((2, N_ARMS))
        )
        means = self.log_bias.mix_effects(
            self._compute_means(self.offline_weights, contexts),
            self._compute_means(independent_weights, contexts),
        )

        def sample_noise_scores(draw_index: int) -> np.ndarray:
            return create_noise_rng(self, draw_index).standard_normal(len(contexts))

        def sample_rewards(arms: np.ndarray, retention: np.ndarray, draw_index: int) -> np.ndarray:
            arm_means = means[np.arange(len(arms)), arms]
            arm_means -= (1 - retention) * (arm_means - means.min(axis=1))
            return arm_means + self.noise_std * sample_noise_scores(draw_index)

        informed_arms = sample_informed_arms(self, sample_noise_scores(0))
        return OfflinePopulation(contexts, self.best_arm, informed_arms, sample_rewards)

    def _compute_means(self, weights: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """Return the expected rewards under `weights` (4, 2), of shape (n_samples, 4)."""
        score = contexts[:, :1] * weights[:, 0] + contexts[:, 1:2] * weights[:, 1]
        return score * (10 * score * score - 2) if self.reward == "cubic" else score

    def _resolve_weights(self, weights: Any) -> np.ndarray:
        """Return the array of shape (4, 2) that the constructor's `weights` specifies."""
        if weights is None:
            squared_radii, turns = self.instance_stream("problem").random((2, N_ARMS))
            return compute_disk_points(squared_radii, (np.array(ARM_QUADRANTS) - 1 + turns) / 4)
        if isinstance(weights, str):
            validate_choice("weights, if not None or an array,", weights, ["figure1"])
            return np.array(FIGURE_1_WEIGHTS)
        return validate_finite_array("weights", weights, (N_ARMS, 2)).astype(np.float64)


def _validate_region(phase: str, quadrant: Any, concentration: Any) -> tuple[int | None, float]:
    """Return the validated `quadrant` and `concentration` of the "offline" or "online" `phase`."""
    quadrant = validate_choice(f"{phase}_quadrant", quadrant, [1, 2, 3, 4, None])
    return quadrant, validate_number(f"{phase}_concentration", concentration, 0, 1)


def _sample_contexts(
    rng: np.random.Generator, sample_count: int, quadrant: int | None, concentration: float
) -> np.ndarray:
    """Return shape (sample_count, 3), restricted to `quadrant` with probability `concentration`."""
    squared_radii, turns, uniform_draws = rng.random((sample_count, 3)).T
    if quadrant is not None:
        turns = np.where(uniform_draws < concentration, (quadrant - 1 + turns) / 4, turns)
    return compute_disk_contexts(squared_radii, turns)
