import numpy as np

from agents.models.outliers import clip_outliers, create_extremes, update_and_clip


def test_outlier_is_clipped_until_it_recurs():
    extremes = create_extremes()
    rewards = np.array([0.0, 1, 0, 1, -999, 50, 50])
    assert update_and_clip(extremes, rewards, -np.inf, np.inf).tolist() == [0, 1, 0, 1, 0, 2, 50]
    assert clip_outliers(extremes, rewards).tolist() == [0, 1, 0, 1, 0, 50, 50]
