"""Empirical Bayes for a matrix of per-arm coefficients. docs/catalogs.md has the model.

The coefficients Θ, of shape (n_arms, n_columns), have a matrix normal prior: the covariance is
Ψ·diag(b)·Ψᵀ + τI between arms with features Ψ, and A between columns. The likelihood is taken to
have the precision diag(w) ⊗ S. In the basis that diagonalizes A and S together, each column is then
an independent random-effects regression on Ψ.
"""

from typing import NamedTuple

import numpy as np

# The hyperpriors, each as a number of well-determined coefficients: of a feature's variance about
# its block's, of a block's variance about its initial value, and of A about its diagonal.
FEATURE_PRIOR_COUNT = 5.0
BLOCK_PRIOR_COUNT = 0.5
ROTATION_PRIOR_COUNT = 10.0
# The initial variances of the linear and the radial blocks, relative to each other.
BLOCK_VARIANCES = np.array([1.0, 0.1])
# The initial variances in squared logits: of the linear block, of an arm's own effect, and of the
# effect that all arms share.
FEATURE_VARIANCE = 0.1
OWN_VARIANCE = 0.05
SHARED_VARIANCE = 0.2
# Arms whose weights round to the same power of this share one Gram matrix.
_WEIGHT_RATIO = 2**0.25


class MatrixNormalRegression:
    """The prior of one matrix of coefficients, and its approximate posterior.

    Call `set_likelihood` first.

    Args:
        arm_basis: Ψ, whose first column is 1. Shape (n_arms, n_features).
        arm_blocks: The block of each of its other columns.
        column_blocks: The block of each column of Θ, of shape (n_columns,).
        shared_variance: The initial variance of the effect that all arms share.

    Attributes:
        components: T, of shape (n_columns, n_columns), with A = TTᵀ and TᵀST diagonal.
        own_variance: τ.
    """

    def __init__(
        self,
        arm_basis: np.ndarray,
        arm_blocks: np.ndarray,
        column_blocks: np.ndarray,
        shared_variance: float = SHARED_VARIANCE,
    ) -> None:
        self.arm_basis = arm_basis
        self.arm_blocks = np.append(len(BLOCK_VARIANCES), arm_blocks)
        self.column_blocks = column_blocks
        self.block_variances = np.append(FEATURE_VARIANCE * BLOCK_VARIANCES, shared_variance)
        self.feature_variances = self.block_variances[self.arm_blocks]
        self.column_variances = BLOCK_VARIANCES[column_blocks]
        self.own_variance = OWN_VARIANCE

    def set_likelihood(self, arm_weights: np.ndarray, column_gram: np.ndarray) -> None:
        """Set w to about `arm_weights`, of shape (n_arms,), and S to `column_gram`."""
        with np.errstate(divide="ignore"):
            exponents = np.round(np.log(arm_weights) / np.log(_WEIGHT_RATIO))
        self.levels, self.arm_levels, self.level_counts = np.unique(
            _WEIGHT_RATIO**exponents, return_inverse=True, return_counts=True
        )
        groups = (self.arm_basis[self.arm_levels == level] for level in range(len(self.levels)))
        self.level_grams = np.array([group.T @ group for group in groups])
        self.column_gram = column_gram

    def multiply_precision(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the likelihood's precision times `coefficients`, shape (n_arms, n_columns)."""
        return self.levels[self.arm_levels, None] * (coefficients @ self.column_gram)

    def multiply_covariance(self, linear_term: np.ndarray) -> np.ndarray:
        """Return the posterior covariance times `linear_term`, of shape (n_arms, n_columns)."""
        return self.solve(linear_term).coefficients @ self.components.T

    def solve(self, linear_term: np.ndarray) -> "Solution":
        """Return the posterior mean, by component, given the likelihood's `linear_term`."""
        targets = linear_term @ self.components
        shrinkage = self.shrinkage[self.arm_levels]
        moments = (shrinkage * targets).T @ self.arm_basis
        weights = (self.covariances @ moments[..., None])[..., 0].T
        coefficients = shrinkage * (self.arm_basis @ weights + self.own_variance * targets)
        duals = targets - self.precisions[self.arm_levels] * coefficients
        return Solution(coefficients, weights, duals)

    def compute_variances(self) -> np.ndarray:
        """Return the posterior variance of each of `Solution.coefficients`."""
        shrinkage = self.shrinkage[self.arm_levels]
        shared = compute_shared_variances(self.arm_basis, self.covariances)
        return shrinkage * (self.own_variance + shrinkage * shared)

    def fit_prior(self, linear_term: np.ndarray, iteration_count: int) -> None:
        """Update b, τ and A by MacKay's (1992) fixed point for the marginal likelihood."""
        for _ in range(iteration_count):  # A is diagonal: the relevance of each column.
            rotation = self._factorize_posterior(np.diag(np.sqrt(self.column_variances)))
            scatter, counts = self._update_arm_prior(linear_term)
            variances = _update_variances(
                self.column_variances * np.vecdot(rotation @ scatter, rotation),
                rotation**2 @ counts,
                self.column_blocks,
                BLOCK_VARIANCES * self.column_variances.mean() / self._get_initial_mean(),
            )
            # The overall scale belongs to b and τ.
            self.column_variances = variances * self._get_initial_mean() / variances.mean()

    def fit_rotation(self, linear_term: np.ndarray, iteration_count: int) -> None:
        """Let A depart from its diagonal, which finds the directions of a low-rank interaction."""
        scales = np.sqrt(self.column_variances)
        self._factorize_posterior(np.diag(scales))
        for _ in range(iteration_count * (len(scales) > 1)):
            scatter, counts = self._compute_scatter(self.solve(linear_term))
            diagonal = np.linalg.solve(self.components, np.diag(scales))
            update = scatter + ROTATION_PRIOR_COUNT * diagonal @ diagonal.T
            factor = np.linalg.cholesky(update) / np.sqrt(counts + ROTATION_PRIOR_COUNT)[:, None]
            self._factorize_posterior(self.components @ factor)

    def _get_initial_mean(self) -> float:
        return BLOCK_VARIANCES[self.column_blocks].mean()

    def _factorize_posterior(self, factor: np.ndarray) -> np.ndarray:
        """Compute the posterior for A = factor·factorᵀ; return the rotation from `factor` to T."""
        eigenvalues, rotation = np.linalg.eigh(factor.T @ self.column_gram @ factor)
        self.components = factor @ rotation
        self.precisions = np.outer(self.levels, eigenvalues.clip(0))
        self.shrinkage = 1 / (1 + self.own_variance * self.precisions)
        grams = np.tensordot((self.precisions * self.shrinkage).T, self.level_grams, 1)
        self.covariances = np.linalg.inv(grams + np.diag(1 / self.feature_variances))
        # The numbers of well-determined feature weights and own effects, by component.
        self.feature_counts = 1 - self.covariances.diagonal(0, 1, 2) / self.feature_variances
        leverages = np.tensordot(self.level_grams, self.covariances, ((1, 2), (1, 2)))
        effective = self.precisions * self.shrinkage
        own_counts = effective * (self.level_counts[:, None] - effective * leverages)
        self.own_counts = self.own_variance * own_counts.sum(axis=0)
        return rotation

    def _compute_scatter(self, solution: "Solution") -> tuple[np.ndarray, np.ndarray]:
        """Return ΘᵀK⁻¹Θ for the covariance K between arms, and each component's count."""
        weights = solution.weights / np.sqrt(self.feature_variances)[:, None]
        scatter = weights.T @ weights + self.own_variance * solution.duals.T @ solution.duals
        return scatter, self.feature_counts.sum(axis=1) + self.own_counts

    def _update_arm_prior(self, linear_term: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Update b and τ, and return `_compute_scatter` from before the update."""
        solution = self.solve(linear_term)
        result = self._compute_scatter(solution)
        self.feature_variances = _update_variances(
            np.square(solution.weights).sum(axis=1),
            self.feature_counts.sum(axis=0),
            self.arm_blocks,
            self.block_variances,
        )
        own_squares = np.square(self.own_variance * solution.duals).sum()
        self.own_variance = float(
            (own_squares + BLOCK_PRIOR_COUNT * OWN_VARIANCE)
            / (self.own_counts.sum() + BLOCK_PRIOR_COUNT)
        )
        return result


class Solution(NamedTuple):
    """A posterior mean in the basis of the components.

    Attributes:
        coefficients: Shape (n_arms, n_columns).
        weights: The regression of `coefficients` on Ψ, of shape (n_features, n_columns).
        duals: The arms' own effects divided by τ, shaped like `coefficients`.
    """

    coefficients: np.ndarray
    weights: np.ndarray
    duals: np.ndarray


def compute_shared_variances(arm_basis: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Return ψᵀΣψ for each row ψ of `arm_basis` and each Σ: shape (n_arms, n_columns)."""
    return np.column_stack([np.vecdot(arm_basis @ matrix, arm_basis) for matrix in covariances])


def _update_variances(
    squares: np.ndarray, counts: np.ndarray, blocks: np.ndarray, block_variances: np.ndarray
) -> np.ndarray:
    """Return `squares / counts`, shrunk toward each block's, and that toward `block_variances`."""
    size = len(block_variances)
    pooled = np.bincount(blocks, squares, size) + BLOCK_PRIOR_COUNT * block_variances
    pooled /= np.bincount(blocks, counts, size) + BLOCK_PRIOR_COUNT
    return (squares + FEATURE_PRIOR_COUNT * pooled[blocks]) / (counts + FEATURE_PRIOR_COUNT)
