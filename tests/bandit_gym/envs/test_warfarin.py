"""The patient table, groups and doses of `Warfarin-v0`."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import bandit_gym  # noqa: F401
from tests.support.synthetic_tables import (
    DOSE_COLUMN,
    create_patient_table,
    get_real_data_path,
    run_constant_arm_episode,
    to_row_set,
)


def create_env(data=None, **kwargs):
    return gym.make("Warfarin-v0", data=create_patient_table() if data is None else data, **kwargs)


def test_missing_data_error_names_download_source():
    with pytest.raises(ValueError, match=r"PharmGKB.*data="):
        gym.make("Warfarin-v0")


def test_dose_limits_are_inclusive_and_missing_doses_are_dropped():
    table = create_patient_table()
    table.loc[:4, DOSE_COLUMN] = [21, 21.1, np.nan, 48.9, 49]
    labels = create_env(table).examples.labels
    assert labels[:4].tolist() == [0, 1, 1, 2]
    assert len(labels) == len(table) - 1


def test_each_round_matches_group_and_dose_of_its_patient():
    table = create_patient_table()
    env = create_env(horizon=120)
    observations, rewards, infos = run_constant_arm_episode(env, arm=1)
    weights = table["Weight (kg)"]
    observed_weights = (
        observations[:, env.feature_names.index("weight")] * weights.std(ddof=0) + weights.mean()
    )
    patients = table.set_index("Weight (kg)").loc[np.round(observed_weights * 4) / 4]
    assert infos.group.tolist() == [race.split()[0] for race in patients.Race]
    assert set(infos.group) == {"Asian", "Black"}
    np.testing.assert_array_equal(rewards, patients[DOSE_COLUMN].between(21, 49, "neither"))
    assert 0 < infos.reference_regret.mean() < infos.regret.mean()
    assert set(table.Race[env.logged_rows]) == {"White"}
    assert (env.offline_dataset.actions == 1).mean() == pytest.approx(0.8, abs=0.03)


def test_observations_exclude_dose_and_race_by_default():
    table = create_patient_table()
    dose_columns = [name for name in table if "Dose" in name]
    changed = table.assign(
        **{name: table[name].to_numpy()[::-1] for name in [*dose_columns, "Race"]}
    )
    np.testing.assert_array_equal(
        create_env(changed).examples.contexts, create_env().examples.contexts
    )
    assert "race = asian" in create_env(include_race=True).feature_names


def test_shared_group_is_split_and_weights_set_proportions():
    online_groups = {"White": 3, "Black or African American": 1}
    env = create_env(
        offline_groups=["white", "Asian"], online_groups=online_groups, log_pool_share=0.25
    )
    observations, _, infos = run_constant_arm_episode(env)
    assert not to_row_set(observations) & to_row_set(env.offline_dataset.contexts)
    assert (infos.group[:120] == "White").sum() == 90
    assert len(to_row_set(env.offline_dataset.contexts)) == 30 + 60
    assert len(to_row_set(observations[infos.group == "Black"])) == 60


@pytest.mark.parametrize("name", ["iwpc.csv.gz", "iwpc.xlsx"])
def test_column_name_variants_and_file_formats_give_equal_observations(tmp_path, name):
    name_variants = {
        "Race": "Race (OMB)",
        DOSE_COLUMN: "therapeutic dose of warfarin (mg/week)",
        "VKORC1 -1639 consensus": "VKORC1     -1639 consensus",
        "Amiodarone (Cordarone)": "AMIODARONE",
    }
    renamed_table = (
        create_patient_table().rename(columns=name_variants).assign(**{"Race (Reported)": "Other"})
    )
    path = tmp_path / name
    if name.endswith("xlsx"):
        with pd.ExcelWriter(path) as writer:
            pd.DataFrame({"Column": renamed_table.columns}).to_excel(writer, sheet_name="Metadata")
            renamed_table.to_excel(writer, sheet_name="Subject Data", index=False, na_rep="NA")
    else:
        renamed_table.to_csv(path, index=False, na_rep="NA", encoding="utf-8-sig")
    np.testing.assert_array_equal(
        run_constant_arm_episode(create_env(path))[0], run_constant_arm_episode(create_env())[0]
    )


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"online_groups": ["Martian"]}, r"online_groups must name some of \['Asian'"),
        ({"offline_groups": []}, "offline_groups must name"),
        ({"online_groups": {"Asian": -1}}, r"online_groups\['Asian'\]"),
        ({"corruption": "flip"}, "corruption must be one of"),
        ({"data": create_patient_table().drop(columns="Age")}, "no column 'Age'"),
        (
            {"data": create_patient_table().replace("20 - 29", "Oct-19")},
            "'Oct-19' is not an age band",
        ),
        ({"data": create_patient_table().assign(**{DOSE_COLUMN: 5.0})}, "mg a week"),
    ],
)
def test_invalid_input_raises_descriptive_error(kwargs, message):
    with pytest.raises(ValueError, match=message):
        create_env(**kwargs)


@pytest.mark.statistical
def test_iwpc_dataset_has_known_class_counts_and_accuracy():
    all_groups = ["White", "Asian", "Black", "Unknown"]
    env = create_env(
        get_real_data_path("warfarin_cs234.csv.gz"), online_groups=all_groups, horizon=4000
    )
    assert np.bincount(env.examples.labels).tolist() == [1835, 2992, 701]
    infos = run_constant_arm_episode(env)[2]
    assert 1 - infos.reference_regret.mean() == pytest.approx(0.67, abs=0.015)
    low_dose_rates = (infos.optimal_action == 0).groupby(infos.group).mean()
    np.testing.assert_allclose(low_dose_rates[all_groups[:3]], [0.25, 0.58, 0.08], atol=0.025)
