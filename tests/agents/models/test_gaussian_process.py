import numpy as np

from agents.models import GaussianProcess
from agents.models.scaling import scale_features
from tests.support.dense_gaussian_process import predict_dense
from tests.support.reward_models import create_samples, fit_model


def test_posterior_equals_dense_posterior_between_refits():
    samples = create_samples(lambda x, arm: np.sin(3 * x[:, 0]), 36, n_arms=1)
    model = fit_model(GaussianProcess, samples.take(slice(30)))
    model._refit_from_buffer(iteration_count=1)
    model.learn(samples.take(slice(30, None)))
    assert model.next_refit_count > 36

    queries = np.random.default_rng(1).uniform(-1, 1, (5, 4))
    expected = predict_dense(
        scale_features(model.scaler, samples.features) @ model.metrics[0].T,
        samples.rewards - model.reward_offset,
        scale_features(model.scaler, queries) @ model.metrics[0].T,
        linear_weight=model.length_scale**2,
        signal_ratio=model.ratios[0],
    )
    actual = model.predict(queries)
    np.testing.assert_allclose(actual.mean[:, 0], model.reward_offset + expected.mean, atol=2e-3)
    np.testing.assert_allclose(actual.std[:, 0], model.noise_std * expected.std, atol=2e-3)


def test_learned_metric_upweights_the_only_relevant_feature():
    samples = create_samples(lambda x, arm: np.sin(3 * x[:, 0]), 600, 8, 2)
    feature_weights = np.linalg.norm(fit_model(GaussianProcess, samples).metrics[0], axis=0)
    assert feature_weights[0] > 3 * feature_weights[1:].max()
