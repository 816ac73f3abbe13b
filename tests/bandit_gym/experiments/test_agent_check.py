import sys
from functools import partial

import pytest

import agents
from bandit_gym import NotApplicableError, check_agent
from tests.support.factories import create_spaces


def test_check_agent_suggests_another_environment_if_not_applicable():
    def reject_problem(*args, seed):
        raise NotApplicableError("arms only")

    with pytest.raises(NotApplicableError, match=r"arms only.*pick another environment"):
        check_agent(reject_problem)


def test_check_agent_reports_system_exit_as_a_violation():
    with pytest.raises(AssertionError, match="SystemExit"):
        check_agent(lambda *args, seed: sys.exit(0))


def create_composite_class(inner_class, passes_rng):
    class Composite(agents.Agent):
        def __init__(self, *arguments, seed):
            super().__init__(*arguments, seed=seed)
            self.members = [inner_class(*arguments, seed=seed)]

        def _scores(self, obs, rng):
            return self.members[0].scores(obs, **{"rng": rng} if passes_rng else {})

        def _learn(self, obs, action, reward):
            self.members[0].update(obs, action, reward)

    return Composite


@pytest.mark.parametrize(
    "inner_class", [agents.LinTS, partial(agents.FullStart, base=agents.LinTS)]
)
def test_check_agent_reports_repeated_draw_of_inner_agent(inner_class):
    with pytest.raises(AssertionError, match=r"repeats the same draw.*scores\(obs, rng=rng\)"):
        check_agent(create_composite_class(inner_class, passes_rng=False))
    composite_class = create_composite_class(inner_class, passes_rng=True)
    check_agent(composite_class)
    agent = composite_class(*create_spaces(1, 3), seed=0)
    assert {agent.act([1]) for _ in range(50)} == {0, 1, 2}


def test_check_agent_accepts_deterministic_scores_of_inner_agent():
    check_agent(create_composite_class(agents.LinUCB, passes_rng=False))
