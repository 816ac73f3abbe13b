"""The base class of agents that compute action probabilities and then sample from them."""

from typing import Any

import numpy as np

from .agent import Agent


class StochasticAgent(Agent):
    """An agent with exact probabilities: it implements `_compute_probabilities`, not `_scores`."""

    type_id = "RandomisedAgent"

    def _compute_probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return (n_samples, n_arms) probabilities, 0 where `masks` is false. Modify no state."""
        raise NotImplementedError

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self._compute_probabilities(observations, masks), np.float64)

    def _compute_act_probabilities(
        self, obs: np.ndarray, mask: np.ndarray, draws: int
    ) -> np.ndarray:
        return self._compute_row_probabilities(obs, mask)

    def _compute_row_probabilities(self, obs: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """Return the (n_arms,) action probabilities for one observation."""
        masks = np.ones((1, self.problem.n_arms), bool) if mask is None else mask[None]
        return self._compute_probabilities(obs[None], masks)[0]

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _sample_scores(self._compute_row_probabilities(obs, None), rng)

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> Any:
        if mask is None:
            return super()._select_action(obs, mask)
        scores = _sample_scores(self._compute_row_probabilities(obs, mask), self.rng)
        return int(self._validate_scores(scores).argmax())


def _sample_scores(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return random scores whose argmax follows `probabilities` (the Gumbel-max trick)."""
    return probabilities / rng.standard_exponential(len(probabilities))
