"""A native vector environment for any `BanditEnv`."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..core import unbroadcast_rows, validate_integer, validate_numeric_array
from .base import BanditEnv
from .rounds import BLOCK_SIZE, NoisyRounds, RoundBlock, Rounds


class BanditVectorEnv(VectorEnv):
    """Steps all sub-environments with array operations; the results equal `SyncVectorEnv`'s.

    The sub-environments only sample rounds. Their episodes end at the same step, and the next step
    resets them (next-step autoreset).

    Args:
        id: The id of a registered environment.
        num_envs: The number of sub-environments.
        instance_seed: One seed for all sub-environments, or a sequence of `num_envs` seeds.
        max_episode_steps: Truncates episodes before the horizon, as `TimeLimit` does.
        **kwargs: Passed to the environment's constructor.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(
        self,
        id: str,
        num_envs: int,
        instance_seed: Any = 0,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.num_envs = validate_integer("num_envs", num_envs, 1, 100_000)
        if kwargs.get("render_mode"):
            raise ValueError('render_mode requires vectorization_mode="sync"')
        seeds = self._expand_seeds("instance_seed", instance_seed, increment=0)
        instances = {seed: _create_sub_env(id, instance_seed=seed, **kwargs) for seed in set(seeds)}
        # Shallow copies share the problem and the dataset, and get separate generators on reset.
        self.envs = [copy.copy(instances[seed]) for seed in seeds]
        self.offline_datasets = [env.offline_dataset for env in self.envs]
        self.problem = self.envs[0].problem
        self.horizon = self._episode_length = self.envs[0].horizon
        if max_episode_steps not in (None, -1):  # In Gymnasium, both mean no limit.
            step_limit = validate_integer("max_episode_steps", max_episode_steps, 1)
            self._episode_length = min(step_limit, self.horizon)
        self.single_observation_space = self.envs[0].observation_space
        self.single_action_space = self.envs[0].action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._env_indices = np.arange(num_envs)
        self._remaining_steps = -1

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Reset all sub-environments. An integer `seed` gives sub-environment i `seed + i`."""
        if options:
            raise ValueError(f"reset takes no options and resets every copy; got {options!r}")
        seeds = self._expand_seeds("seed", seed, increment=1)
        super().reset(seed=seeds[0])
        for env, env_seed in zip(self.envs, seeds, strict=True):
            env.start_streams(env_seed)
        self._pending_rounds: list[NoisyRounds | None] = [None] * self.num_envs
        self._remaining_steps = self._episode_length
        self._cumulative_regret = np.zeros(self.num_envs)
        self._start_block()
        info = {"instance_seed": np.array([env.instance_seed for env in self.envs])}
        return self._block.build_observation(0, info), self._add_info_masks(info)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Apply one action per sub-environment, or reset all if their episodes have ended."""
        if self._remaining_steps < 0:
            raise gym.error.ResetNeeded("call reset() before step()")
        terminated = np.zeros(self.num_envs, bool)
        if not self._remaining_steps:
            observations, info = self.reset()
            return observations, np.zeros(self.num_envs), terminated, terminated.copy(), info

        block = self._block
        index = self._round_index
        actions = validate_numeric_array("actions", actions, self.action_space.shape)
        actions = self.problem.checked_actions(actions)
        expected_rewards = self.problem.expected_rewards(block.payoffs[index], actions)
        noise = block.noise[index, self._env_indices, actions if block.has_per_arm_noise else 0]
        rewards = expected_rewards + noise
        info = block.build_info(index, actions, expected_rewards, self._cumulative_regret)
        self._cumulative_regret = info["cumulative_regret"].copy()

        self._remaining_steps -= 1
        self._round_index += 1
        if self._round_index == block.size:
            self._start_block()
        observations = self._block.build_observation(self._round_index, info)
        truncated = np.full(self.num_envs, not self._remaining_steps)
        return observations, rewards, terminated, truncated, self._add_info_masks(info)

    def _expand_seeds(self, name: str, value: Any, increment: int) -> list[int | None]:
        """Return `num_envs` seeds. An integer `value` gives `value + increment * i` at index i."""
        if value is None:
            return [None] * self.num_envs
        if not np.ndim(value):
            first_seed = validate_integer(name, value)
            return [first_seed + increment * index for index in range(self.num_envs)]
        if len(value) != self.num_envs:
            raise ValueError(f"{name} must be one integer, or {self.num_envs}; got {len(value)}")
        return [None if seed is None else validate_integer(name, seed) for seed in value]

    def _add_info_masks(self, info: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return `info` with the `_key` mask that Gymnasium requires for each key."""
        masks = np.ones((len(info), self.num_envs), bool)
        return info | {f"_{name}": mask for name, mask in zip(info, masks, strict=True)}

    def _start_block(self) -> None:
        """Stack the sub-environments' next rounds. Those beyond the shortest block stay pending."""
        blocks = [
            pending or env.next_rounds()
            for pending, env in zip(self._pending_rounds, self.envs, strict=True)
        ]
        size = min(BLOCK_SIZE, *(len(block.noise) for block in blocks))
        self._pending_rounds = [_drop_rounds(size, *block) for block in blocks]
        env_rounds, env_noise = zip(*blocks, strict=True)
        keys = env_rounds[0].info.keys()
        if any(rounds.info.keys() != keys for rounds in env_rounds):
            raise ValueError('differing Rounds.info keys require vectorization_mode="sync"')
        masks = [rounds.masks for rounds in env_rounds if rounds.masks is not None]
        if 0 < len(masks) < self.num_envs:
            raise ValueError('masks in only some sub-environments need vectorization_mode="sync"')
        stacked = Rounds(
            _stack_arrays([rounds.observations for rounds in env_rounds], size),
            _stack_arrays([rounds.payoffs for rounds in env_rounds], size),
            {key: _stack_arrays([rounds.info[key] for rounds in env_rounds], size) for key in keys},
            masks=_stack_arrays(masks, size) if masks else None,
        )
        self._block = RoundBlock(stacked, _stack_arrays(env_noise, size), self.problem)
        self._round_index = 0


def _create_sub_env(id: str, **kwargs: Any) -> BanditEnv:
    """Create environment `id`. Reject overrides of `step` or `reset`, as they would not run."""
    env = gym.make(id, **kwargs)
    if (type(env).step, type(env).reset) != (BanditEnv.step, BanditEnv.reset):
        raise ValueError(
            f'{type(env).__name__} overrides step or reset, so requires vectorization_mode="sync"'
        )
    return cast(BanditEnv, env)


def _drop_rounds(count: int, rounds: Rounds, noise: np.ndarray) -> NoisyRounds | None:
    """Return the rounds and noise after the first `count`, or None if none remain."""
    if len(noise) == count:
        return None
    info = {name: values[count:] for name, values in rounds.info.items()}
    masks = None if rounds.masks is None else rounds.masks[count:]
    remaining = Rounds(rounds.observations[count:], rounds.payoffs[count:], info, masks=masks)
    return NoisyRounds(remaining, noise[count:])


def _stack_arrays(arrays: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Stack `arrays` into shape (size, num_envs, ...), as a broadcast view if they all are."""
    row_count = 1 if all(len(unbroadcast_rows(array)) == 1 for array in arrays) else size
    stacked = np.array([array[:row_count] for array in arrays]).swapaxes(0, 1)
    return np.broadcast_to(stacked, (size, *stacked.shape[1:]))


def __getattr__(id: str) -> Callable[..., BanditVectorEnv]:
    """Resolve an id to its vector entry point. A spec must hold a string to serialize as JSON."""
    if id not in gym.registry:
        raise AttributeError(f"module {__name__!r} has no attribute {id!r}")
    return partial(BanditVectorEnv, id)
