import numpy as np
import pytest
from gymnasium.spaces import Box

import agents
from bandit_gym import NotApplicableError, OfflineDataset, UnitBall


@pytest.mark.parametrize("agent_class", [agents.LinUCB, agents.AdaptiveTransfer, agents.OFUL])
def test_context_on_unit_ball_is_rejected(agent_class):
    with pytest.raises(NotApplicableError, match="cannot use a context"):
        agent_class(Box(-1, 1, (3,)), UnitBall(2))
    dataset = OfflineDataset([[0.0], [1.0]], np.eye(2), [0, 1])
    with pytest.raises(NotApplicableError, match="cannot use a context"):
        agent_class(Box(0, 1, (1,)), UnitBall(2), dataset)
