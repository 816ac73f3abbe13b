import numpy as np
from sklearn.linear_model import Ridge

from agents.models import LinearModel
from tests.support.reward_models import create_problem, create_two_arm_samples


def test_linear_model_equals_weighted_ridge_centered_on_mean_reward():
    samples = create_two_arm_samples(40)
    model = LinearModel(create_problem(3, 2), regularization=3.0)
    model.learn(samples.take(slice(30)), 0.5)
    model.learn(samples.take(slice(30, None)), 2.0)
    actual = model.predict(samples.features)

    weights = np.repeat([0.5, 2.0], [30, 10])
    mean = np.average(samples.rewards, weights=weights)
    std = np.average((samples.rewards - mean) ** 2, weights=weights) ** 0.5
    design = np.column_stack([samples.features, np.ones(40)])
    for arm in range(2):
        mask = samples.models == arm
        reference = Ridge(3.0, fit_intercept=False)
        reference.fit(design[mask], samples.rewards[mask] - mean, weights[mask])
        inverse = np.linalg.inv(3 * np.eye(4) + (design[mask].T * weights[mask]) @ design[mask])
        expected_std = std * (design @ inverse * design).sum(axis=1) ** 0.5
        np.testing.assert_allclose(actual.mean[:, arm], mean + reference.predict(design))
        np.testing.assert_allclose(actual.std[:, arm], expected_std)
    np.testing.assert_allclose(design @ model.coefficients().T, actual.mean)
