"""A two-arm problem small enough to write each UCB index in closed form."""

import numpy as np

from bandit_gym import OfflineDataset

# Arm 0 has four samples with mean 0.5, and arm 1 has none.
DATASET = OfflineDataset(np.ones((4, 1)), [0] * 4, [0, 1, 0, 1], bias_bound=np.array([0.1, 0.2]))


def compute_scores_after_three_pulls(agent):
    """Return the scores after rewards of 1 for arm 0, and 0.2 and 0.4 for arm 1."""
    for arm, reward in [(0, 1.0), (1, 0.2), (1, 0.4)]:
        agent.update([1], arm, reward)
    return agent.scores([1])
