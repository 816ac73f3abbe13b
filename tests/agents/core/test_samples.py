"""Sample selection."""

import numpy as np

from agents.core.samples import select_newest_per_model


def test_select_newest_per_model_keeps_newest_samples_and_rare_models():
    model_indices = np.array([0, 1, 0, 0, 2, 0, 2, 0, 2])
    assert sorted(select_newest_per_model(model_indices, 5)) == [1, 5, 6, 7, 8]
