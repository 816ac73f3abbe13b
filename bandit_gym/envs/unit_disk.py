"""Points in the unit disk, parameterized so that uniform inputs give uniform points."""

import numpy as np


def compute_disk_points(squared_radii: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return Cartesian points of shape (n_samples, 2).

    Args:
        squared_radii: Shape (n_samples,), from 0 to 1.
        turns: Angles from the x₁ axis as fractions of 2π, of shape (n_samples,).
    """
    angles = 2 * np.pi * turns
    return np.sqrt(squared_radii)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def compute_disk_contexts(squared_radii: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return `compute_disk_points` as float32 contexts [x₁, x₂, 1], of shape (n_samples, 3)."""
    contexts = np.ones((len(turns), 3), np.float32)
    contexts[:, :2] = compute_disk_points(squared_radii, turns)
    return contexts
