import pytest

from bandit_gym.experiments.leaderboard.agent_configs import AgentConfig
from bandit_gym.experiments.leaderboard.tuning import generate_candidates, infer_search_space


def create_agent(*args, seed, epsilon=0.9):
    """Provide a constructor signature with one float default."""


def test_search_has_sixteen_candidates_starting_with_the_defaults():
    candidates = generate_candidates({"alpha": (0.1, 10)})
    assert len(candidates) == 16
    assert candidates[0] == {}


def test_inferred_search_space_spans_a_factor_of_thirty_around_the_default():
    actual = infer_search_space(AgentConfig(agent=f"{__name__}:create_agent"))
    assert actual == {"epsilon": pytest.approx((0.03, 27))}
