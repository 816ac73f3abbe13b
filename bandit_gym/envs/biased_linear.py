"""The benchmark of "Regret Analysis of Hybrid Linear Bandits with Biased Offline Data"."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ..core import (
    OfflineDataset,
    UnitBall,
    broadcast_row,
    create_constant_observation_space,
    sample_unit_ball,
    sample_unit_sphere,
    validate_array_size,
    validate_choice,
    validate_finite_array,
    validate_integer,
    validate_number,
)
from .base import BanditEnv, Rounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DIM = 10_000
MAX_HYPERCUBE_DIM = 12
DEFAULT_N_ARMS = 20


class BiasedLinear(BanditEnv):
    """A linear bandit whose offline rewards follow a parameter at distance `bias` from θ*.

    Args:
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        dim: The number of features, up to 10,000.
        bias: The distance V = ‖θ_off − θ*‖.
        noise_std: The standard deviation of the Gaussian reward noise.
        action_set: "ball", "fixed" or "hypercube".
        n_arms: The number of arms if `action_set` is "fixed"; 20 by default.
        offline_spectrum: Scale factors from 0 to 1 for the logged features, of shape (dim,). Zeros
            make the offline design matrix rank-deficient.
        render_mode: None or "rgb_array".
    """

    def __init__(
        self,
        *,
        instance_seed: int = 0,
        horizon: int = 2000,
        n_offline: int = 1000,
        dim: int = 10,
        bias: float = 0.1,
        noise_std: float = 0.5,
        action_set: str = "ball",
        n_arms: int | None = None,
        offline_spectrum: Any = None,
        render_mode: str | None = None,
    ) -> None:
        dim = validate_integer("dim", dim, 1, MAX_DIM)
        super().__init__(
            *_create_spaces(action_set, dim, n_arms),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            noise_std=noise_std,
            render_mode=render_mode,
        )
        bias = validate_number("bias", bias, 0)
        spectrum = np.ones(dim) if offline_spectrum is None else offline_spectrum
        spectrum = validate_finite_array("offline_spectrum", spectrum, (dim,), 0, 1)

        self.theta = sample_unit_ball(self.instance_stream("problem"), 1, dim)[0]
        direction = sample_unit_sphere(self.instance_stream("bias"), 1, dim)[0]
        self.offline_theta = self.theta + bias * direction

        action_rng = self.instance_stream("log actions")
        if action_set == "ball":
            self._observation = context = np.ones(1, np.float32)
            self._payoff = self.theta
            points = sample_unit_ball(action_rng, self.n_offline, dim)
            features = actions = (points * spectrum).astype(np.float32)
            propensities = None
        else:
            self._observation = self._create_arm_features(action_set).astype(np.float32)
            self._payoff = (self._observation * self.theta).sum(axis=1)
            context = (self._observation * spectrum).astype(np.float32)
            actions = action_rng.integers(len(context), size=self.n_offline)
            features = context[actions]
            propensities = np.full(self.n_offline, 1 / len(context))
        rewards = (features * self.offline_theta).sum(axis=1) + self.log_noise()
        contexts = broadcast_row(context, self.n_offline)
        self.offline_dataset = OfflineDataset(contexts, actions, rewards, propensities, bias)

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        return Rounds(broadcast_row(self._observation, size), broadcast_row(self._payoff, size))

    def plot(self, axes: "Axes") -> None:
        from .rendering.plots import plot_parameter_plane

        plot_parameter_plane(axes, self, self.theta, self.offline_theta)

    def _create_arm_features(self, action_set: str) -> np.ndarray:
        """Return one unit vector per arm, of shape (n_arms, dim)."""
        dim = self.problem.dim
        if action_set == "hypercube":
            return np.array(list(product([-1, 1], repeat=dim))) / np.sqrt(dim)
        return sample_unit_sphere(self.instance_stream("arms"), self.problem.n_arms, dim)


def _create_spaces(
    action_set: str, dim: int, n_arms: int | None
) -> tuple[spaces.Box, spaces.Space]:
    """Validate the arguments, and return the observation space and the action space."""
    validate_choice("action_set", action_set, ["ball", "fixed", "hypercube"])
    if n_arms is not None and action_set != "fixed":
        raise ValueError(f'n_arms requires action_set="fixed", got action_set={action_set!r}')
    if action_set == "ball":
        return create_constant_observation_space(), UnitBall(dim)
    if action_set == "hypercube":
        n_arms = 2 ** validate_integer("dim of a hypercube", dim, 1, MAX_HYPERCUBE_DIM)
        bound = 1 / np.sqrt(dim)
    else:
        n_arms = validate_integer("n_arms", DEFAULT_N_ARMS if n_arms is None else n_arms, 1)
        validate_array_size("an observation of n_arms × dim", n_arms, dim)
        bound = 1.0
    return spaces.Box(-bound, bound, (n_arms, dim), np.float32), spaces.Discrete(n_arms)
