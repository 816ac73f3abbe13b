"""`evaluate`, `backtest` and `LoggedBandit-v0` on logs with masks, clusters and drift."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.colors import same_color
from scipy import stats

import bandit_gym
from bandit_gym import OfflineDataset
from bandit_gym.evaluation.estimators.policy_value import PolicyValueEstimator
from bandit_gym.reporting.style import get_colors
from tests.support import fault_scenarios as faults


def create_fault(name):
    return faults.FAULT_SCENARIOS[name](np.random.default_rng(0))


class LastArmAgent:
    """An agent that selects the last available arm."""

    def __init__(self, observation_space, action_space, log, seed):
        self.last_arm = action_space.n - 1

    def act(self, obs, mask=None):
        return self.last_arm if mask is None else np.flatnonzero(mask)[-1]

    def update(self, obs, action, reward):
        pass


@pytest.mark.parametrize(
    "name", [name for name in faults.FAULT_SCENARIOS if name.startswith(("added", "ramp", "40"))]
)
def test_confounded_log_has_no_false_winner_and_covers_true_lifts(name):
    score = faults.score_fault_log(create_fault(name))
    assert not any(score[key] for key in ("rejected", "cannot tell", "false winner"))
    assert score["lifts covered"]


def test_mask_gives_lift_over_all_rows_and_reaches_agents():
    fault = faults.create_eligibility_log(np.random.default_rng(0), 12_000)
    evaluation = fault.evaluate({"agent": LastArmAgent, "table": [0, 1]})
    summary = evaluation.summary()
    np.testing.assert_allclose(summary.lift[["always b", "agent"]], 0.035, atol=0.006)
    assert summary.value["table"] == pytest.approx(summary.value["always b"])
    assert summary.effective_rows["always b"] == pytest.approx((fault.table.arm == "b").sum())
    assert evaluation.verdict().startswith("Deploying")
    verdict = fault.evaluate(mask=None).verdict()
    assert "promising" not in verdict
    assert 'Shown to do worse: "always a"' in verdict


def test_replay_uses_masks_and_clusters():
    log = create_fault("eligibility").read()
    summary = bandit_gym.backtest(log, {"agent": LastArmAgent}, repeats=1).summary().loc["agent"]
    assert summary.can_tell
    assert summary.low < 0.17 < summary.high
    log = create_fault("40 shops").read()
    widths = [
        np.ptp(
            bandit_gym.backtest(source, {"a": LastArmAgent}, repeats=1).summary()[["low", "high"]]
        )
        for source in (log, log.dataset)
    ]
    assert widths[0] > 3 * widths[1]


def test_replay_follows_time():
    table = create_fault("ramp, with time").table
    log = bandit_gym.read_log(table, "arm", "reward", [], "propensity", time="day")
    datasets = []

    def create_agent(*args, seed):
        datasets.append(args[2])
        return LastArmAgent(*args, seed)

    bandit_gym.backtest(log, {"agent": create_agent}, n_offline=2000, repeats=1)
    assert datasets[0].actions.sum() == (table.arm[table.day < 20] == "b").sum()


def test_environment_reports_masks_and_ranks_added_arm_last():
    log = faults.create_added_arm_log(np.random.default_rng(0), row_count=8000).read()
    env = gym.make("LoggedBandit-v0", log=log)
    assert env.simulation.means.mean(axis=0).argmin() == 2
    assert env.simulation.means[log.dataset.masks[:, 2]].mean(axis=0).argmin() == 2
    env.reset(seed=0)
    masks = np.array([env.step(0)[-1]["action_mask"] for _ in range(200)])
    np.testing.assert_allclose(masks.mean(axis=0), [1, 1, 0.5], atol=0.12)


def test_environment_keeps_each_cluster_on_one_side_of_the_split():
    log = create_fault("40 shops").read()
    env = gym.make("LoggedBandit-v0", log=log, log_pool_share=0.33)
    clusters = log.design.clusters
    assert not set(clusters[env.logged_rows]) & set(clusters[env.online_rows])


def test_clustered_interval_contains_t_interval_of_cluster_means():
    rng = np.random.default_rng(0)
    clusters = np.arange(30).repeat(50)
    rewards = rng.normal(size=30)[clusters] + rng.normal(size=1500)
    means = rewards.reshape(30, 50).mean(axis=1)
    expected = np.ptp(stats.ttest_1samp(means, 0).confidence_interval())
    estimate = PolicyValueEstimator(rewards, np.ones(1500), clusters=clusters).estimate_value()
    assert expected < np.ptp(estimate.compute_interval()) < 1.25 * expected


def test_detected_cluster_is_used_and_named_in_verdict():
    fault = create_fault("40 shops")
    evaluation = fault.evaluate(cluster=None)
    assert "constant within each 'unit'" in evaluation.verdict()
    assert evaluation.summary().equals(fault.evaluate().summary())


@pytest.mark.parametrize("name", ["revenue in context", "opened in context"])
def test_likely_outcome_blocks_estimates(name):
    fault = create_fault(name)
    evaluation = fault.evaluate()
    assert not evaluation.summary().can_tell.any()
    assert f"{name.split()[0]!r} is a likely outcome" in evaluation.verdict()


def test_baseline_gives_difference_of_means():
    fault = create_fault("small control")
    summary = fault.evaluate(context=[]).summary()
    rewards = fault.table.groupby("arm").reward
    difference = rewards.mean().diff()["b"]
    margin = 1.96 * np.linalg.norm(rewards.sem())
    row = summary.loc["always b"]
    assert row.lift == pytest.approx(difference, abs=1e-3)
    assert 2 * margin < row.lift_high - row.lift_low < 2.6 * margin
    np.testing.assert_allclose(summary.lift, summary.value - summary.value["always a"], atol=1e-12)
    with pytest.raises(ValueError, match="baseline must be one of the arms 'a', 'b'"):
        fault._replace(baseline="c").evaluate()


def test_plot_is_green_where_its_interval_excludes_zero_and_bounds_keep_their_sign():
    evaluation = create_fault("eligibility").evaluate()
    bars = [line for line in evaluation.plot().axes[1].lines[1:] if len(line.get_xdata()) == 2]
    is_green = [same_color(bar.get_color(), get_colors(3)[2]) for bar in bars]
    assert is_green == [min(bar.get_xdata()) > 0 for bar in bars] == [True, False, False]
    assert evaluation.rank_policies().format_lift(-0.0003, 0.005) == "-0.03 to +0.5"


@pytest.mark.statistical
def test_memory_is_less_than_one_rows_by_arms_array():
    rng = np.random.default_rng(0)
    row_count = 30_000
    n_arms = 600
    actions = rng.permutation(row_count) % n_arms
    contexts = np.ones((row_count, 1))
    log = OfflineDataset(contexts, actions, rng.random(row_count), np.full(row_count, 1 / n_arms))
    evaluate = bandit_gym.evaluate
    tracemalloc.start()
    evaluate(log, {})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * row_count * n_arms
