"""Fractional logistic regression on the arms of a catalog, by penalized quasi-likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse.linalg import LinearOperator, gmres
from scipy.special import expit, logit

from .jit import jit_compile
from .matrix_normal import MatrixNormalRegression

NEWTON_STEPS = 4
PRIOR_ITERATIONS = 3
ROTATION_ITERATIONS = 2
# The prior variances of the global intercept and of each position's effect, in squared logits.
_INTERCEPT_VARIANCE = 4.0
_POSITION_VARIANCE = 1.0
# A sample's linearization point moves at most this far in a step, so that Newton's cannot diverge.
_MAX_LOGIT_STEP = 1.5
_MAX_LOGIT = 15.0
_MIN_DISPERSION = 1e-5
_GMRES_ITERATIONS = 12


class Design(NamedTuple):
    """The samples, with one row each, and the arms.

    Attributes:
        context_basis: A 1, then the basis functions of the context. Shape (n_samples, n_columns).
        context_blocks: The block of each of those functions.
        arms: Arm indices.
        positions: Slot indices.
        targets: Rewards from 0 to 1.
        arm_basis: A 1, then the basis functions of each arm. Shape (n_arms, n_features).
        arm_blocks: The block of each of those functions.
    """

    context_basis: np.ndarray
    context_blocks: np.ndarray
    arms: np.ndarray
    positions: np.ndarray
    targets: np.ndarray
    arm_basis: np.ndarray
    arm_blocks: np.ndarray


class CatalogPosterior(NamedTuple):
    """Independent normal coefficients of each arm on the components of the context.

    Attributes:
        components: Maps `Design.context_basis` to them. Shape (n_columns, n_columns).
        means: Shape (n_arms, n_columns).
        variances: Shape (n_arms, n_columns).
        feature_weights: Maps `Design.arm_basis` to the means of a new arm. Shape
            (n_features, n_columns).
        feature_covariances: Their covariances, of shape (n_columns, n_features, n_features).
        own_variances: The variances of a new arm's own effects, of shape (n_columns,).
        position_offsets: The logit of a zero predictor in each slot, of shape (n_positions,).
        dispersion: The variance of a target with mean μ, divided by μ(1 − μ). Shape ().
    """

    components: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    feature_weights: np.ndarray
    feature_covariances: np.ndarray
    own_variances: np.ndarray
    position_offsets: np.ndarray
    dispersion: np.ndarray


def fit_posterior(design: Design) -> CatalogPosterior:
    """Fit the priors and the coefficients, alternating with Newton steps."""
    targets = design.targets
    mean_target = (targets.sum() + 0.5) / (len(targets) + 1)
    is_binary = bool(np.isin(targets, (0, 1)).all())
    arms = design.arm_basis, design.arm_blocks
    terms = [MatrixNormalRegression(*arms, np.zeros(1, np.int64), _INTERCEPT_VARIANCE)]
    if len(design.context_blocks):
        terms.append(MatrixNormalRegression(*arms, design.context_blocks))
    logits = np.full(len(targets), logit(mean_target))
    coefficients = np.zeros((len(design.arm_basis), design.context_basis.shape[1]))
    parameter_count = 1.0
    for _ in range(NEWTON_STEPS):
        means = expit(logits)
        variances = means * (1 - means)
        dispersion = 1.0
        if not is_binary:
            squares = np.square(targets - means).sum() + 2 * targets.var()
            degrees_of_freedom = max(len(targets) - parameter_count, 0) + 2
            dispersion = max(squares / degrees_of_freedom / variances.mean(), _MIN_DISPERSION)
        responses = logits - logit(mean_target) + (targets - means) / variances
        step = _NewtonStep(design, terms, variances / dispersion, responses)
        step.fit_priors(coefficients)
        coefficients = step.solve(coefficients)
        predictors = _predict_rows(design.context_basis, design.arms, coefficients)
        offsets = logit(mean_target) + step.fit_position_effects(responses - predictors)
        change = predictors + offsets[design.positions] - logits
        logits += change.clip(-_MAX_LOGIT_STEP, _MAX_LOGIT_STEP)
        logits = logits.clip(-_MAX_LOGIT, _MAX_LOGIT)
        parameter_count = sum(term.feature_counts.sum() + term.own_counts.sum() for term in terms)

    components = step.centering @ block_diag(*(term.components for term in terms))
    linear_terms = step.split_by_term(step.compute_linear_term(coefficients))
    return CatalogPosterior(
        components,
        np.ascontiguousarray(np.linalg.solve(components, coefficients.T).T),
        np.hstack([term.compute_variances() for term in terms]),
        np.hstack([term.solve(values).weights for term, values in linear_terms]),
        np.concatenate([term.covariances for term in terms]),
        np.concatenate([np.full(len(term.components), term.own_variance) for term in terms]),
        offsets,
        np.array(dispersion),
    )


class _NewtonStep:
    """A weighted least-squares problem, with the position effects profiled out.

    Its Hessian H is approximated by the terms' Kronecker products H̃, which are exact if every arm
    has the same distribution of contexts. They give the priors and the variances, and precondition
    the solution of the exact system.
    """

    def __init__(
        self,
        design: Design,
        terms: list[MatrixNormalRegression],
        weights: np.ndarray,
        responses: np.ndarray,
    ) -> None:
        self.design = design
        self.terms = terms
        self.weights = weights
        self.position_precisions = np.bincount(design.positions, weights) + 1 / _POSITION_VARIANCE
        self.position_precisions[0] = np.inf  # The first slot is the reference.
        self.target = self._correlate_with_basis(responses)
        stride = 1 + len(weights) // 100_000
        rows = design.context_basis[::stride]
        gram = rows.T @ (rows * (weights[::stride, None] / weights[::stride].sum()))
        # Centering the contexts under `weights` decouples the intercepts from the slopes.
        self.centering = np.eye(len(gram))
        self.centering[0, 1:] = -gram[0, 1:]
        gram = self.centering.T @ gram @ self.centering
        arm_weights = np.bincount(design.arms, weights, len(design.arm_basis))
        for term, block in zip(terms, (gram[:1, :1], gram[1:, 1:]), strict=False):
            term.set_likelihood(arm_weights, block)

    def split_by_term(self, values: np.ndarray) -> list[tuple[MatrixNormalRegression, np.ndarray]]:
        """Pair each term with its columns of `values`: the intercept's, then the slopes'."""
        return list(zip(self.terms, np.hsplit(values, [1]), strict=False))

    def fit_position_effects(self, residuals: np.ndarray) -> np.ndarray:
        """Return each slot's shrunk weighted mean of `residuals`, of shape (n_positions,)."""
        sums = np.bincount(self.design.positions, self.weights * residuals)
        return sums / self.position_precisions

    def compute_linear_term(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the linear term under H̃ that has the exact gradient at `coefficients`."""
        return self.target @ self.centering - self._multiply_excess(coefficients)

    def fit_priors(self, coefficients: np.ndarray) -> None:
        """Update each term's prior from the likelihood's expansion about `coefficients`."""
        for term, linear_term in self.split_by_term(self.compute_linear_term(coefficients)):
            term.fit_prior(linear_term, PRIOR_ITERATIONS)
            term.fit_rotation(linear_term, ROTATION_ITERATIONS)

    def solve(self, start: np.ndarray) -> np.ndarray:
        """Return the posterior mode Θ, from Θ + P(H − H̃)Θ = P·target, P the covariance under H̃."""

        def multiply(vector: np.ndarray) -> np.ndarray:
            return vector + self._apply_preconditioner(
                self._multiply_excess(vector.reshape(start.shape))
            )

        operator = LinearOperator((start.size, start.size), multiply, dtype=np.float64)
        right_side = self._apply_preconditioner(self.target @ self.centering)
        options = {"rtol": 1e-3, "restart": _GMRES_ITERATIONS, "maxiter": 1}
        return gmres(operator, right_side, start.ravel(), **options)[0].reshape(start.shape)

    def _apply_preconditioner(self, values: np.ndarray) -> np.ndarray:
        products = [term.multiply_covariance(part) for term, part in self.split_by_term(values)]
        return (np.hstack(products) @ self.centering.T).ravel()

    def _multiply_excess(self, coefficients: np.ndarray) -> np.ndarray:
        """Return (H − H̃) times `coefficients`, in the coordinates of the centered contexts."""
        exact = self._correlate_with_basis(
            _predict_rows(self.design.context_basis, self.design.arms, coefficients)
        )
        centered = coefficients.copy()
        centered[:, 0] -= coefficients[:, 1:] @ self.centering[0, 1:]
        products = [term.multiply_precision(part) for term, part in self.split_by_term(centered)]
        return exact @ self.centering - np.hstack(products)

    def _correlate_with_basis(self, values: np.ndarray) -> np.ndarray:
        """Return each arm's weighted sum of context basis × `values`, net of position effects."""
        design = self.design
        if len(self.position_precisions) > 1:
            values = values - self.fit_position_effects(values)[design.positions]
        arm_count = len(design.arm_basis)
        return _accumulate_by_arm(
            design.context_basis, design.arms, self.weights * values, arm_count
        )


@jit_compile
def _predict_rows(rows: np.ndarray, arms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the dot product of each of `rows` with its arm's `coefficients`."""
    predictors = np.empty(len(rows))
    for index, arm in enumerate(arms):
        total = 0.0
        for column in range(rows.shape[1]):
            total += rows[index, column] * coefficients[arm, column]
        predictors[index] = total
    return predictors


@jit_compile
def _accumulate_by_arm(
    rows: np.ndarray, arms: np.ndarray, factors: np.ndarray, arm_count: int
) -> np.ndarray:
    """Return each arm's sum of `rows` times `factors`, of shape (arm_count, n_columns)."""
    sums = np.zeros((arm_count, rows.shape[1]))
    for index, arm in enumerate(arms):
        factor = factors[index]
        for column in range(rows.shape[1]):
            sums[arm, column] += factor * rows[index, column]
    return sums
