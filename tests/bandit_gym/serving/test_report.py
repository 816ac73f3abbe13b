"""Tests of what the commands tell an operator about deferrals, costs, backups and support."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import agents
from bandit_gym.serving.report import format_feedback_counts, format_total_lift

from .test_rankings import run_command


def test_counts_include_deferred_rewards(shop):
    session = shop.create_session()
    buyers = shop.serve_batch(session).query("spend > 0")
    assert f" {len(buyers)} deferred, " in format_feedback_counts(session.record_rewards(buyers))


def test_means_are_labeled_as_net_only_with_costs(shop):
    session = shop.create_session()
    session.record_rewards(shop.serve_batch(session))
    assert "Mean spend: " in format_total_lift(session.estimate_lift(), shop.log.schema)
    lift = session.update_rules(arm_cost={"gift": 1}).lift
    assert "Mean spend, after arm costs: " in format_total_lift(lift, shop.log.schema)


def test_explanations_stay_in_declared_range(shop):
    session = shop.create_session()
    contexts = shop.create_contexts(50).assign(visits=500)
    assert session.choose_arms(contexts, explain=True).expected_reward_high.max() > 10
    table = session.choose_arms(contexts, explain=True, reward_range=(0, 10))
    assert table.filter(like="expected_reward").stack().between(0, 10).all()


def test_restored_backup_names_missing_arm_and_lists_batches_in_order(shop):
    session = shop.create_session()
    shop.serve_batch(session)
    Path("backup").mkdir()
    for name in ("a.agent", "a.agent.decisions"):
        shutil.copy(name, "backup")
    session.update_arms(add="cash")
    table = shop.serve_batch(session)
    shutil.copytree("backup", ".", dirs_exist_ok=True)
    with pytest.raises(ValueError, match="repeat `bandit-gym arms --add`"):
        session.record_rewards(table)
    session.update_arms(add="cash")
    session.record_rewards(table)
    assert session.list_batches().batch.tolist() == ["1", "2"]


def test_new_arm_has_no_trust_in_earlier_data(shop):
    shop.create_session(agent_class=agents.AdaptiveTransfer)
    lines = run_command("arms a.agent --add cash").splitlines()
    assert ["trust" in line for line in lines[:4]] == [True, True, True, False]


@pytest.mark.filterwarnings("error:The importance weights")
def test_evaluate_attributes_low_weights_to_rare_selection(shop):
    # The gift is almost never selected for 60% of the rows, which the context does not reveal.
    is_eligible = shop.rng.random(3000) < 0.4
    is_gift = is_eligible & (shop.rng.random(3000) < 0.5)
    table = shop.create_contexts(3000).assign(
        offer=np.where(is_gift, "gift", "none"),
        propensity=np.where(is_eligible, 0.5, 0.9999),
        available_arms="none|gift",
    )
    shop.add_rewards(table).to_csv("served.csv", index=False)
    options = "--action offer --reward spend --context device,visits --agent LinUCB"
    options += " --propensity propensity --mask available_arms"
    output = " ".join(run_command(f"evaluate served.csv {options}").split())
    assert "almost never selects those arms" in output
    assert "as mask" not in output
    assert "Where none of a policy's arms" not in output


def test_retiring_baseline_raises_unless_it_is_replaced(shop):
    session = shop.create_session()
    session.update_rules(baseline="none")
    with pytest.raises(ValueError, match="baseline 'none' cannot be a retired arm"):
        session.update_arms(retire="none")
    assert "none" in session.choose_arms(shop.create_contexts(5), holdout=1).offer.tolist()
    session.update_arms(retire="none", baseline="gift")
    assert set(session.choose_arms(shop.create_contexts(5), holdout=1).offer) == {"gift"}
