"""`evaluate` by group, net of arm costs, and against a column of the current policy's arms."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import agents
import bandit_gym
from bandit_gym.cli import main
from tests.support.group_scenarios import CLINICS, score_clinic_log

CLINIC = CLINICS["10% group harmed"]


@pytest.fixture(scope="module")
def table():
    table = CLINIC.sample_table(4000, np.random.default_rng(0))
    return table.assign(current=np.where(table.age > 50, "standard", "new"))


def test_group_estimates_match_subgroup_means_and_verdict_names_harm(table, tmp_path):
    evaluation = bandit_gym.evaluate(CLINIC.read_log(table), {}, baseline="standard")
    rows = evaluation.group_summary()
    means = table.groupby(["treatment", "site"]).cured.mean()
    np.testing.assert_allclose(rows.value["always new"], means["new"], atol=0.01)
    np.testing.assert_allclose(rows.lift["always new"], means["new"] - means["standard"], atol=0.01)
    np.testing.assert_allclose(rows.value["old policy"], table.groupby("site").cured.mean())
    assert rows.rows["uniform"].to_dict() == table.site.value_counts().to_dict()
    assert 'But it would harm site "B"' in evaluation.verdict()
    assert 'site "A"' not in evaluation.verdict()
    evaluation.report(tmp_path)
    assert len(pd.read_csv(tmp_path / "groups.csv")) == len(rows)


def test_group_intervals_widen_with_number_of_groups(table):
    def measure_width(sites):
        rows = bandit_gym.evaluate(CLINIC.read_log(table.assign(site=sites)), {}).group_summary()
        return (rows.high - rows.low)["old policy", "B"]

    split_sites = table.site.where(table.site == "B", (table.index % 9).astype(str))
    # The normal quantiles at 2.5% / 10 and 2.5% / 2.
    assert measure_width(split_sites) / measure_width(table.site) == pytest.approx(1.252, abs=0.02)


def test_costs_mirror_rewards_in_groups(table):
    options = {"context": ["age"], "propensity": "propensity", "group": "site"}
    log = bandit_gym.read_log(table.assign(ill=1 - table.cured), "treatment", cost="ill", **options)
    evaluation = bandit_gym.evaluate(log, {})
    actual = evaluation.group_summary()
    expected = bandit_gym.evaluate(CLINIC.read_log(table), {}).group_summary()
    np.testing.assert_allclose(actual.lift_low, -expected.lift_high, atol=1e-3)
    assert 'harm site "B"' in evaluation.verdict()


def test_verdict_names_tiny_and_untreated_groups(table):
    sites = table.site.mask(table.index < 5, "few").mask(table.index == 5, "single")
    verdict = bandit_gym.evaluate(CLINIC.read_log(table.assign(site=sites)), {}).verdict()
    assert 'cannot speak for site "few", "single"' in verdict
    assert score_clinic_log(CLINICS["10% group never treated"], 4000, 0)["no estimate"]


def test_arm_cost_shifts_fixed_policies_and_changes_agents(table):
    log = CLINIC.read_log(table)
    gross = bandit_gym.evaluate(log, {}).summary()
    evaluation = bandit_gym.evaluate(log, {"LinUCB": "LinUCB"}, arm_cost={"new": 0.4})
    expected = {"always new": 0.4, "always standard": 0, "uniform": 0.2}
    expected["old policy"] = 0.4 * (table.treatment == "new").mean()
    assert (gross.value - evaluation.summary().value).dropna().to_dict() == pytest.approx(expected)
    assert evaluation.allocations["LinUCB"][:, log.arms.index("standard")].mean() > 0.95
    assert "cured net of arm costs" in evaluation.verdict()
    with pytest.raises(ValueError, match="'old' is not among the arms"):
        bandit_gym.evaluate(log, {}, arm_cost={"old": 1})


def test_baseline_column_equals_table_of_probabilities(table, tmp_path):
    rule = pd.get_dummies(table.current).astype(float)
    expected = bandit_gym.evaluate(CLINIC.read_log(table), {"current": rule}, baseline="current")
    table.to_csv(tmp_path / "log.csv", index=False)
    options = "--action treatment --reward cured --context age --propensity propensity --group site"
    options += " --baseline current --agent Uniform"
    arguments = ["evaluate", str(tmp_path / "log.csv"), "--out", str(tmp_path / "out")]
    result = CliRunner().invoke(main, [*arguments, *options.split()])
    assert 'harm site "B"' in " ".join(result.output.split())
    actual = pd.read_csv(tmp_path / "out" / "summary.csv", index_col="policy").drop("Uniform")
    np.testing.assert_allclose(actual.lift, expected.summary().lift, atol=1e-9)


def test_baseline_column_of_logged_actions_is_logging_policy(table):
    log = CLINIC.read_log(table.assign(current=table.treatment), baseline="current")
    expected = bandit_gym.evaluate(CLINIC.read_log(table), {}).summary()
    pd.testing.assert_frame_equal(bandit_gym.evaluate(log, {}).summary(), expected)


def test_decisions_under_rules_are_evaluated_against_their_baseline(table, tmp_path):
    log = CLINIC.read_log(table)
    agent = agents.SquareCB(log.observation_space, log.action_space, log.dataset, seed=0)
    agent.save(tmp_path / "a.agent", log.schema)
    rules = {"baseline": "current", "group": "site", "arm_cost": {"new": 0.05}}
    session = bandit_gym.ServingSession(tmp_path / "a.agent")
    served = session.choose_arms(table[["age", "site", "current"]], holdout=0.5, **rules)
    gains = np.where(served.site == "B", -0.25, 0.15)
    noise = np.random.default_rng(0).normal(0, 0.1, len(served))
    served["cured"] = 0.6 + gains * (served.treatment == "new") + noise
    log = bandit_gym.read_log(
        served, "treatment", "cured", ["age"], group="site", baseline="current"
    )
    rows = bandit_gym.evaluate(log, {}, arm_cost={"new": 0.05}).group_summary().loc["always new"]
    expected = ((gains - 0.05) * (served.current != "new")).groupby(served.site).mean()
    assert expected.between(rows.lift_low, rows.lift_high).all()
    assert (rows.lift_high - rows.lift_low).max() < 0.12


@pytest.mark.statistical
def test_unaffected_groups_are_covered_and_not_called_harmed():
    clinic = CLINICS["seven unaffected groups"]
    rates = pd.DataFrame(score_clinic_log(clinic, 1500, seed) for seed in range(30)).mean()
    assert rates["lifts covered"] >= 0.9
    assert rates["false alarm"] <= 0.1
