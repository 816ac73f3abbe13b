"""LinUCB with the theoretical confidence radius (Abbasi-Yadkori et al. 2011)."""

from gymnasium import Space

from bandit_gym.core import OfflineDataset, Problem

from ..numerics.confidence_sets import ConfidenceSet, Ellipsoid
from .confidence_set_agent import ConfidenceSetAgent


class OFUL(ConfidenceSetAgent):
    """LinUCB whose confidence ellipsoid contains θ* at every step, with probability 1 − δ.

    This is the "online LinUCB" of the Hybrid LinUCB paper. On context vectors, θ is the
    concatenation of the arms' coefficients.

    Args:
        noise_std: σ, a bound on the noise's standard deviation.
        regularization: The ridge penalty λ.
        delta: δ, a bound on the probability that a confidence set excludes θ*.
        parameter_bound: S, a bound on ‖θ*‖.
        feature_bound: L, a bound on the norm of feature vectors. Inferred from the spaces if None.
    """

    type_id = "OFUL"

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        noise_std: float = 1.0,
        regularization: float = 0.01,
        delta: float = 0.05,
        parameter_bound: float = 1.0,
        feature_bound: float | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        self._initialize_posterior(noise_std, regularization, delta, parameter_bound, feature_bound)
        dataset = self._validate_dataset(offline_dataset)
        self.posterior.add_samples(*self.problem.played_rows(dataset), dataset.rewards)

    def confidence_sets(self) -> list[ConfidenceSet]:
        return [Ellipsoid(self.posterior, self.compute_online_radius())]

    def _grow(self, problem: Problem) -> None:
        self.posterior.resize(problem.n_models)
