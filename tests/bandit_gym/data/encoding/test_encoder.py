import numpy as np
import pandas as pd
import pytest

from bandit_gym.data.encoding.unseen import UnseenCategories
from tests.bandit_gym.data.helpers import fit_columns


def test_fit_encoder_returns_expected_features_for_small_table():
    encoder, contexts = fit_columns(
        size=[1, 3, None], color=["Red", "red ", "?"], member=["true", "FALSE", 1]
    )
    assert encoder.feature_names == [
        "size",
        "size missing",
        "color missing",
        "color = red",
        "member",
        "constant",
    ]
    expected = [[-1, 0, 0, 1, 1 / 3, 1], [1, 0, 0, 1, -2 / 3, 1], [0, 1, 1, 0, 1 / 3, 1]]
    np.testing.assert_array_equal(contexts, np.float32(expected))


@pytest.mark.parametrize("seed", range(5))
def test_encode_row_equals_table_encoding(seed):
    rng = np.random.default_rng(seed)
    columns = {
        "outliers": np.append(rng.standard_cauchy(199), 1e9).astype(np.float32),
        "missing": rng.choice([1, "2.5", " 7e2", None, "n/a", np.nan], 200),
        "kind": pd.Categorical(rng.choice(["a", "B", "b", "7", None], 200)),
        "wait": pd.to_timedelta(rng.choice([1, 90, np.nan], 200), "s"),
        "flag": pd.array(rng.choice([True, False, None], 200), "boolean"),
    }
    encoder, contexts = fit_columns(**columns)
    assert encoder.feature_names[-5:-3] == ["wait", "wait missing"]
    actual = [
        encoder.encode_row(row, UnseenCategories())
        for row in pd.DataFrame(columns).to_dict("records")
    ]
    np.testing.assert_array_equal(actual, contexts)
    assert all(map(encoder.create_observation_space().contains, contexts))


@pytest.mark.parametrize(("row", "message"), [({"y": 1}, "one value for 'x'"), ({"x": "a"}, "'x'")])
def test_encode_row_raises_with_the_invalid_column(row, message):
    with pytest.raises(ValueError, match=message):
        fit_columns(x=[1, 2])[0].encode_row(row, UnseenCategories())
