"""Checking a conservative agent's floor against the environment's expected rewards."""

from collections import Counter, defaultdict
from typing import Any, Self

import gymnasium as gym
import numpy as np

from ...envs.base import BanditEnv


class FloorAudit:
    """Tracks the highest mean loss against the agent's baseline, over all its groups and steps."""

    def __init__(self, env: BanditEnv, agent: Any) -> None:
        self._env = env
        self._agent = agent
        self._step_counts: Counter[str] = Counter()
        self._losses: defaultdict[str, float] = defaultdict(float)
        self._worst_loss = -np.inf

    @classmethod
    def create(cls, env: gym.Env, agent: Any) -> Self | None:
        """Return an audit, or None unless `agent` has a floor and `env` has expected rewards."""
        has_floor = all(hasattr(agent, n) for n in ("max_loss", "select_baseline", "find_group"))
        bare_env = env.unwrapped
        is_supported = isinstance(bare_env, BanditEnv) and env.action_space == bare_env.action_space
        return cls(bare_env, agent) if has_floor and is_supported else None  # type: ignore[arg-type]

    def add_decision(self, observation: Any, action: Any) -> None:
        """Record the decision for the current round, before the environment's `step`."""
        obs = np.asarray(observation, np.float64)
        group = self._agent.find_group(obs)
        baseline_reward = self._env.get_expected_reward(self._agent.select_baseline(obs))
        self._losses[group] += baseline_reward - self._env.get_expected_reward(action)
        self._step_counts[group] += 1
        self._worst_loss = max(self._worst_loss, self._losses[group] / self._step_counts[group])

    def to_record(self) -> dict[str, float]:
        """Return the columns of the trial's record."""
        is_violated = self._worst_loss > self._agent.max_loss
        return {"worst_loss": float(self._worst_loss), "floor_violated": int(is_violated)}
