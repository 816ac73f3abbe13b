import copy

import numpy as np
import pytest

from agents.models import Blend, GaussianProcess, HierarchicalLinear, TreeEnsemble
from tests.support.reward_models import (
    compute_linear_rewards,
    compute_test_error,
    create_problem,
    create_samples,
    fit_model,
)

MODEL_CLASSES = [HierarchicalLinear, GaussianProcess, TreeEnsemble, Blend]


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_batch_update_equals_loop_and_records_one_step_ahead_predictions(model_class):
    samples = create_samples(compute_linear_rewards, 70)
    batch_model = model_class(create_problem(4, 3), seed=0)
    loop_model = model_class(create_problem(4, 3), seed=0)
    batch_model.learn(samples)
    for sample in samples.iterate_chunks(1):
        expected = np.array(loop_model.predict(sample.features))[..., sample.models[0]]
        actual = np.empty((2, 1))
        copy.deepcopy(loop_model).predict_and_update(sample, actual)
        np.testing.assert_allclose(actual, expected, atol=1e-9)
        loop_model.learn(sample)
    np.testing.assert_equal(batch_model.state(), loop_model.state())


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
@pytest.mark.parametrize("outlier_index", [0, 250])
def test_single_outlier_barely_increases_test_error(model_class, outlier_index):
    samples = create_samples(compute_linear_rewards, 300)
    clean_error = compute_test_error(fit_model(model_class, samples), compute_linear_rewards)
    samples.rewards[outlier_index] = -999
    actual = compute_test_error(fit_model(model_class, samples), compute_linear_rewards)
    assert actual < clean_error + 0.1


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
@pytest.mark.parametrize("noise_std", [0, 0.1])
def test_large_batch_prediction_equals_loop(model_class, noise_std):
    samples = create_samples(lambda x, arm: np.sin(3 * x[:, 0] + arm), 400, 6, 3, noise_std)
    model = fit_model(model_class, samples)
    model.add_arm(model.problem.with_another_arm())
    features = np.random.default_rng(1).uniform(-2, 2, (600, 6))
    expected = np.concatenate([model.predict(row[None]) for row in features], axis=1)
    np.testing.assert_allclose(model.predict(features), expected, atol=1e-9)
