import warnings

import numpy as np
import pandas as pd
import pytest

from tests.bandit_gym.data.helpers import (
    AMOUNTS,
    create_classification_env,
    fit_columns,
    read_context_column,
)

DAYS = pd.Timestamp("2024-08-01") + pd.to_timedelta(AMOUNTS, "D")


@pytest.mark.parametrize(
    "values",
    [
        *(
            [template.format(amount) for amount in AMOUNTS[:rows]]
            for template in [
                "USD {}.00",
                "{} kr",
                "{} kg",
                "{}kg",
                "R$ {},50",
                "¥{}",
                "{} °C",
                "PT{}S",
            ]
            for rows in (12, 300)
        ),
        [f"{amount // 60}h {amount % 60}m" for amount in AMOUNTS],
        *(
            [
                placeholder if row % 5 < 3 else str(amount % levels)
                for row, amount in enumerate(AMOUNTS)
            ]
            for placeholder in ["-", r"\N", "unknown"]
            for levels in (5, 1000)
        ),
        ["refused" if row % 5 < 3 else str(amount) for row, amount in enumerate(AMOUNTS)],
        ["3x", *map(str, AMOUNTS % 5)],
    ],
    ids=lambda values: f"{values[0]} {values[-1]} {len(values)}",
)
def test_numbers_with_units_or_words_raise_with_column_and_row(values):
    for reader in (read_context_column, create_classification_env):
        with pytest.raises(ValueError, match=r"column 'x', row \d.*not a plain number"):
            reader(values)


@pytest.mark.parametrize(
    "template", ["%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y", "%b %d", "%Y-W%U", "%d août %Y", "%H:%M:%d"]
)
def test_date_column_raises_if_requested_and_warns_otherwise(template):
    with pytest.raises(ValueError, match="column 'x' holds dates"):
        read_context_column(DAYS.strftime(template))
    with pytest.warns(UserWarning, match="column 'x', which holds dates"):
        create_classification_env(DAYS.strftime(template))


@pytest.mark.parametrize(
    "levels",
    [
        ["2", "3", "4", "5more"],
        ["2", "4", "more"],
        ["0", "1", "2", "3+"],
        ["1", "2", "3", "studio"],
        ["36 months", "60 months"],
        [f"store {number}" for number in range(50)],
        [f"{row}{seat}" for row in range(1, 9) for seat in "abcdfg"],
    ],
    ids=lambda levels: levels[-1],
)
def test_ordinal_levels_and_codes_are_categorical(levels):
    assert set(read_context_column(levels * 10).feature_names) == {f"x = {x}" for x in levels} | {
        "constant"
    }


@pytest.mark.parametrize("name", ["id", "userid", "case_number", "#", "NO", "Sr. No."])
@pytest.mark.parametrize(
    "values",
    [
        np.arange(300),
        5000 + np.cumsum(1 + AMOUNTS % 7),
        np.random.default_rng(1).permutation(300) + 1.0,
    ],
)
def test_row_numbers_are_inferred_as_identifiers(name, values):
    with pytest.raises(ValueError, match="holds identifiers"):
        read_context_column(values, name)
    for column_name in (name, "anything"):
        with pytest.warns(UserWarning, match=f"column '{column_name}', which holds identifiers"):
            assert create_classification_env(values, column_name).feature_names == [
                "pay",
                "constant",
            ]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("NO", AMOUNTS / 7),
        ("index", np.sort(np.random.default_rng(1).random(300))),
        ("paid", AMOUNTS * 37),
    ],
)
def test_measurements_with_identifier_like_names_are_numeric(name, values):
    with warnings.catch_warnings(action="error"):
        assert name in create_classification_env(values, name).feature_names
    assert name in read_context_column(values, name).feature_names


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, "about 3"], "row 2: 'about 3' is not a plain number"),
        (["1,5", "2,25"], "row 0 and 1 more: '1,5' is not a plain number"),
        ([1, np.inf], "inf is not a plain number"),
        ([None, "NA"], "has no values"),
        (["31/01/2024", "1/2/2024"], "dates or times"),
        (["31 Jan 2024", "Feb 1, 2024"], "dates or times"),
        (pd.date_range("2024", periods=3, tz="UTC"), "dates or times"),
        ([f"user{row}" for row in range(30)], "identifiers"),
        ([{"a": 1}, {"a": 2}], "one value in each cell"),
    ],
)
def test_unusable_column_raises_with_its_name(values, message):
    with pytest.raises(ValueError, match=f"column 'x'.*{message}"):
        fit_columns(x=values)


def test_categorical_argument_overrides_inferred_type():
    encoder, _ = fit_columns(["rooms"], rooms=[1, 2, "3+"])
    assert encoder.feature_names == ["rooms = 1", "rooms = 2", "rooms = 3+", "constant"]
