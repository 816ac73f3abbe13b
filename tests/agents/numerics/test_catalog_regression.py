"""The catalog's regression, compared with dense linear algebra."""

import numpy as np
from numpy.testing import assert_allclose

from agents.numerics import matrix_normal
from agents.numerics.catalog_regression import Design, _NewtonStep
from agents.numerics.matrix_normal import MatrixNormalRegression

ARM_COUNT = 9


def create_arm_basis(rng):
    return np.column_stack([np.ones(ARM_COUNT), rng.normal(size=(ARM_COUNT, 2))])


def compute_prior_covariance(term):
    """Return the covariance of the row-major coefficients."""
    between_arms = term.arm_basis * term.feature_variances @ term.arm_basis.T
    between_arms += term.own_variance * np.eye(ARM_COUNT)
    return np.kron(between_arms, term.components @ term.components.T)


def create_term(rng):
    """Return a regression with three columns, its dense precision, and a linear term."""
    term = MatrixNormalRegression(create_arm_basis(rng), np.zeros(2, int), np.zeros(3, int))
    weights = np.append(0, 2.0 ** rng.integers(2, 6, ARM_COUNT - 1))
    gram = np.cov(rng.normal(size=(3, 8)))
    term.set_likelihood(weights, gram)
    linear_term = weights[:, None] * rng.normal(size=(ARM_COUNT, 3)) @ gram
    return term, np.kron(np.diag(weights), gram), linear_term


def test_posterior_equals_dense_gaussian_posterior():
    term, precision, linear_term = create_term(np.random.default_rng(0))
    term.fit_prior(linear_term, 2)
    term.fit_rotation(linear_term, 2)
    covariance = np.linalg.inv(precision + np.linalg.inv(compute_prior_covariance(term)))
    assert_allclose(term.multiply_covariance(linear_term).ravel(), covariance @ linear_term.ravel())
    to_components = np.kron(np.eye(ARM_COUNT), np.linalg.inv(term.components))
    expected_variances = np.diag(to_components @ covariance @ to_components.T)
    assert_allclose(term.compute_variances().ravel(), expected_variances)
    parameter_count = term.feature_counts.sum() + term.own_counts.sum()
    assert_allclose(parameter_count, np.trace(covariance @ precision))


def test_prior_updates_maximize_marginal_likelihood_without_hyperpriors(monkeypatch):
    for name in ("FEATURE_PRIOR_COUNT", "BLOCK_PRIOR_COUNT"):
        monkeypatch.setattr(matrix_normal, name, 1e-6)
    term, precision, linear_term = create_term(np.random.default_rng(1))
    term.fit_prior(linear_term, 100)
    term.fit_rotation(linear_term, 0)

    def compute_log_evidence():
        prior = compute_prior_covariance(term)
        matrix = np.eye(len(prior)) + prior @ precision
        mean = np.linalg.solve(matrix, prior @ linear_term.ravel())
        return (mean @ linear_term.ravel() - np.linalg.slogdet(matrix)[1]) / 2

    maximum = compute_log_evidence()
    for name in ("own_variance", "feature_variances"):
        fitted = getattr(term, name)
        for factor in (0.8, 1.25):
            setattr(term, name, factor * fitted)
            assert compute_log_evidence() < maximum + 1e-3
        setattr(term, name, fitted)


def test_newton_step_is_exact_when_contexts_and_positions_depend_on_arms():
    rng = np.random.default_rng(2)
    arms = rng.integers(ARM_COUNT, size=200)
    contexts = np.column_stack([np.ones(200), rng.normal(size=(200, 2)) + arms[:, None] / 3])
    positions = (arms + rng.integers(3, size=200)) // 4
    weights = rng.uniform(0.5, 2, 200)
    responses = rng.normal(size=200) - positions
    arm_arguments = create_arm_basis(rng), np.zeros(2, int)
    design = Design(contexts, np.zeros(2, int), arms, positions, responses, *arm_arguments)
    terms = [MatrixNormalRegression(*arm_arguments, np.zeros(size, int)) for size in (1, 2)]
    step = _NewtonStep(design, terms, weights, responses)
    start = np.zeros((ARM_COUNT, 3))
    step.fit_priors(start)
    actual = np.vecdot(contexts, step.solve(step.solve(start))[arms])

    centered = contexts[:, 1:] - np.average(contexts[:, 1:], axis=0, weights=weights)
    indicators = np.eye(ARM_COUNT)[arms]
    designs = indicators, (indicators[..., None] * centered[:, None]).reshape(200, -1)
    kernel = sum(x @ compute_prior_covariance(t) @ x.T for x, t in zip(designs, terms, strict=True))
    position_kernel = (positions[:, None] == positions) * (positions > 0)
    expected = kernel @ np.linalg.solve(kernel + position_kernel + np.diag(1 / weights), responses)
    assert_allclose(actual, expected, atol=0.01)
