"""Tests of partial batches, corrections, outliers, undo, and rows that contradict decisions."""

import shutil

import numpy as np
import pandas as pd
import pytest

import agents


@pytest.mark.parametrize("first_part", ["buyers", "buyers and some others", "others"])
@pytest.mark.slow
def test_batch_reported_by_outcome_equals_whole_batch(shop, first_part):
    (session, expected), ([table], [whole]) = shop.create_twins()
    is_first = (table.spend > 0) ^ (first_part == "others")
    is_first |= (table.index < 60) & (first_part == "buyers and some others")
    result = session.record_rewards(table.assign(spend=table.spend.where(is_first)))
    assert result.learned_count == 0
    assert result.deferred == [("1", is_first.sum(), 400 - is_first.sum())]
    assert "--missing-reward 0" in shop.messages[-1]
    assert session.record_rewards(table[~is_first]).learned_count == 400
    expected.record_rewards(whole)
    shop.assert_same_state(session, expected)


def test_missing_reward_completes_batch_of_buyers(shop):
    (session, expected), ([table], [whole]) = shop.create_twins()
    buyers = table.loc[table.spend > 0, ["decision_id", "spend"]]
    assert session.record_rewards(buyers).learned_count == 0
    assert session.list_batches().deferred.tolist() == [len(buyers)]
    assert session.export_log().empty
    assert session.record_rewards(buyers, missing_reward=0).learned_count == 400
    expected.record_rewards(whole)
    shop.assert_same_state(session, expected)


def test_fair_sample_is_learned_at_once(shop):
    session = shop.create_session()
    table = shop.serve_batch(session)
    assert session.record_rewards(table[:150]).learned_count == 150
    buyers = table[150:].query("spend > 0")
    assert session.record_rewards(buyers).learned_count == 0
    assert session.record_rewards(buyers, fair_sample=True).learned_count == len(buyers)


def test_buyers_are_deferred_without_store_or_reward_profile(shop):
    log = shop.log
    agents.LinUCB(log.observation_space, log.action_space, log.dataset).save("a.agent", log.schema)
    table = shop.serve_batch(shop.open_session("a.agent"))
    shutil.copy("a.agent", "alone.agent")
    session = shop.open_session("alone.agent")
    assert session.record_rewards(table[table.spend > 0]).learned_count == 0
    with pytest.raises(ValueError, match="pass the whole file"):
        session.record_rewards(table[table.spend > 0], missing_reward=0)
    assert session.record_rewards(table[table.spend == 0]).learned_count == 400


@pytest.mark.parametrize("agent_class", [agents.LinUCB, agents.AdaptiveTransfer])
@pytest.mark.slow
def test_correction_equals_learning_correct_reward_first(shop, agent_class):
    (session, expected), (tables, correct) = shop.create_twins(2, agent_class)
    outdated = tables[0].assign(spend=tables[0].spend.where(tables[0].index >= 100, 0))
    for target, files in ((session, [outdated, tables[1]]), (expected, correct)):
        target.record_rewards(files[0])
        target.update_arms(add="cash")
        target.record_rewards(files[1])
    result = session.record_rewards(tables[0])
    assert result.corrected_count == (outdated.spend != tables[0].spend).sum() > 0
    assert (result.learned_count, result.total_count) == (0, 800)
    shop.assert_same_state(session, expected)
    with pytest.raises(ValueError, match=r"row \d+ .* looks outdated"):
        session.record_rewards(outdated)


def test_correction_cannot_discard_changes_made_in_python(shop):
    session = shop.create_session()
    table = shop.serve_batch(session)
    session.record_rewards(table)
    agent = agents.load("a.agent")
    agent.add_arm("cash")
    agent.save("a.agent")
    with pytest.raises(ValueError, match=r"row 0: .* cannot be changed"):
        session.record_rewards(table[:1].assign(spend=7))
    with pytest.raises(ValueError, match="cannot be changed"):
        session.undo_batch(1)
    assert "cash" in session.get_status().schema.arms


@pytest.mark.parametrize("sentinel", [-99999, -99, 999, 1e6])
@pytest.mark.slow
def test_sentinel_is_refused_unless_declared_and_can_be_undone(shop, sentinel):
    (session, expected), (tables, correct) = shop.create_twins(2)
    invalid = tables[0].astype({"spend": float})
    invalid.loc[[3, 8], "spend"] = sentinel
    with pytest.raises(ValueError, match=r"row 3 and 1 more.*at 3, 8.*--reward-range"):
        session.record_rewards(invalid)
    session.record_rewards(invalid, reward_range=(-1e6, 1e6))
    session.record_rewards(tables[1])
    assert session.undo_batch(1) == 400
    expected.record_rewards(correct[1])
    shop.assert_same_state(session, expected)
    assert session.record_rewards(tables[0]).learned_count == 400


CORRUPTIONS = {
    "sorted": ("visits", lambda table: table.assign(visits=np.sort(table.visits))),
    "refreshed": ("visits", lambda table: table.assign(visits=table.visits + (table.index < 9))),
    "empty": ("device", lambda table: table.assign(device=None)),
    "rescaled": ("visits", lambda table: table.assign(visits=table.visits * 100)),
}


@pytest.mark.parametrize("name", CORRUPTIONS)
@pytest.mark.slow
def test_changed_context_is_refused_or_replaced_by_stored_context(shop, name):
    (session, expected), ([table], [correct]) = shop.create_twins()
    column, corrupt = CORRUPTIONS[name]
    with pytest.raises(ValueError, match=f"column '{column}'.* not the value at the decision"):
        session.record_rewards(corrupt(table))
    session.record_rewards(corrupt(table), ignore_context=True, out="log.csv")
    expected.record_rewards(correct)
    shop.assert_same_state(session, expected)
    assert pd.read_csv("log.csv")[column].tolist() == table[column].tolist()


def test_misaligned_arms_are_refused_and_rare_overrides_are_learned(shop):
    session = shop.create_session()
    table = shop.serve_batch(session)
    overridden = table[table.offer == "gift"][:1].assign(offer="none")
    with pytest.raises(ValueError, match=r"column 'offer'.* not the arm that was chosen"):
        session.record_rewards(table.assign(offer=np.sort(table.offer)))
    with pytest.raises(ValueError, match=r"column 'offer'.* same decision_id"):
        session.record_rewards(pd.concat([table, overridden]))
    table.loc[overridden.index, "offer"] = "none"
    expected = agents.load("a.agent")
    expected.update_batch(expected.schema.encode(table), table.offer.tolist(), table.spend)
    assert session.record_rewards(table).overridden_count == 1
    obs = expected.schema.encode({"device": "phone", "visits": 3})
    np.testing.assert_allclose(agents.load("a.agent").estimates(obs), expected.estimates(obs))


@pytest.mark.parametrize(
    ("factor", "message"),
    [(np.nan, "is empty in 100 of"), (100, "far from"), (0.01, "far from"), (1, None)],
)
def test_choose_arms_names_unusual_column(shop, factor, message):
    contexts = shop.create_contexts(100)
    shop.create_session().choose_arms(contexts.assign(visits=contexts.visits * factor))
    assert [message in text and "'visits'" in text for text in shop.messages] == [True] * bool(
        message
    )
