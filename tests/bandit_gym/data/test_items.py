"""Item tables, positions and candidate lists in `read_log`."""

import json

import numpy as np
import pandas as pd
import pytest

import agents
from bandit_gym import Catalog, LogSchema, read_log

ITEMS = pd.DataFrame({"item": ["c", "a", "b", "new"], "price": [1, 3, 5, 7], "kind": list("xyxy")})
LOG = pd.DataFrame(
    {"age": [20, 20, 40, 40], "item": list("abca"), "slot": [1, 2, 1, 2], "click": [1, 0, 0, 1]}
)


def read_catalog_log(table=LOG, items=ITEMS, **options):
    return read_log(table, "item", "click", ["age"], arm_features=items, **options)


def test_item_table_gives_arms_features_and_positions():
    log = read_catalog_log(position="slot")
    expected = np.column_stack([np.array([-3, -1, 1, 3]) / np.sqrt(5), [1, 0, 1, 0], [0, 1, 0, 1]])
    assert log.arms == ["c", "a", "b", "new"]
    assert log.dataset.actions.tolist() == [1, 2, 0, 1]
    assert log.dataset.positions.tolist() == [0, 1, 0, 1]
    assert log.design.clusters.tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(log.action_space.arm_features, expected, 1e-6)
    np.testing.assert_equal(log.dataset.arm_features, log.action_space.arm_features)


@pytest.mark.parametrize(
    "items",
    [
        ITEMS.rename(columns={"item": "sku"}),
        ITEMS[["price", "item", "kind"]],
        ITEMS.set_index("item").rename_axis(None),
        ITEMS.assign(**{"Unnamed: 0": range(4), "added": "2024-01-05"}),
        ITEMS.to_dict("records"),
        ITEMS.set_index("item").to_dict("index"),
    ],
)
def test_forms_of_an_item_table_are_equivalent(items):
    log = read_catalog_log(items=items)
    assert log.arms == ITEMS.item.tolist()
    np.testing.assert_equal(log.dataset.arm_features, read_catalog_log().dataset.arm_features)


def test_listed_arms_come_first_with_their_own_features():
    log = read_catalog_log(arms=["b"], categorical=["price"])
    assert log.arms == ["b", "c", "a", "new"]
    assert log.dataset.arm_features[:, :4].argmax(axis=1).tolist() == [2, 0, 1, 3]


@pytest.mark.parametrize(
    ("table", "items", "options", "message"),
    [
        (LOG, ITEMS.drop(2), {}, "row 1: 'b' has no features: column 'item' of .* lacks 'b'"),
        (LOG, ITEMS.iloc[[0, 1, 2, 1]], {}, "item table .* 'a' is repeated"),
        (LOG, ITEMS.assign(price=[1, None, 5, 7], kind=["x", "", "x", "y"]), {}, "'a' has no feat"),
        (LOG, ITEMS, {"arms": ["z"]}, "without features: .* lacks 'z'"),
        (LOG.assign(offered="a|b|c|z"), ITEMS, {"mask": "offered"}, "item table. Unknown: 'z'"),
        (LOG.assign(slot=[1, 2, 1.5, 2]), ITEMS, {"position": "slot"}, "1.5 is not a position"),
    ],
)
def test_invalid_catalog_raises_and_names_the_item(table, items, options, message):
    with pytest.raises(ValueError, match=message):
        read_catalog_log(table, items, **options)


@pytest.mark.parametrize(
    "cells",
    [
        ["a|c", "*", "* except a|new", "new|a|a"],
        [["a", "c"], np.array(["c", "a", "b", "new"]), ("b", "c"), ["new", "a"]],
    ],
)
def test_candidates_are_read_across_chunks(cells, monkeypatch):
    monkeypatch.setattr("bandit_gym.data.masks._CHUNK_ROWS", 3)
    masks = read_catalog_log(LOG.assign(offered=cells), mask="offered").dataset.masks
    expected = [[1, 1, 0, 0], [1, 1, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]]
    assert np.asarray(masks).astype(int).tolist() == expected


def test_positions_without_items_give_a_catalog_without_features():
    log = read_catalog_log(LOG.assign(slot=[0, 1, 0, 1]), None, position="slot")
    assert isinstance(log.action_space, Catalog)
    assert log.action_space.arm_features.shape == (3, 0)
    assert log.dataset.positions.tolist() == [0, 1, 0, 1]


def test_stored_schema_follows_added_arms(tmp_path):
    log = read_catalog_log()
    agent = agents.LinUCB(log.observation_space, log.action_space, log.dataset)
    agent.schema = log.schema
    agent.add_arm("d", features=[0.1, 1, 0])
    agent.save(tmp_path / "agent")
    schema = agents.load(tmp_path / "agent").schema
    saved = json.loads(json.dumps(schema.to_dict()))
    assert saved["format_version"] == 3
    assert LogSchema.from_dict(saved) == schema
    assert schema.arms[-1] == "d"
    np.testing.assert_equal(schema.action_space.arm_features, agent.action_space.arm_features)
