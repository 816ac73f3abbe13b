"""Policies: functions from a batch of predicted rewards to action probabilities."""

from .inverse_gap import inverse_gap_weighting
from .probability_matching import thompson_sampling
from .uniform_exploration import epsilon_greedy
from .upper_confidence import softmax_ucb

__all__ = ["epsilon_greedy", "inverse_gap_weighting", "softmax_ucb", "thompson_sampling"]
