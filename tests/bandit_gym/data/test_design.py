"""Reading masks, times and many-valued columns, and using the order of the rows."""

import numpy as np
import pandas as pd
import pytest

from bandit_gym import LogSchema, read_log, read_table


def read_columns(options, **columns):
    table = pd.DataFrame({"arm": ["a", "b|c", "a"], "pay": [0, 1, 2]} | columns)
    return read_log(table, "arm", "pay", [], **options)


def test_masks_are_parsed_and_must_include_the_action():
    log = read_columns({"mask": "m"}, m=[" A ", "*", "b|c|a"])
    assert log.dataset.masks[:].tolist() == [[True, False], [True, True], [True, True]]
    with pytest.raises(ValueError, match="row 1: 'a' lacks"):
        read_columns({"mask": "m"}, m=["a", "a", "a"])
    with pytest.raises(ValueError, match=r"row 0: 'a\|z' must be"):
        read_columns({"mask": "m"}, m=["a|z", "*", "*"])


def test_columns_of_decide_are_defaults_only_beside_its_id():
    columns = {"available_arms": ["a|z", "*", "a"], "decision_time": [2, 1, 2], "propensity": 0.5}
    assert read_columns({}, **columns).dataset.masks is None
    log = read_columns({}, decision_id=["x", "y", "z"], **columns)
    assert log.arms == ["a", "b|c", "z"]
    assert log.design.times.tolist() == [1, 0, 1]
    assert log.dataset.propensities.tolist() == [0.5] * 3


@pytest.mark.parametrize(
    "times",
    [
        ["10", "9", "100"],
        ["2024-01-01T10:00Z", "2024-01-01T11:00+02:00", "2024-01-02"],
        ["01/02/2024", "31/01/2024", "01/03/2024"],
        ["Feb 1, 2024", "Jan 31, 2024", "Mar 1, 2024"],
        pd.to_datetime(["2024-02-01", "2024-01-31", "2024-03-01"]),
    ],
)
def test_times_are_ranked(times):
    assert read_columns({"time": "t"}, t=times).design.times.tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "day or the month"),
        (["2024-01-01", None, "2024-01-02"], "missing time"),
        (["2024-01-01", "soon", "2024-01-02"], "row 1: 'soon' is not a time"),
    ],
)
def test_invalid_time_raises_error(times, message):
    with pytest.raises(ValueError, match=message):
        read_columns({"time": "t"}, t=times)


@pytest.mark.parametrize("keys", [[], ["arm"], ["pay"], ["city", "arm"], ["city", "pay"]])
def test_row_order_is_time_unless_sorted_by_arm_or_reward(keys):
    values = np.random.default_rng(0).integers(2, size=(500, 3))
    table = pd.DataFrame(values, columns=["arm", "pay", "city"]).sort_values(keys)
    log = read_log(table, "arm", "pay", [])
    assert (log.design.resolve_times(log.dataset) is None) == bool(keys)


def test_continuous_action_is_rejected_unless_its_values_are_codes():
    codes = np.random.default_rng(0).integers(500, 1500, 2000)
    table = pd.DataFrame({"price": codes / 100, "cents": codes, "item_id": codes, "pay": codes % 2})
    for action in ("price", "cents"):
        with pytest.raises(ValueError, match="Bin it"):
            read_log(table, action, "pay", [])
    assert len(read_log(table, "item_id", "pay", []).arms) == len(set(codes))


def test_rare_categories_are_reported_and_are_not_unseen():
    cities = [f"town {index % 150}" for index in range(600)]
    table = pd.DataFrame({"city": cities, "arm": np.arange(600) % 7, "pay": 0})
    log = read_log(table, "arm", "pay", ["city"])
    assert "50 rare ones, in 33% of the rows" in log.warnings[-1]
    schema = LogSchema.from_dict(log.schema.to_dict())
    _, unseen = schema.encode_table(read_table(pd.DataFrame({"city": [*cities, "Oslo"]})))
    assert unseen.counts == {"city": {"Oslo": 1}}
    for city in cities[:150]:
        schema.encode({"city": city.upper()})
    assert not schema.unseen
