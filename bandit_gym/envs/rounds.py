"""Blocks of rounds and the step `info`, shared by single and vector environments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..core import Problem, unbroadcast_rows, validate_numeric_array

# Every environment's random stream depends on this value: changing it requires new `-vN` ids.
BLOCK_SIZE = 256
_RESERVED_KEYS = (
    "regret",
    "cumulative_regret",
    "expected_reward",
    "optimal_action",
    "action",
    "action_mask",
)


@dataclass(frozen=True)
class Rounds:
    """A block of online rounds, sampled independently of the actions.

    Attributes:
        observations: A float32 array of shape (n_rounds, *observation_shape).
        payoffs: The expected rewards, of shape (n_rounds, n_arms). On the unit ball, the parameter
            θ, of shape (n_rounds, dim): action `a` has the expected reward `θ·a`.
        info: Additional entries for the step `info`, each of shape (n_rounds, ...).
        masks: The available arms, as booleans of shape (n_rounds, n_arms), or None if all are.
            An unavailable arm pays the reward of the round's worst available arm.
    """

    observations: np.ndarray
    payoffs: np.ndarray
    info: Mapping[str, np.ndarray] = field(default_factory=dict)
    masks: np.ndarray | None = field(default=None, kw_only=True)


class NoisyRounds(NamedTuple):
    """Validated rounds and their reward noise, of shape (n_rounds, n_arms) or (n_rounds, 1)."""

    rounds: Rounds
    noise: np.ndarray


def validate_rounds(rounds: Rounds, problem: Problem) -> Rounds:
    """Return the result of `draw_rounds` with float32 observations and float64 payoffs.

    Raises:
        ValueError: If a shape does not match `problem`, a payoff is not finite, an `info` key is
            reserved, or a mask has no available arm.
    """
    observations = np.asarray(rounds.observations, np.float32)
    payoffs = np.asarray(rounds.payoffs, np.float64)
    size = max(len(payoffs), 1)
    expected = ((size, *problem.observation_shape), (size, problem.n_arms or problem.dim))
    actual = (observations.shape, payoffs.shape)
    if actual != expected or not np.isfinite(unbroadcast_rows(payoffs)).all():
        raise ValueError(
            f"draw_rounds must return observations of shape {expected[0]} and finite payoffs of "
            f"shape {expected[1]}; got {observations.shape} and {payoffs.shape}"
        )
    info = {name: np.asarray(values) for name, values in rounds.info.items()}
    for name, values in info.items():
        # A vector environment's `info` has a mask `_key` for each key.
        if name in _RESERVED_KEYS or name in [f"_{key}" for key in (*_RESERVED_KEYS, *info)]:
            raise ValueError(f"Rounds.info cannot have the key {name!r}: step info reserves it")
        if values.shape[:1] != (size,):
            raise ValueError(f"Rounds.info[{name!r}] must have {size} rows, got {values.shape}")
    if not payoffs[0].flags.c_contiguous:  # A strided θ would make `dot` round differently.
        payoffs = np.ascontiguousarray(payoffs)
    masks = None if rounds.masks is None else _validate_masks(rounds.masks, size, problem)
    return Rounds(observations, payoffs, info, masks=masks)


def _validate_masks(masks: Any, size: int, problem: Problem) -> np.ndarray:
    """Return `masks` as booleans of shape (size, n_arms), with an available arm in each row."""
    problem.require_arms("mask")
    masks = validate_numeric_array("Rounds.masks", masks, (size, problem.n_arms))
    is_available = masks.astype(bool)
    if (is_available != masks).any() or not is_available.any(axis=1).all():
        raise ValueError("Rounds.masks must be booleans, with an available arm in every round")
    return is_available


def validate_noise(noise: Any, rounds: Rounds) -> np.ndarray:
    """Return the result of `draw_noise` with shape (n_rounds, n_arms) or (n_rounds, 1)."""
    noise = validate_numeric_array("draw_noise's result", noise)
    size, arm_count = rounds.payoffs.shape
    if noise.shape in [(size, 1), (size, arm_count)]:
        return noise
    try:
        return np.broadcast_to(noise, (size, arm_count if noise.shape[-1:] == (arm_count,) else 1))
    except ValueError:
        raise ValueError(
            f"draw_noise must return shape {size, arm_count} or {size, 1}, got {noise.shape}"
        ) from None


class RoundBlock:
    """Rounds with all action-independent values precomputed.

    Axis 0 of each array is the round. In a vector environment, axis 1 is the sub-environment.
    """

    def __init__(self, rounds: Rounds, noise: np.ndarray, problem: Problem) -> None:
        self.observations = rounds.observations
        self.payoffs = rounds.payoffs
        self.noise = noise
        self.masks = rounds.masks
        self.size = len(self.payoffs)
        self.has_per_arm_noise = noise.shape[-1] == problem.n_arms
        available_payoffs = self.payoffs
        if self.masks is not None:
            available_payoffs = np.where(self.masks, self.payoffs, -np.inf)
            self._substitute_unavailable_arms(self.masks)
        best_responses = problem.best_responses(unbroadcast_rows(available_payoffs))
        self._optimal_rewards, self._optimal_actions = map(self._split_by_round, best_responses)
        self._extra_info = [(key, self._split_by_round(rounds.info[key])) for key in rounds.info]

    def build_info(
        self, index: int, action: Any, expected_reward: Any, previous_regret: Any
    ) -> dict[str, Any]:
        """Return the step `info` of round `index`.

        `action`, `expected_reward` and the cumulative `previous_regret` are single values, or
        arrays with one entry per sub-environment.
        """
        gap = self._optimal_rewards[index] - expected_reward
        # max(gap, 0) for scalars and arrays. Rounding can give a float32 action a norm above 1.
        regret = (gap + abs(gap)) * 0.5
        info = {
            "regret": regret,
            "cumulative_regret": previous_regret + regret,
            "expected_reward": expected_reward,
            "optimal_action": self._optimal_actions[index],
            "action": action,
        }
        for name, values in self._extra_info:
            info[name] = values[index]
        return info

    def build_observation(self, index: int, info: dict[str, Any]) -> np.ndarray:
        """Return a copy of the observation of round `index`, and put its mask in `info`."""
        if self.masks is not None:
            info["action_mask"] = self.masks[index].copy()
        return self.observations[index].copy()

    def _substitute_unavailable_arms(self, masks: np.ndarray) -> None:
        """Give unavailable arms the payoff and noise of the worst available arm.

        An agent that ignores masks, as Stable-Baselines3's do, then runs but never benefits.
        """
        worst_arms = np.where(masks, self.payoffs, np.inf).argmin(axis=-1, keepdims=True)
        self.payoffs = np.where(
            masks, self.payoffs, np.take_along_axis(self.payoffs, worst_arms, -1)
        )
        if self.has_per_arm_noise:
            self.noise = np.where(masks, self.noise, np.take_along_axis(self.noise, worst_arms, -1))

    def _split_by_round(self, values: np.ndarray) -> list[Any]:
        """Return one Python scalar or unshared array per round. A single row is repeated."""
        repeats = self.size // len(values)
        return values.tolist() * repeats if values.ndim == 1 else list(values.repeat(repeats, 0))
