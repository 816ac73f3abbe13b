"""The unit ball as an action space, and uniform sampling from it."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from .validation import validate_integer, validate_numeric_array

# The norm of a unit vector can exceed 1 after rounding to float32.
_MAX_NORM = 1 + 1e-6


def sample_unit_sphere(rng: np.random.Generator, sample_count: int, dim: int) -> np.ndarray:
    """Return uniform samples from the unit sphere, of shape (sample_count, dim)."""
    normal = rng.standard_normal((sample_count, dim))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def sample_unit_ball(rng: np.random.Generator, sample_count: int, dim: int) -> np.ndarray:
    """Return uniform samples from the unit ball, of shape (sample_count, dim)."""
    # A uniform point on the sphere, without two coordinates, is uniform in the ball. This takes a
    # single call to `rng`, so a smaller sample is a prefix of a larger one.
    return sample_unit_sphere(rng, sample_count, dim + 2)[:, :dim]


class UnitBall(spaces.Box):
    """The space of float32 vectors with a Euclidean norm of at most 1.

    Args:
        dim: The number of coordinates.
        seed: The seed for `sample`.
    """

    def __init__(self, dim: int, seed: int | None = None) -> None:
        super().__init__(-1.0, 1.0, (validate_integer("dim", dim, 1),), np.float32, seed)

    def sample(self, mask: None = None, probability: None = None) -> np.ndarray:
        if mask is not None or probability is not None:
            raise ValueError("the unit ball has no arms, so mask and probability must be None")
        return sample_unit_ball(self.np_random, 1, self.shape[0])[0].astype(np.float32)

    def contains(self, x: Any) -> bool:
        try:
            return math.hypot(*validate_numeric_array("x", x, self.shape).tolist()) <= _MAX_NORM
        except ValueError:
            return False

    def project(self, action: Any) -> np.ndarray:
        """Project `action`, of shape (dim,), onto the ball and return a new float32 array."""
        array = validate_numeric_array("action", action, self.shape)
        norm = math.hypot(*array.tolist())
        if not math.isfinite(norm):
            raise ValueError(f"action must be finite, got {array}")
        return (array if norm <= _MAX_NORM else array / np.float64(norm)).astype(np.float32)

    def project_rows(self, actions: np.ndarray) -> np.ndarray:
        """Project each row of `actions`, of shape (n_samples, dim); return a new float32 array."""
        norms = np.hypot.reduce(actions, axis=1, dtype=np.float64, keepdims=True, initial=0.0)
        if not np.isfinite(norms).all():
            raise ValueError(f"actions must be finite, got {actions[np.isfinite(norms).argmin()]}")
        return (actions / np.where(norms <= _MAX_NORM, 1.0, norms)).astype(np.float32)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UnitBall) and other.shape == self.shape

    def __repr__(self) -> str:
        return f"UnitBall({self.shape[0]})"
