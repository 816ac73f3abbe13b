"""Action probabilities, and sampling from them."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import agents
from tests.support.factories import create_spaces


@pytest.mark.parametrize("holdout", [0, 0.3, 1])
@pytest.mark.parametrize("agent_class", [agents.LinUCB, agents.LinTS, agents.SquareCB])
@pytest.mark.statistical
def test_action_frequencies_match_propensities(agent_class, holdout):
    agent = agent_class(*create_spaces(1, 4), seed=0)
    agent.update_batch(np.ones((6, 1)), [0, 0, 1, 2, 3, 3], [0, 0.5, 1, 1, 0, 1])
    decisions = agent.decide(np.ones((10_000, 1)), mask=[1, 1, 1, 0], holdout=holdout)
    for arm in set(decisions.actions.tolist()):
        is_selected = decisions.actions == arm
        assert is_selected.mean() == pytest.approx(
            decisions.propensities[is_selected][0], abs=0.015
        )
    assert decisions.held_out.mean() == pytest.approx(holdout, abs=0.015)
    if holdout:
        assert stats.chisquare(np.bincount(decisions.actions[decisions.held_out])).pvalue > 0.001
    assert (
        agent.decide(np.ones((10_000, 1)), mask=[1, 1, 1, 0]).actions != decisions.actions
    ).any()
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(decisions)).held_out, decisions.held_out
    )


def test_thompson_probabilities_equal_numerical_integral():
    rng = np.random.default_rng(0)
    agent = agents.LinTS(*create_spaces(2, 4), alpha=0.7, seed=0)
    agent.update_batch(rng.normal(size=(30, 2)), rng.integers(3, size=30), rng.normal(size=30))
    arms = stats.norm(*agent.estimates([1, 0.5]))

    def compute_densities(score):
        return arms.pdf(score) * arms.cdf(score).prod() / arms.cdf(score)

    expected = integrate.quad_vec(compute_densities, -3, 6)[0]
    np.testing.assert_allclose(agent.batch_probabilities([[1, 0.5]])[0], expected, atol=0.01)


@pytest.mark.parametrize("alpha", [None, 0.5])
@pytest.mark.parametrize("dim", [1, 4, 7, 22])
def test_linucb_decide_selects_argmax_of_scores(dim, alpha):
    rng = np.random.default_rng(dim)
    agent = agents.LinUCB(*create_spaces(dim, 5), alpha=alpha)
    agent.update_batch(rng.normal(size=(99, dim)), rng.integers(5, size=99), rng.normal(9, 1, 99))
    observations = rng.normal(size=(300, dim))
    expected = [agent.scores(obs).argmax() for obs in observations]
    np.testing.assert_array_equal(agent.decide(observations).actions, expected)
