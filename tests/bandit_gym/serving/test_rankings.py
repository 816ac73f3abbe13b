"""Catalogs and rankings through `ServingSession` and the commands."""

import math
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import agents
from bandit_gym import ServingSession, read_log
from bandit_gym.cli import main
from bandit_gym.serving.files import get_store_path

ITEMS = pd.DataFrame({"item": [f"i{n}" for n in range(303)], "price": np.arange(303) % 7})
LOG_OPTIONS = "--action item --reward click --context age --arm-features items.csv"


def run_command(command):
    result = CliRunner().invoke(main, command.split())
    assert result.exit_code == 0, (result.output, result.exception)
    return result.output


def create_requests(count):
    candidates = ["|".join(f"i{row + offset}" for offset in range(5)) for row in range(count)]
    return pd.DataFrame({"age": np.arange(count) + 20, "offered": candidates})


def add_clicks(table):
    return table.assign(click=np.random.default_rng(1).random(len(table)) < 0.6 / table.slot)


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ITEMS[:300].to_csv("items.csv", index=False)
    log = pd.DataFrame(
        {"age": rng.integers(20, 80, 300), "item": rng.choice(ITEMS.item[:300], 300)}
    )
    add_clicks(log.assign(slot=log.index % 3 + 1)).to_csv("log.csv", index=False)
    run_command(f"fit log.csv {LOG_OPTIONS} --position slot --agent EpsilonGreedy --out a.agent")
    return ServingSession("a.agent", notify=lambda _: None)


def test_decide_writes_the_slots_and_propensities_of_rank_arms(session):
    agent = agents.load("a.agent")
    requests = create_requests(40)
    requests.to_csv("requests.csv", index=False)
    run_command("decide a.agent requests.csv --mask offered --top-k 3 --holdout 0.3 --out top.csv")
    table = pd.read_csv("top.csv")
    mask = np.add.outer(np.arange(40), np.arange(5))
    expected = agent.rank_arms(agent.schema.encode(requests), 3, mask=mask, holdout=0.3)
    assert table.item.tolist() == [f"i{arm}" for arm in expected.actions.ravel()]
    np.testing.assert_allclose(table.propensity, expected.propensities.ravel())
    assert table.slot.tolist() == [1, 2, 3] * 40
    assert table.age.tolist() == requests.age.repeat(3).tolist()
    assert table.available_arms.equals(table.offered)
    assert table.decision_id.is_unique
    assert pd.factorize(table.ranking_id)[0].tolist() == np.arange(40).repeat(3).tolist()


@pytest.mark.parametrize("source", ["batch", "requests", "batch without store"])
@pytest.mark.slow
def test_rewards_are_learned_by_slot_and_lift_counts_rankings(session, source):
    requests = create_requests(60)
    options = {"mask": "offered", "top_k": 3, "holdout": 0.5}
    if source == "requests":
        rankings = [session.choose_arm(row, **options) for row in requests.to_dict("records")]
        table = pd.DataFrame([slot for ranking in rankings for slot in ranking])
    else:
        table = session.choose_arms(requests, **options)
    if source == "batch without store":
        get_store_path(session.path).unlink()
    table = add_clicks(table)
    result = session.record_rewards(table[::-1])

    _, features, rewards = session.get_status().agent.model.buffer.get_samples()
    actual = zip(features[300:, -2], features[300:, -1] + 1, rewards[300:], strict=True)
    expected = zip(table.item.str[1:].astype(int), table.slot, table.click, strict=True)
    assert sorted(actual) == sorted(expected)
    means = table.groupby("holdout").click.mean()
    for lift in (result.lift, result.recent_lift):
        assert lift.holdout_count == table.holdout.sum() / 3
        assert lift.agent_count + lift.holdout_count == 60
        assert lift.value == pytest.approx(means[0] - means[1])


def test_stored_masks_are_small_and_export_exactly(session):
    session.update_arms(retire="i7")
    first = session.choose_arms(create_requests(10)[["age"]], top_k=2)
    assert set(first.available_arms) == {"* except i7"}
    session.update_arms(arm_features=ITEMS)
    second = session.choose_arms(create_requests(2), mask="offered", top_k=2)
    session.record_rewards(add_clicks(pd.concat([first, second], ignore_index=True)))
    connection = sqlite3.connect(get_store_path(session.path))
    assert connection.execute("SELECT max(length(mask)) FROM decisions").fetchone()[0] <= 10
    connection.close()

    log = read_log(session.export_log(), "item", "click", [], arm_features=ITEMS, position="slot")
    assert np.flatnonzero(~log.dataset.masks[0]).tolist() == [7, 300, 301, 302]
    assert np.flatnonzero(log.dataset.masks[-1]).tolist() == [1, 2, 3, 4, 5]
    assert log.design.clusters.tolist() == np.arange(12).repeat(2).tolist()
    with pytest.raises(ValueError, match="holds rankings: pass position="):
        read_log(session.export_log(), "item", "click", [], arm_features=ITEMS)


def test_new_items_get_their_features_and_survive_a_correction(session):
    table = add_clicks(session.choose_arms(create_requests(20), top_k=2))
    session.record_rewards(table)
    ITEMS[2:][::-1].to_csv("new.csv", index=False)
    assert "303 arms, 2 of" in run_command("arms a.agent --arm-features new.csv --retire-missing")
    session.record_rewards(table[:1].assign(click=~table.click[:1]))
    agent, schema, *_ = session.get_status()
    assert schema.arms[300:] == ["i302", "i301", "i300"]
    features = agent.action_space.arm_features
    np.testing.assert_equal(features[300:], features[[302 % 7, 301 % 7, 300 % 7]])
    assert np.flatnonzero(agent.arm_registry.retired).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"add": "z"}, "'z' has no features"),
        ({"arm_features": ITEMS.iloc[[301, 301]]}, "'i301' is repeated"),
        (
            {"arm_features": ITEMS.assign(price=ITEMS.price.mask(ITEMS.index == 301))},
            "'i301' has no",
        ),
        (
            {"arm_features": ITEMS.assign(price=0)},
            "'i1' has other features than before, in 'price'",
        ),
        ({"arm_features": ITEMS[["item"]]}, "has no column 'price'"),
    ],
)
def test_invalid_item_table_raises_and_changes_nothing(session, options, message):
    content = Path("a.agent").read_bytes()
    with pytest.raises(ValueError, match=message):
        session.update_arms(**options)
    assert Path("a.agent").read_bytes() == content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"top_k": 6, "mask": "offered"},
            "row 0 and 1 more: .* fewer available arms than --top-k 6",
        ),
        ({"top_k": 301}, "only 300 arms are available"),
        ({"top_k": 0}, "--top-k"),
        ({"top_k": 2, "explain": True}, "--explain cannot be combined"),
        ({"top_k": 2, "capacity": {"i1": 5}}, "cannot be combined with --capacity i1=5"),
        ({"top_k": 2, "baseline": "i1"}, "cannot be combined with --baseline i1"),
    ],
)
def test_unsupported_ranking_raises(session, options, message):
    with pytest.raises(ValueError, match=message):
        session.choose_arms(create_requests(2), **options)


def test_rules_apply_to_single_arms_of_a_catalog(session):
    table = session.choose_arms(
        create_requests(2), mask="offered", baseline="i1", holdout=1, explain=True
    )
    assert table.item.tolist() == ["i1", "i1"]
    assert table.available_arms.tolist() == table.offered.tolist()
    assert all(map(math.isfinite, table.expected_reward))


def test_changed_position_raises(session):
    table = add_clicks(session.choose_arms(create_requests(2), top_k=2))
    with pytest.raises(ValueError, match="is not the position of that decision"):
        session.record_rewards(table.assign(slot=3 - table.slot))


@pytest.mark.slow
def test_inspect_reports_items_and_positions(session):
    output = run_command(f"inspect log.csv {LOG_OPTIONS} --position slot")
    log = pd.read_csv("log.csv")
    assert f"300 items with 1 encoded features; {log.item.nunique()} of the items" in output
    assert f"3 100 {log.click[log.slot == 3].mean():.2f}" in " ".join(output.split())


def test_embeddings_are_served_and_exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors = np.random.default_rng(0).normal(size=(30, 3)).round(2).tolist()
    pd.DataFrame({"taste": vectors, "arm": ["a", "b"] * 15, "pay": range(30)}).to_csv("log.csv")
    run_command(
        "fit log.csv --action arm --reward pay --context taste --agent LinUCB --out a.agent"
    )
    session = ServingSession("a.agent")
    rows = session.choose_arms([{"taste": vectors[0]}]).to_dict("records")
    rows.append(session.choose_arm({"taste": vectors[1]}))
    with pytest.raises(ValueError, match="is not the value at the decision"):
        session.record_rewards([rows[0] | {"pay": 3, "taste": vectors[2]}])
    session.record_rewards([row | {"pay": 3} for row in rows])
    assert session.export_log().taste.tolist() == vectors[:2]
