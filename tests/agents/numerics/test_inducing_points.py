import numpy as np
from scipy import optimize

from agents.numerics.inducing_points import SparsePosterior
from tests.support.dense_gaussian_process import predict_dense


def test_leave_one_out_predictions_and_gradients_equal_dense_formulas():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(15, 3))
    y = rng.normal(size=15)
    posterior = SparsePosterior(x, y, linear_weight=0.3, signal_ratio=4.0, max_points=20)

    def predict_mean(query, mask):
        return predict_dense(x[mask], y[mask], query[None], 0.3, 4).mean[0]

    expected = [predict_mean(x[index], np.arange(15) != index) for index in range(15)]
    np.testing.assert_allclose(posterior.compute_leave_one_out().predictions, expected)
    expected_gradient = optimize.approx_fprime(x[0], lambda query: predict_mean(query, slice(None)))
    np.testing.assert_allclose(posterior.compute_gradients()[0], expected_gradient, atol=1e-5)
