"""Bayesian linear regression with unknown noise variance (Riquelme et al. 2018, section 3)."""

import numpy as np

from bandit_gym.core import validate_positive

from ..state import StorageKeys
from .ridge import Ridge


class UnknownNoiseRidge(Ridge):
    """The posterior σ² ~ InvGamma(a, b) and β | σ² ~ N(θ, σ²V⁻¹), for each model.

    After n samples, a = a₀ + n/2 and b = b₀ + (yᵀy − θᵀVθ)/2.
    """

    type_id = "UnknownNoiseRidge"
    hyperparameter_keys = StorageKeys(a0="a0", b0="b0")

    def __init__(self, n_models: int, dim: int, regularization: float, a0: float, b0: float):
        super().__init__(n_models, dim, regularization)
        self.a0 = validate_positive("a0", a0)
        self.b0 = validate_positive("b0", b0)

    def estimate_noise_std(self) -> np.ndarray:
        """Return √(b/a), the scale of the Student's t marginal of β, of shape (n_models,)."""
        return np.sqrt((self.b0 + self.losses / 2) / (self.a0 + self.counts / 2))

    def sample_noise_std(self, rng: np.random.Generator) -> np.ndarray:
        """Return one draw of σ for each model, of shape (n_models,)."""
        # Scalar draws avoid the microseconds that NumPy spends validating an array of parameters.
        gammas = [rng.standard_gamma(self.a0 + count / 2) for count in self.counts.tolist()]
        return np.sqrt((self.b0 + self.losses / 2) / gammas)

    def sample_noise_stds(self, rng: np.random.Generator, draw_count: int) -> np.ndarray:
        """Return draws of σ, of shape (n_models, draw_count)."""
        gammas = rng.standard_gamma(self.a0 + self.counts / 2, (draw_count, len(self.counts)))
        return np.sqrt((self.b0 + self.losses / 2) / gammas).T
