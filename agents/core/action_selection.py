"""Conversion of scores to action probabilities, and sampling of actions from those."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numerics.jit import jit_compile


class SampledActions(NamedTuple):
    """Actions and the probabilities with which they were drawn, each of shape (n_samples,)."""

    actions: np.ndarray
    propensities: np.ndarray


class Decisions(SampledActions):
    """The pair `actions, propensities`, each of shape (n_samples,) or (n_samples, top_k).

    Attributes:
        actions: The selected arms.
        propensities: The probability of each selected arm, including the holdout's contribution.
        held_out: Whether each row was drawn uniformly at random. It is not an item of the pair.
    """

    held_out: np.ndarray


def estimate_probabilities(
    sample_scores: Callable[[np.random.Generator], np.ndarray],
    mask: np.ndarray,
    rng: np.random.Generator,
    draw_count: int,
) -> np.ndarray:
    """Estimate by Monte Carlo the probability that each available arm has the highest score.

    Scores that do not advance `rng` are deterministic, and are evaluated only once.

    Returns:
        Probabilities of shape (n_arms,).
    """
    initial_state = rng.bit_generator.state
    scores = [sample_scores(rng)]
    if rng.bit_generator.state != initial_state:
        scores += [sample_scores(rng) for _ in range(draw_count - 1)]
    masks = np.tile(mask, (len(scores), 1))
    return compute_greedy_probabilities(np.array(scores, np.float64), masks).mean(axis=0)


@jit_compile
def compute_greedy_probabilities(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return probabilities that are uniform over each row's best available arms.

    All arrays have shape (n_samples, n_arms). A NaN score of an available arm makes its row NaN.
    """
    probabilities = np.zeros(scores.shape)
    for row in range(len(scores)):
        best_score = -np.inf
        tie_count = 0.0
        for arm in range(scores.shape[1]):
            if masks[row, arm]:
                best_score = max(best_score, scores[row, arm])
        for arm in range(scores.shape[1]):
            if masks[row, arm]:
                score = scores[row, arm]
                probabilities[row, arm] = np.nan if np.isnan(score) else score == best_score
                tie_count += probabilities[row, arm]
        if tie_count != 1:
            for arm in range(scores.shape[1]):
                probabilities[row, arm] /= tie_count
    return probabilities


@jit_compile
def sample_actions(
    probabilities: np.ndarray,
    masks: np.ndarray,
    holdout: float,
    held_out: np.ndarray,
    uniform_draws: np.ndarray,
) -> SampledActions:
    """Sample one arm for each row by inverse transform sampling.

    Args:
        probabilities: The policy's action probabilities, of shape (n_samples, n_arms).
        masks: The available arms, of shape (n_samples, n_arms).
        holdout: The probability that a row is held out.
        held_out: The rows that draw uniformly from their available arms, of shape (n_samples,).
        uniform_draws: Uniform variates on [0, 1), of shape (n_samples,).
    """
    actions = np.zeros(len(masks), np.int64)
    propensities = np.empty(len(masks))
    for row in range(len(masks)):
        uniform = 1 / masks[row].sum()
        remainder = uniform_draws[row]
        for arm in range(masks.shape[1]):
            probability = masks[row, arm] * uniform if held_out[row] else probabilities[row, arm]
            # Any rounding residual goes to the last arm with a positive probability.
            if probability > 0 and remainder >= 0:
                actions[row] = arm
            remainder -= probability
        propensity = (1 - holdout) * probabilities[row, actions[row]] + holdout * uniform
        propensities[row] = min(1.0, propensity)
    return SampledActions(actions, propensities)


@jit_compile
def find_unique_argmax(scores: np.ndarray) -> int:
    """Return the index of the highest score, or -1 if it is tied or any score is NaN."""
    best_index = 0
    is_tied = False
    for index in range(len(scores)):
        if np.isnan(scores[index]):
            return -1
        if scores[index] > scores[best_index]:
            best_index = index
            is_tied = False
        elif scores[index] == scores[best_index] and index != best_index:
            is_tied = True
    return -1 if is_tied else best_index
