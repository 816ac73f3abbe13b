"""Tests of `evaluate`, its report and its command."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import softmax

import agents
from bandit_gym import NotApplicableError, OfflineDataset, evaluate
from bandit_gym.cli import main
from tests.support.factories import create_env
from tests.support.synthetic_logs import (
    TRUE_VALUES,
    compute_click_rates,
    compute_optimal_policy,
    create_offer_table,
    read_offer_log,
)


def assert_intervals_cover(summary, expected=TRUE_VALUES):
    for label, value in expected.items():
        assert summary.low[label] <= value <= summary.high[label], label


def test_summary_verdict_and_groups_match_ground_truth():
    table = create_offer_table()
    evaluation = evaluate(
        read_offer_log(table), {"best": compute_optimal_policy(table), "UCB": agents.LinUCB}
    )
    summary = evaluation.summary()
    assert list(summary.index) == ["best", "UCB", "old policy", *list(TRUE_VALUES)[1:]]
    assert_intervals_cover(summary)
    assert (summary.high - summary.low).max() < 0.14
    assert summary.value["UCB"] > 0.5
    assert summary.value["old policy"] == pytest.approx(table.click.mean())
    np.testing.assert_allclose(summary.lift, summary.value - table.click.mean(), atol=1e-12)
    assert summary.effective_rows["always a"] == pytest.approx((table.offer == "a").sum())
    snips = evaluation.cross_checks().snips
    assert snips["always c"] == pytest.approx(table.click[table.offer == "c"].mean())
    expected_prefix = (
        f"Deploying best would raise the click rate from {table.click.mean():.1%} to about"
    )
    assert evaluation.verdict().startswith(expected_prefix)
    groups = evaluation.who_gets_what("best")
    assert [name[:3] for name in groups.index] == ["x ≤", "x >"]
    assert float(groups.index[0][4:]) == pytest.approx(0, abs=0.01)
    np.testing.assert_array_equal(groups[["a", "b"]], np.eye(2))


class MemorizingAgent:
    """An agent with only `act`, which repeats the rewarded action for a memorized context."""

    def __init__(self, observation_space, action_space, log, seed):
        samples = zip(log.contexts, log.actions, log.rewards, strict=True)
        self.actions = {x.tobytes(): (arm + (not reward)) % 3 for x, arm, reward in samples}

    def act(self, obs):
        return self.actions.get(obs.tobytes(), 2)


def test_agents_are_scored_only_out_of_fold():
    summary = evaluate(
        read_offer_log(create_offer_table(600)), {"memorizer": MemorizingAgent}
    ).summary()
    assert summary.value["memorizer"] == pytest.approx(summary.value["always c"])


@pytest.mark.statistical
def test_simultaneous_intervals_control_false_positives_on_noise():
    rng = np.random.default_rng(0)
    false_positive_count = 0
    unadjusted_count = 0
    for _ in range(40):
        log = OfflineDataset(
            np.ones((200, 1)), rng.integers(2, size=200), rng.normal(size=200), np.full(200, 0.5)
        )
        random_policies = {str(n): np.eye(2)[rng.integers(2, size=200)] for n in range(30)}
        evaluation = evaluate(log, random_policies)
        false_positive_count += (evaluation.summary().lift_low > 0).any()
        unadjusted_count += (
            evaluation.cross_checks().snips.max() - log.rewards.mean() > 1.96 / np.sqrt(200)
        )
    assert false_positive_count <= 2 < 10 < unadjusted_count


@pytest.mark.parametrize("propensity", ["propensity", None])
def test_estimates_correct_for_skewed_logging_policy(propensity):
    table = create_offer_table(3000, lambda x: softmax(np.outer(x, [-1.5, 1.5, 0]), axis=1))
    assert table.click[table.offer == "a"].mean() > 0.48
    evaluation = evaluate(
        read_offer_log(table, propensity=propensity), {"best": compute_optimal_policy(table)}
    )
    assert_intervals_cover(evaluation.summary())
    assert evaluation.summary().can_tell.all()
    assert ("unobserved confounding" in " ".join(evaluation.notes)) == (not propensity)


@pytest.mark.parametrize("propensity", ["propensity", None])
def test_deterministic_logging_policy_supports_only_itself(propensity):
    table = create_offer_table(logging_policy=lambda x: np.eye(3)[np.where(x < 0, 1, 2)])
    log = read_offer_log(table, propensity=propensity, arms=["a", "b", "c"])
    same = np.eye(3)[log.dataset.actions]
    evaluation = evaluate(log, {"best": compute_optimal_policy(table), "same": same})
    summary = evaluation.summary()
    assert_intervals_cover(summary, TRUE_VALUES | {"same": 0.15})
    assert list(summary.index[summary.can_tell]) == ["same", "old policy"]
    assert evaluation.verdict().startswith("This log cannot tell")
    assert "deterministic" in str(evaluation)


def test_small_unsupported_region_is_detected():
    table = create_offer_table(3000, lambda x: np.where(x[:, None] > 0.84, [0.5, 0, 0.5], 1 / 3))
    summary = evaluate(read_offer_log(table), {}).summary()
    assert summary.unsupported["always b"] == pytest.approx(0.08, abs=0.015)
    assert list(summary.index[~summary.can_tell]) == ["always b"]


def test_arm_added_during_logging_is_estimated_from_its_own_samples():
    early_rows = create_offer_table(2000, lambda x: np.tile([0.5, 0, 0.5], (len(x), 1)), seed=1)
    table = pd.concat([early_rows, create_offer_table()], ignore_index=True)
    evaluation = evaluate(read_offer_log(table), {"best": compute_optimal_policy(table)})
    summary = evaluation.summary()
    expected = table.groupby("offer").click.mean()
    assert summary.value["always b"] - summary.lift["always b"] == pytest.approx(
        table.click[2000:].mean(), abs=0.002
    )
    np.testing.assert_allclose(summary.value[-3:], expected, atol=0.02)
    assert_intervals_cover(summary, {"best": 0.6, "always b": 0.4})
    assert summary.can_tell.all()
    assert evaluation.notes[0].startswith("Arm 'b' was available for 43%")


def test_unsupported_region_is_detected_in_any_row_order():
    table = create_offer_table(
        logging_policy=lambda x: np.where(x[:, None] > 0, [0.5, 0, 0.5], 1 / 3)
    )
    for column in ("x", "offer"):
        summary = evaluate(read_offer_log(table.sort_values(column)), {}).summary()
        assert list(summary.can_tell[-3:]) == [True, False, True]


def test_invalid_propensities_raise_or_warn():
    table = create_offer_table()
    for factor, message in [
        (100, "at most 1"),
        (0, "above 0"),
        (0.01, "average"),
        (0.5, "average"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate(read_offer_log(table.assign(propensity=factor * table.propensity)), {})
    with pytest.warns(UserWarning, match="average 0.5 and not 1"):
        evaluation = evaluate(read_offer_log(table.assign(propensity=2 * table.propensity)), {})
    assert evaluation.summary().can_tell.sum() == 1
    assert evaluate(read_offer_log(table.assign(propensity=0.33)), {}).summary().can_tell.all()


def test_outlier_reward_adds_note():
    table = create_offer_table(300)
    table.loc[7, "click"] = -999
    assert (
        "One row's click, -999, accounts for most" in evaluate(read_offer_log(table), {}).notes[0]
    )


def test_cost_log_yields_cost_estimates():
    table = create_offer_table()
    evaluation = evaluate(read_offer_log(table, reward=None, cost="click"), {})
    summary = evaluation.summary()
    assert_intervals_cover(summary, {"always c": 0.1, "always a": 0.4})
    assert (
        summary.lift_low["always c"] < summary.lift["always c"] < summary.lift_high["always c"] < 0
    )
    assert evaluation.verdict().startswith('Deploying "always c" would lower the click rate')
    assert evaluation.cross_checks().direct["always a"] == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("row_count", [2, 5, 300])
def test_log_without_clicks_is_inconclusive(row_count):
    evaluation = evaluate(
        read_offer_log(create_offer_table(row_count).assign(click=0), context=[]), {"UCB": "LinUCB"}
    )
    assert (evaluation.summary().high > 2 / row_count / 2).all()
    assert str(evaluation).startswith("This log cannot tell")


def test_evaluate_accepts_each_policy_and_log_format():
    table = create_offer_table(300)
    named = pd.DataFrame(compute_optimal_policy(table), columns=["a", "b", "c"])[["c", "a", "b"]]
    policies = {"array": compute_optimal_policy(table), "named": named, "uniform": [0, 0, 1]}
    values = evaluate(read_offer_log(table), policies).summary().value
    assert values["named"] == values["array"]
    assert values["uniform"] == values["always c"] != values["uniform (baseline)"]
    new_arm = evaluate(
        read_offer_log(table).dataset, {"new": np.tile([0, 0, 0, 1], (300, 1))}
    ).summary()
    assert (new_arm.low["new"], new_arm.high["new"], new_arm.effective_rows["new"]) == (0, 1, 0)
    assert "UCB" in str(evaluate(create_env("arm features").offline_dataset, {"UCB": "LinUCB"}))
    with pytest.raises(NotApplicableError, match="needs arms"):
        evaluate(create_env("ball").offline_dataset, {})


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((299, 3), 1 / 3), "shape .300, 3."),
        (compute_click_rates(np.zeros(300)), "sum to 1"),
        ([np.nan, 0, 1], "finite"),
        (lambda *args, seed: SimpleNamespace(act=lambda obs: -1), "agent's action"),
    ],
)
def test_invalid_policy_error_names_its_label(policy, message):
    with pytest.raises(ValueError, match=f"'custom' cannot be evaluated.*{message}"):
        evaluate(read_offer_log(create_offer_table(300)), {"custom": policy})


def test_command_writes_report_with_escaped_names(tmp_path):
    create_offer_table().replace({"offer": {"a": "<b>$a$|"}}).to_csv(tmp_path / "log.csv")
    options = [
        "--action",
        "offer",
        "--reward",
        "click",
        "--context",
        "x",
        "--propensity",
        "propensity",
        "--out",
    ]
    command = ["evaluate", str(tmp_path / "log.csv"), *options, str(tmp_path / "out")]
    result = CliRunner().invoke(main, [*command, "--agent", "LinUCB(alpha=0.1)"])
    assert result.output.startswith("Deploying LinUCB(alpha=0.1) would raise the click rate")
    report = (tmp_path / "out" / "report.md").read_text("utf-8")
    assert report.index("Deploying") < report.index("values.png") < report.index("Who gets what")
    assert "<b>" not in report
    assert r"always \<b\>\$a\$\|" in report
    assert (tmp_path / "out" / "values.png").stat().st_size
    assert len(pd.read_csv(tmp_path / "out" / "summary.csv")) == 6
    assert "nothing is overwritten" in CliRunner().invoke(main, command).output


def test_default_agents_have_positive_lift():
    summary = evaluate(read_offer_log(create_offer_table(600))).summary()
    assert "AdaptiveTransfer" in summary.index
    assert (summary.lift_low[:3] > 0).all()


def test_cross_fitted_agent_has_twice_the_residual_variance_of_its_table():
    log = read_offer_log(create_offer_table(), context=[])
    summary = evaluate(
        log, {"agent": lambda *args, seed: SimpleNamespace(act=lambda obs: 0)}
    ).summary()
    widths = summary.high - summary.low
    # The variance of either is first inflated by 15% for the reward model.
    assert widths["agent"] / widths["always a"] == pytest.approx((2.15 / 1.15) ** 0.5, rel=0.03)
