"""Vowpal Wabbit's text and dsjson logs."""

import json

import numpy as np
import pytest

from bandit_gym import read_log

TEXT = """shared |User age:20 hour=9
|Item id=b price:1 sale
0:-1:0.25 |Item id=a price:3

shared |User:2 age:15 age:5 |User hour=10
7:0.5:1 |Item price:3 id=a

shared |User hour=9
|Item id=c price:2 sale
|Item id=a price:3
0:0:5e-1 |Item sale id=b price:1
"""
ITEMS = {
    "a": {"Item": {"id": "a", "price": 3}},
    "b": {"Item": {"id": "b", "price": 1, "sale": True}},
    "c": {"Item": {"id": "c", "price": 2, "sale": True}, "_note": "ignored"},
}


def format_event(user, labels, index, cost, probability, **fields):
    label = {"_label_cost": cost, "_label_probability": probability, "_label_Action": index + 1}
    context = {"User": user, "_multi": [ITEMS[name] for name in labels]}
    return json.dumps({**label, "_labelIndex": index, "c": context, **fields}) + "\n"


DSJSON = (
    format_event({"age": 20, "hour": "9"}, "ba", 1, -1, 0.25)
    + format_event({"age": 99}, "a", 0, 0, 1, _skipLearn=True)
    + format_event({"age": 40, "hour": "10"}, "a", 0, 0.5, 1)
    + '{"RewardValue": 1, "EventId": "late"}\n'
    + format_event({"hour": "9"}, "cab", 2, 0, 0.5)
)


@pytest.mark.parametrize("content", [TEXT, TEXT.replace("\n", "\r\n"), DSJSON])
def test_log_gives_costs_candidates_and_features(write_file, content):
    log = read_log(write_file(content))
    dataset = log.dataset
    assert log.arms == ["b", "a", "c"]
    assert dataset.actions.tolist() == [1, 1, 0]
    assert dataset.rewards.tolist() == [1, -0.5, 0]
    assert dataset.propensities.tolist() == [0.25, 1, 0.5]
    assert np.asarray(dataset.masks).astype(int).tolist() == [[1, 1, 0], [0, 1, 0], [1, 1, 1]]
    assert log.feature_names == ["User^hour = 10", "User^hour = 9", "User^age", "constant"]
    np.testing.assert_allclose(dataset.contexts[:, 2], np.array([0, 1, -1]) * 1.5**0.5, 1e-6)
    features = dict(zip(log.schema.catalog.feature_names, dataset.arm_features.T, strict=True))
    np.testing.assert_allclose(features["Item^price"], np.array([-1, 1, 0]) * 1.5**0.5, 1e-6)
    assert (features["Item^sale"] > 0).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("| a:1 b:0.5\n0:0.1:0.75 | a:0.5 b:1 c:2\n", ["action 1", "action 2"]),
        ("'x | a:1\n0:0.1:0.75 y| a:1\n", ["x", "y"]),
        ("0:0:0.5 |A news long\n|A sport long\n", ["news", "sport"]),
    ],
)
def test_items_are_labeled_by_tag_indicator_or_number(write_file, content, expected):
    assert read_log(write_file(content)).arms == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("\n\n", "\n"), "line 4 .* a blank line must precede `shared`"),
        (TEXT.replace("7:0.5:1", "7:0.5"), "line 6 .* must be action:cost:probability"),
        (TEXT.replace("7:0.5:1", "7:0.5:2"), "line 5: 2.0 is not a probability"),
        (TEXT.replace("7:0.5:1 ", ""), "line 5: an empty cell is a missing value"),
        (TEXT.replace("price:2", "price:two"), "line 9 .* 'two'"),
        (DSJSON + format_event({}, "a", 3, 0, 1), "line 6 .* index 3, but it has 1 actions"),
        (DSJSON + format_event({}, "a", 0, 0, 1, _outcomes=[]), "line 6 .* it has slots"),
        (DSJSON[:-9], "line 5 is not a dsjson event"),
    ],
)
def test_malformed_log_raises_with_its_line(write_file, content, message):
    with pytest.raises(ValueError, match=message):
        read_log(write_file(content))
