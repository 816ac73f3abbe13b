"""Linear Thompson sampling (Agrawal & Goyal 2013)."""

import numpy as np

from ..numerics.ball_solver import normalize_in_place
from ..numerics.thompson import estimate_argmax_probabilities, estimate_thompson_probabilities
from .linear_agent import LinearAgent

# The default α on a catalog, in noise standard deviations. Each candidate has an independent draw.
CATALOG_SCALE = 0.3


class LinTS(LinearAgent):
    """Selects the best action under a draw from N(θ, α²V⁻¹).

    Args:
        alpha: α, in reward units. By default the model has an intercept and α is the rewards'
            standard deviation divided by the fourth root of the number of features, which makes
            the agent invariant to their offset and scale.
        regularization: The ridge penalty λ.
    """

    type_id = "LinTS"

    @property
    def _exploration_scale(self) -> float:
        """The default α in units of the reward scale.

        A draw perturbs every coefficient, including irrelevant ones, so α decreases with `dim`.
        """
        return self.problem.dim**-0.25

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self._is_catalog:
            means, stds = self._predict_catalog(obs[None], CATALOG_SCALE)
            return means[0] + stds[0] * rng.standard_normal(len(obs))
        if self.alpha is not None:
            return self.posterior.sample_scores(obs, self.alpha, rng)
        (means, stds, loadings), scale = self.posterior.predict_standardized(obs, optimistic=True)
        if self.problem.n_models > 1:
            deviations = stds * rng.standard_normal(len(stds))
        else:
            deviations = obs.dot(self.posterior.sample_deviation(rng))
        scores = means + self._exploration_scale * (deviations + loadings * rng.standard_normal())
        return self.posterior.intercept + scale * scores

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self._is_catalog:
            estimates = self._predict_catalog(observations, CATALOG_SCALE)
            return estimate_argmax_probabilities(*estimates, masks)
        if self.alpha is None:
            means, stds, loadings = self.posterior.predict_standardized_batch(observations)
        else:
            means, stds = map(self.problem.by_arm, self.posterior.predict_batch(observations))
            loadings = None
        alpha = self._exploration_scale if self.alpha is None else self.alpha
        rng = self._create_independent_rng()
        return estimate_thompson_probabilities(
            self.posterior, observations, means, stds, masks, rng, alpha, loadings
        )

    def _maximiser(self, rng: np.random.Generator) -> np.ndarray:
        if self.alpha is not None:
            theta = self.posterior.sample_theta(self.alpha, rng)
        else:
            theta, scale, intercept_std = self.posterior.compute_ball_parameters()
            deviation = self.posterior.sample_deviation(rng)
            deviation -= intercept_std * rng.standard_normal() * self.posterior.u[0]
            theta += self._exploration_scale * scale * deviation
        return normalize_in_place(theta if theta.any() else rng.standard_normal(len(theta)))
