"""The floor as an agent wrapper, and its audit in studies."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import agents
from bandit_gym import OfflineDataset, Results
from bandit_gym.cli import main

# By group and arm. The log says that arm 1 is best in both groups.
RATES = np.array([[0.5, 0.85], [0.6, 0.2]])


def create_agent(**settings):
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=20_000)
    log = OfflineDataset(draw_contexts(rng, 20_000), actions, actions.astype(float))
    spaces = Box(0, 1, (2,)), Discrete(2)
    return agents.Conservative(
        *spaces, log, **{"base": agents.LinUCB, "group": 0, "seed": 0} | settings
    )


def draw_contexts(rng, count):
    return np.column_stack([rng.random(count) < 0.3, rng.random(count)]).astype(np.float32)


def run_batches(agent, rng, batch_count, is_sequential=False):
    """Return each decision's group and arm. Rewards come after each batch, in reverse order."""
    history = []
    for _ in range(batch_count):
        contexts = draw_contexts(rng, 400)
        groups = contexts[:, 0].astype(int)
        arms = np.array(
            list(map(agent.act, contexts)) if is_sequential else agent.decide(contexts)[0]
        )
        rewards = (rng.random(400) < RATES[groups, arms]).astype(float)
        agent.update_batch(contexts[::-1], arms[::-1], rewards[::-1])
        history.append([groups, arms])
    return np.concatenate(history, axis=1)


@pytest.mark.parametrize("is_sequential", [False, True])
def test_floor_holds_in_harmed_group_while_other_takes_over(is_sequential):
    groups, arms = run_batches(create_agent(), np.random.default_rng(1), 12, is_sequential)
    losses = 0.4 * arms[groups == 1]
    assert 0.01 < np.max(np.cumsum(losses) / np.arange(1, len(losses) + 1)) <= 0.05
    assert arms[groups == 0][-400:].mean() > 0.9


def test_rewards_for_other_decisions_do_not_loosen_floor():
    agent = create_agent()
    rng = np.random.default_rng(2)
    agent.update_batch(draw_contexts(rng, 5000), np.arange(5000) % 2, np.arange(5000.0) % 2)
    assert 0 < agent.decide(draw_contexts(rng, 2000)).actions.mean() < 0.05


def test_propensities_mix_batch_probabilities_with_baseline_holdout():
    agent = create_agent(base=agents.Uniform, max_loss=1)
    decisions = agent.decide(draw_contexts(np.random.default_rng(3), 4000), holdout=0.2)
    assert not decisions.actions[decisions.held_out].any()
    np.testing.assert_allclose(decisions.propensities, np.where(decisions.actions, 0.4, 0.6))
    assert decisions.actions.mean() == pytest.approx(0.4, abs=0.03)


def test_loaded_agent_continues_with_pending_decisions(tmp_path):
    agent = create_agent()
    contexts = draw_contexts(np.random.default_rng(4), 1000)
    actions = agent.decide(contexts).actions
    agent.save(tmp_path / "a.agent")
    histories = []
    for copy in (agent, agents.load(tmp_path / "a.agent")):
        copy.update_batch(contexts, actions, actions.astype(float))
        histories.append(run_batches(copy, np.random.default_rng(5), 3))
    np.testing.assert_array_equal(*histories)


@pytest.mark.parametrize(
    "settings", [{"baseline": 2}, {"max_loss": -1}, {"group": 2}, {"reward_range": (1, 0)}]
)
def test_invalid_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        create_agent(**settings)


def test_masked_baseline_is_refused():
    with pytest.raises(ValueError, match="baseline's arm 0 is masked"):
        create_agent().act(np.zeros(2), mask=np.array([False, True]))


@pytest.mark.slow
def test_study_reports_losses_that_paired_regrets_show(tmp_path):
    arguments = ["run", "--env", "QuadrantShift-v0", "--set", "horizon=500", "--trials", "3"]
    for settings in ("max_loss=0", "max_loss=0.2", "max_loss=0.2, enforce=False"):
        arguments += ["--agent", f"Conservative(base=Uniform, {settings})"]
    main([*arguments, "--out", str(tmp_path / "run")], standalone_mode=False)
    results = Results.load(tmp_path / "run")
    baseline, *others = results.labels
    violation_counts = []
    for label in others:
        losses = ((results.regret[label] - results.regret[baseline]) / np.arange(1, 501)).max(
            axis=1
        )
        recorded = results.trials.worst_loss[results.trials.agent == label]
        np.testing.assert_allclose(recorded, losses, atol=1e-5)
        violation_counts.append(np.sum(losses > 0.2))
    assert violation_counts[0] == 0 < violation_counts[1]
    assert f"in {violation_counts[1]} of 3 trials" in (tmp_path / "run" / "report.md").read_text()
