"""Rankings from any policy, with exact slot probabilities, by a weighted Fisher–Yates shuffle.

Stage j applies the policy to the arms that remain, draws one for slot j, and removes the most
probable arm. If the draw was another arm, the removed arm takes that arm's column in later stages.
No stage's distribution depends on a draw, so the marginals follow by linear recursion.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .action_selection import sample_actions


class Stage(NamedTuple):
    """The distribution from which one slot draws.

    Attributes:
        probabilities: Shape (n_rows, n_columns).
        masks: The columns that remain, shaped like `probabilities`.
        modes: Each row's most probable column, of shape (n_rows,).
    """

    probabilities: np.ndarray
    masks: np.ndarray
    modes: np.ndarray


def compute_stages(
    policy: Callable[[np.ndarray], np.ndarray], masks: np.ndarray, top_k: int
) -> list[Stage]:
    """Return `top_k` stages of `policy`, which maps `masks` to probabilities of the same shape."""
    stages = []
    for _ in range(top_k):
        probabilities = policy(masks)
        stages.append(Stage(probabilities, masks, probabilities.argmax(axis=1)))
        masks = masks.copy()
        masks[np.arange(len(masks)), stages[-1].modes] = False
    return stages


def compute_slot_probabilities(stages: list[Stage]) -> np.ndarray:
    """Return the probability of each column in each slot, of shape (top_k, n_rows, n_columns)."""
    marginals = np.array([stage.probabilities for stage in stages])
    rows = np.arange(marginals.shape[1])
    for slot in reversed(range(len(stages) - 1)):
        later = marginals[slot + 1 :]
        transferred = later * stages[slot].probabilities
        later -= transferred
        later[:, rows, stages[slot].modes] = transferred.sum(axis=2)
    return marginals


def sample_ranking(
    stages: list[Stage], held_out: np.ndarray, uniform_draws: np.ndarray
) -> np.ndarray:
    """Return distinct columns for each row, of shape (top_k, n_rows).

    Args:
        stages: From `compute_stages`.
        held_out: The rows that are ranked uniformly at random, of shape (n_rows,).
        uniform_draws: Uniform variates on [0, 1), of shape (n_rows, top_k).
    """
    columns = np.array(
        [
            sample_actions(stage.probabilities, stage.masks, 0.0, held_out, draws.copy()).actions
            for stage, draws in zip(stages, uniform_draws.T, strict=True)
        ]
    )
    for slot in reversed(range(len(stages) - 1)):
        later = columns[slot + 1 :]
        later[:] = np.where(later == columns[slot], stages[slot].modes, later)
    return columns
