"""Conversion of offline datasets to and from pandas, OBP and Minari."""

import dataclasses

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_gym import OfflineDataset

ENV_VARIANTS = {
    "contexts": ("QuadrantShift-v0", {}),
    "no rows": ("QuadrantShift-v0", {"n_offline": 0}),
    "ball": ("BiasedLinear-v0", {"n_offline": 20, "dim": 12}),
    "arm features": ("BiasedLinear-v0", {"n_offline": 20, "action_set": "fixed"}),
}


def create_env(variant):
    env_id, kwargs = ENV_VARIANTS[variant]
    return gym.make(env_id, **kwargs)


def assert_datasets_equal(actual, expected):
    for name in (field.name for field in dataclasses.fields(OfflineDataset)):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), strict=True)


@pytest.mark.parametrize("variant", ENV_VARIANTS)
def test_frame_round_trip_ignores_column_order(variant):
    dataset = create_env(variant).offline_dataset
    assert_datasets_equal(OfflineDataset.from_frame(dataset.to_frame().iloc[:, ::-1]), dataset)


def test_to_frame_names_columns_and_from_frame_requires_them():
    frame = OfflineDataset([[1, 2], [3, 4]], [0, 2], [0.5, 1.5]).to_frame()
    expected = {"context_0": [1, 3], "context_1": [2, 4], "action": [0, 2], "reward": [0.5, 1.5]}
    assert frame.to_dict("list") == expected
    for invalid_frame in (frame.drop(columns="context_0"), pd.DataFrame({"age": [1]})):
        with pytest.raises(ValueError, match=r"context columns.*read_log"):
            OfflineDataset.from_frame(invalid_frame)


def test_obp_round_trip_preserves_dataset():
    dataset = create_env("contexts").offline_dataset
    feedback = dataset.to_obp(6)
    assert (feedback["n_rounds"], feedback["n_actions"]) == (100, 6)
    np.testing.assert_array_equal(feedback["pscore"], dataset.propensities)
    assert_datasets_equal(OfflineDataset.from_obp(feedback), dataset)
    filtered = OfflineDataset.from_obp(feedback | {"position": np.arange(100) % 3}, position=1)
    np.testing.assert_array_equal(filtered.rewards, dataset.rewards[1::3])


def test_from_obp_repeats_slate_context_and_uses_item_propensities():
    slates = {
        "n_rounds": 2,
        "slate_id": np.array([0, 0, 0, 1, 1, 1]),
        "context": np.array([[1.0, 2.0], [3.0, 4.0]]),
        "action": np.array([4, 0, 2, 1, 3, 0]),
        "position": np.array([0, 1, 2, 0, 1, 2]),
        "reward": np.array([1, 0, 0, 0, 1, 0]),
        "pscore": np.repeat([0.01, 0.02], 3),
        "pscore_item_position": np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
    }
    pooled = OfflineDataset.from_obp(slates)
    assert pooled.contexts[:, 0].tolist() == [1, 1, 1, 3, 3, 3]
    assert_datasets_equal(OfflineDataset.from_obp(pooled.to_obp(5)), pooled)
    expected = OfflineDataset(slates["context"], [0, 3], [0, 1], [0.2, 0.5])
    assert_datasets_equal(OfflineDataset.from_obp(slates, position=1), expected)
    assert OfflineDataset.from_obp(slates | {"pscore_item_position": None}).propensities is None


def test_obp_conversion_rejects_invalid_input():
    with pytest.raises(ValueError, match="n_actions must be an integer of at least 4"):
        create_env("contexts").offline_dataset.to_obp(3)
    with pytest.raises(ValueError, match="only context vectors"):
        create_env("ball").offline_dataset.to_obp(3)
    with pytest.raises(ValueError, match="has no 'context', 'reward'"):
        OfflineDataset.from_obp({"action": [0]})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("variant", ["contexts", "ball", "arm features"])
@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_minari_export_round_trips_and_never_overwrites(
    variant, data_format, tmp_path, monkeypatch
):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = create_env(variant)
    dataset = env.offline_dataset
    spaces = (env.observation_space, env.action_space)
    with pytest.raises(ValueError, match="Malformed"):
        dataset.to_minari("my log", *spaces)
    assert not list(tmp_path.iterdir())
    dataset.to_minari("mine/log-v0", *spaces, data_format=data_format)
    with pytest.raises(ValueError, match="already exists"):
        dataset.to_minari("mine/log-v0", *spaces)

    (episode,) = minari.load_dataset("mine/log-v0")
    propensities = episode.infos["propensity"][1:] if episode.infos else None
    fields = (episode.observations[:-1], episode.actions, episode.rewards, propensities)
    assert_datasets_equal(OfflineDataset(*fields, dataset.bias_bound), dataset)
    assert np.flatnonzero(episode.truncations).tolist() == [len(dataset) - 1]
