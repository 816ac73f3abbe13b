import numpy as np
import pytest

from agents.models import HierarchicalLinear, refitted
from tests.support.reward_models import create_samples, fit_model


def test_evidence_updates_recover_noise_and_relevant_feature():
    samples = create_samples(lambda x, arm: x[:, 0] * (1 + np.cos(arm)), 3000, 12, 10, 0.5)
    model = fit_model(HierarchicalLinear, samples)
    assert model.noise_std == pytest.approx(0.5, rel=0.05)
    assert model.relevance[0] > 5 * model.relevance[1:].max()


def test_new_arm_and_clone_start_from_shared_effect():
    samples = create_samples(lambda x, arm: 5 + x[:, 0] + arm / 50, 2000, 2, 6)
    model = fit_model(HierarchicalLinear, samples)
    clone = model.clone_with_prior()
    model.add_arm(model.problem.with_another_arm())
    context = np.array([[1.0, 0]])
    for means, stds in (model.predict(context), clone.predict(context)):
        assert means[0, -1] == pytest.approx(6.05, abs=0.02)
        assert 0.02 < stds[0, -1] < 0.15
    assert np.ptp(clone.predict(context).mean) == 0


def test_evicted_samples_still_contribute_to_posterior(monkeypatch):
    samples = create_samples(lambda x, arm: 1e3 + x[:, 0] * arm, 2000, noise_std=1)
    expected = fit_model(HierarchicalLinear, samples).predict(samples.features)
    monkeypatch.setattr(refitted, "MAX_SAMPLES", 200)
    model = fit_model(HierarchicalLinear, samples)
    assert model.replay_buffer.size <= 300
    np.testing.assert_allclose(model.predict(samples.features), expected, atol=0.02)
