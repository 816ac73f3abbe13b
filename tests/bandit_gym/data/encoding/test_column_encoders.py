import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from bandit_gym import LogSchema
from bandit_gym.data.encoding.column_encoders import MAX_CATEGORIES
from bandit_gym.data.encoding.unseen import UnseenCategories
from tests.bandit_gym.data.helpers import AGES, AMOUNTS, fit_columns, read_context_column


@pytest.mark.parametrize("outliers", [[999_999], [9999], [1e9, -1e6, 99_999], [-999] * 200])
def test_outliers_are_excluded_from_mean_and_scale(outliers):
    log = read_context_column([*AGES, *outliers])
    expected = read_context_column(AGES)
    np.testing.assert_allclose(log.dataset.contexts[: len(AGES)], expected.dataset.contexts, 1e-6)
    assert abs(log.dataset.contexts[-1, 0]) == 10


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(1).lognormal(0, 2, 1000),
        np.append(np.zeros(990), AMOUNTS[:10]),
        [0, 1, 100] * 50,
    ],
    ids=["heavy tail", "mostly zero", "three levels"],
)
def test_skewed_values_are_not_treated_as_outliers(values):
    encoder = read_context_column(values).schema.encoder.column_encoders[0]
    assert (encoder.mean, encoder.scale) == (np.mean(values), np.std(values))


@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["007", "7"], ["1000", "1e3"]])
def test_codes_with_equal_numeric_value_get_distinct_indicators(codes):
    schema = LogSchema.from_dict(read_context_column(codes, categorical="x").schema.to_dict())
    assert [schema.encode({"x": code}).tolist() for code in codes] == [[1, 0, 1], [0, 1, 1]]


def test_numeric_encoding_matches_standard_scaler():
    values = np.random.default_rng(0).normal([0, 1e9, 3], [1e-6, 1e4, 0], (50, 3))
    _, contexts = fit_columns(**dict(zip("abc", values.T, strict=True)))
    np.testing.assert_allclose(contexts[:, :3], StandardScaler().fit_transform(values), atol=1e-6)


def test_rare_and_unseen_categories_set_no_indicator():
    frequent = [f"c{number}" for number in range(MAX_CATEGORIES)]
    encoder, contexts = fit_columns(kind=[*frequent * 3, "rare"])
    assert contexts.sum(axis=1).tolist() == [2] * 3 * MAX_CATEGORIES + [1]
    np.testing.assert_array_equal(
        encoder.encode_row({"KIND": "new"}, UnseenCategories()), contexts[-1]
    )
