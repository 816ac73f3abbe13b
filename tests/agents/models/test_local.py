import numpy as np

from agents.core.samples import Samples
from agents.models import TreeEnsemble
from tests.support.reward_models import create_problem


def test_predictive_precision_grows_with_nearby_sample_count():
    samples = Samples(np.zeros(7, np.int64), np.ones((7, 1)), np.arange(7.0))
    model = TreeEnsemble(create_problem(1, 2), seed=0)
    model.fit_batch(samples)
    actual = model.predict(samples.features[:1]).std[0] ** -2
    np.testing.assert_allclose(actual, [1 / 4 + 3 * 7 / model.noise_std**2, 1 / 4])
