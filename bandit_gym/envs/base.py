"""The base class of all environments: seeding, stepping and regret."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from ..core import (
    MAX_VALUES,
    OfflineDataset,
    Problem,
    create_rng,
    validate_array_size,
    validate_choice,
    validate_integer,
    validate_number,
)
from .rounds import BLOCK_SIZE, NoisyRounds, RoundBlock, Rounds, validate_noise, validate_rounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BanditEnv(gym.Env[np.ndarray, Any], ABC):
    """A bandit environment with an offline dataset. One episode spans the whole horizon.

    A subclass calls `__init__`, samples its parameters from `instance_stream`, sets
    `offline_dataset` and implements `draw_rounds`.

    Args:
        observation_space: A float32 Box of shape (dim,) or (n_arms, dim).
        action_space: `Discrete(n_arms)` or a `UnitBall`.
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of steps in an episode.
        n_offline: The number of samples that the subclass should put in `offline_dataset`.
        noise_std: The standard deviation of the Gaussian noise in `draw_noise` and `log_noise`.
        render_mode: None or "rgb_array".
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012
    offline_dataset: OfflineDataset

    def __init__(
        self,
        observation_space: gym.spaces.Box,
        action_space: gym.spaces.Space,
        *,
        instance_seed: int = 0,
        horizon: int = 1000,
        n_offline: int = 100,
        noise_std: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.problem = Problem(observation_space, action_space)
        if np.size(instance_seed) > 1:
            raise ValueError(
                "instance_seed must be one integer: Gymnasium's sync and async modes pass the same "
                "keywords to every sub-environment. For one seed each, omit vectorization_mode, or "
                "use gym.vector.SyncVectorEnv([partial(gym.make, id, instance_seed=s) for s in …])"
            )
        self.instance_seed = validate_integer("instance_seed", instance_seed)
        self.horizon = validate_integer("horizon", horizon, 1, MAX_VALUES)
        self.n_offline = validate_integer("n_offline", n_offline)
        self.noise_std = validate_number("noise_std", noise_std, 0)
        self.render_mode = validate_choice("render_mode", render_mode, [None, "rgb_array"])
        validate_array_size("a dataset of n_offline samples", self.n_offline, self.problem.dim + 3)
        # The (observation, action, regret) of each step; recorded only if `render_mode` is set.
        self.history: list[tuple[np.ndarray, Any, float]] = []
        # Private names are mangled, so that a subclass cannot overwrite them by accident.
        self.__remaining_steps = self.__drawn_round_count = 0

    @abstractmethod
    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        """Sample and return the next block of online rounds.

        Args:
            rng: The generator for contexts.
            size: The suggested number of rounds. Any positive number may be returned, provided
                that it does not depend on `horizon`.
        """

    def draw_noise(self, rng: np.random.Generator, rounds: Rounds) -> np.ndarray:
        """Sample the reward noise: each reward minus its expectation.

        Args:
            rng: The generator for noise.
            rounds: The result of `draw_rounds`.

        Returns:
            Shape (n_rounds, n_arms), or (n_rounds, 1) if all arms have the same noise.
        """
        return self.noise_std * rng.standard_normal((len(rounds.payoffs), 1))

    def plot(self, axes: "Axes") -> None:
        """Plot the problem, the dataset and `history` on `axes`; by default, action frequencies."""
        from .rendering.plots import plot_action_frequencies

        plot_action_frequencies(axes, self)

    def instance_stream(self, purpose: str) -> np.random.Generator:
        """Return a new generator seeded by `instance_seed` and `purpose`.

        Sample from each generator in one call, so that a smaller dataset is a prefix of a larger.

        Args:
            purpose: The stream's name. Different names give independent streams.
        """
        return create_rng(self.instance_seed, f"instance {purpose}")

    def upcoming_steps(self, size: int) -> np.ndarray:
        """Return the step indices of the next `size` rounds, of shape (size,).

        Call it in `draw_rounds` of a non-stationary environment. Every episode starts at step 0.
        """
        return np.arange(self.__drawn_round_count, self.__drawn_round_count + size)

    def log_noise(self) -> np.ndarray:
        """Return Gaussian noise of scale `noise_std` for the logged rewards, shape (n_offline,)."""
        return self.noise_std * self.instance_stream("log noise").standard_normal(self.n_offline)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode of the same problem instance.

        Args:
            seed: The seed of the online contexts and noise only.
            options: Not supported; must be None or empty.

        Returns:
            The first observation, and an `info` with `instance_seed` and any `action_mask`.
        """
        if options:
            raise ValueError(f"reset takes no options, got {options!r}; pass keywords to gym.make")
        self.start_streams(seed)
        self.__remaining_steps = self.horizon
        self.__cumulative_regret = 0.0
        self.history = []
        self.__start_block()
        info = {"instance_seed": self.instance_seed}
        return self.__block.build_observation(0, info), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Apply `action` to the current round.

        Returns:
            The next observation, the reward, `terminated` (always False), `truncated` (True at the
            horizon), and an `info` that describes the completed round. If the environment has
            masks, its `action_mask` marks the arms available for the next observation.
        """
        if not self.__remaining_steps:
            raise gym.error.ResetNeeded("no episode is running: call reset() before step()")
        block = self.__block
        index = self.__round_index
        if not (type(action) is int and 0 <= action < self.problem.n_arms):  # Inlined fast path.
            action = self.problem.checked_action(action)
        expected_reward = self.problem.expected_reward(block.payoffs, index, action)
        reward = expected_reward + block.noise.item(index, action if block.has_per_arm_noise else 0)
        info = block.build_info(index, action, expected_reward, self.__cumulative_regret)
        self.__cumulative_regret = info["cumulative_regret"]
        if self.render_mode:
            self.history.append((block.observations[index], action, info["regret"]))

        self.__remaining_steps -= 1
        self.__round_index += 1
        if self.__round_index == block.size:
            self.__start_block()
        observation = self.__block.build_observation(self.__round_index, info)
        return observation, reward, False, not self.__remaining_steps, info

    def get_expected_reward(self, action: Any) -> float:
        """Return the expected reward of `action` in the current round. Agents never call this."""
        action = self.problem.checked_action(action)
        return self.problem.expected_reward(self.__block.payoffs, self.__round_index, action)

    def render(self) -> Any:
        """Return an RGB frame of the problem and the cumulative regret; requires `render_mode`."""
        if self.render_mode is None:
            raise ValueError('to render, pass render_mode="rgb_array" to gym.make')
        from .rendering.plots import render_frame

        return render_frame(self)

    def start_streams(self, seed: int | None) -> None:
        """Seed an episode's context and noise generators from `seed`, as `reset` does."""
        super().reset(seed=None if seed is None else validate_integer("seed", seed))
        episode_seed = int(self.np_random.integers(2**63))
        self.__context_rng = create_rng(episode_seed, "contexts")
        self.__noise_rng = create_rng(episode_seed, "noise")
        self.__drawn_round_count = 0

    def next_rounds(self) -> NoisyRounds:
        """Sample and validate the next block, and return its `(rounds, noise)`."""
        raw_rounds = self.draw_rounds(self.__context_rng, BLOCK_SIZE)
        rounds = validate_rounds(raw_rounds, self.problem)
        noise = validate_noise(self.draw_noise(self.__noise_rng, raw_rounds), rounds)
        self.__drawn_round_count += len(noise)
        return NoisyRounds(rounds, noise)

    def __start_block(self) -> None:
        self.__block = RoundBlock(*self.next_rounds(), self.problem)
        self.__round_index = 0
