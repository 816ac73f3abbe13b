"""Replay of logged samples through copies of an environment's wrappers."""

import copy
from collections import defaultdict
from typing import Any

import gymnasium as gym
import numpy as np


class ReplayEnv(gym.Env[np.ndarray, Any]):
    """A stub that replaces `env` under deep copies of `wrappers`, leaving the originals unchanged.

    Args:
        env: The environment that owns the offline dataset.
        wrappers: Ordered from the innermost to the outermost.
        contexts: The observations to emit: one per reward, or a single row for all.
        rewards: The rewards to emit, of shape (n_samples,).
    """

    def __init__(
        self, env: gym.Env, wrappers: list[gym.Wrapper], contexts: np.ndarray, rewards: np.ndarray
    ) -> None:
        self._original_env = wrappers[-1]
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        self._contexts = contexts.astype(env.observation_space.dtype, copy=False)
        self._rewards: list[float] = rewards.tolist()
        self._received_actions: list[Any] = []
        self._outer_env: Any = self
        for wrapper in wrappers:
            memo = {id(env.unwrapped): self, id(env): self, id(wrapper.env): self._outer_env}
            self._outer_env = copy.deepcopy(wrapper, memo)

    def __getattr__(self, name: str) -> Any:
        return self._original_env.get_wrapper_attr(name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        return self._get_observation(), self._create_info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward = self._rewards[len(self._received_actions) % len(self._rewards)]
        self._received_actions.append(action)
        return self._get_observation(), reward, False, False, self._create_info(action=action)

    def probe_arm_mapping(self) -> np.ndarray:
        """Return the inner arm index of each outer arm, of shape (n_outer_arms,)."""
        outer_arms = range(self._outer_env.action_space.n)
        self._outer_env.reset(seed=0)
        for arm in outer_arms:
            self._outer_env.step(arm)
        arms = self._received_actions
        if len(arms) != len(outer_arms) or any(arm not in self.action_space for arm in arms):
            raise ValueError("it does not map each action to exactly one valid arm")
        return np.array(arms, np.int64)

    def replay_actions(
        self, outer_actions: np.ndarray, inner_actions: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Reset the wrappers with `seed`, and step them through `outer_actions`.

        Returns:
            The wrapped contexts, of shape (n_samples, ...), and rewards, of shape (n_samples,).

        Raises:
            ValueError: If the wrappers do not map `outer_actions` to `inner_actions`.
        """
        observation, _ = self._outer_env.reset(seed=seed)
        contexts: list[np.ndarray] = []
        rewards = []
        is_constant = len(self._contexts) == 1
        for action in outer_actions.tolist() if outer_actions.ndim == 1 else outer_actions.copy():
            # A constant observation may be a large matrix, so it is stored only once.
            is_constant = is_constant and (not contexts or np.array_equal(observation, contexts[0]))
            contexts.append(contexts[0] if is_constant and contexts else np.array(observation))
            observation, reward, *_ = self._outer_env.step(action)
            rewards.append(float(reward))
        if not np.array_equal(self._received_actions, inner_actions):
            raise ValueError("its action transformation cannot be inverted")
        rows = np.array(contexts[:1] if is_constant else contexts)
        return np.broadcast_to(rows, (len(contexts), *rows.shape[1:])), np.array(rewards)

    def _get_observation(self) -> np.ndarray:
        return self._contexts[len(self._received_actions) % len(self._contexts)].copy()

    def _create_info(self, **entries: Any) -> dict[str, Any]:
        """Return an `info` whose unlogged keys hold the seed, so that two replays detect a read."""
        return defaultdict(lambda: self.np_random_seed, entries)
