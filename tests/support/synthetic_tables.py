"""Synthetic tables with the columns of real data sets, and helpers for table environments."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DOSE_COLUMN = "Therapeutic Dose of Warfarin"
MUSHROOM_PAYOFFS = {"skip": {"e": 0, "p": 0}, "eat": {"e": 5, "p": [5, -35]}}


def get_real_data_path(name):
    """Return the path of the file `name` in $BANDIT_GYM_DATA; skip the test if that is unset."""
    directory = os.environ.get("BANDIT_GYM_DATA")
    if not directory:
        pytest.skip("BANDIT_GYM_DATA does not name a directory of real data")
    return Path(directory) / name


def create_patient_table(row_count=240):
    """Create a table with the columns of the IWPC warfarin data set."""
    rng = np.random.default_rng(0)
    genotype = rng.choice(["A/A", "A/G", "G/G"], row_count)
    dose = np.select([genotype == "A/A", genotype == "A/G"], [18, 33], 50) + rng.integers(
        -6, 7, row_count
    )
    drugs = ["Amiodarone (Cordarone)", "Carbamazepine (Tegretol)", "Phenytoin (Dilantin)"]
    return pd.DataFrame(
        {
            "PharmGKB Subject ID": [f"P{row}" for row in range(row_count)],
            "Race": np.resize(["White", "Asian", "White", "Black or African American"], row_count),
            "Age": rng.choice(["20 - 29", "60 - 69", "90+", None], row_count),
            "Height (cm)": rng.normal(170, 10, row_count).round(1),
            "Weight (kg)": 50 + rng.permutation(row_count) / 4,
            **{
                drug: rng.choice([0, 1, np.nan], row_count, p=[0.7, 0.1, 0.2])
                for drug in [*drugs, "Rifampin or Rifampicin"]
            },
            "Subject Reached Stable Dose of Warfarin": rng.integers(2, size=row_count),
            DOSE_COLUMN: dose.astype(float),
            "INR on Reported Therapeutic Dose of Warfarin": rng.normal(2.5, 0.3, row_count).round(
                1
            ),
            "CYP2C9 consensus": rng.choice(["*1/*1", "*1/*2", None], row_count),
            "VKORC1 -1639 consensus": genotype,
        }
    )


def create_mushroom_table(row_count=200):
    """Create a classification table whose `odor` column determines the class."""
    rng = np.random.default_rng(1)
    odor = rng.choice(["a", "f", "n"], row_count)
    return pd.DataFrame(
        {
            "class": np.where(odor == "f", "p", "e"),
            "odor": odor,
            "stalk-root": rng.choice(["b", "c", "?"], row_count),
            "grams": 1000 + 37.0 * rng.permutation(row_count),
        }
    )


def run_constant_arm_episode(env, arm=0, seed=0):
    """Run one episode that always selects `arm`; return its observations, rewards and infos."""
    observation, _ = env.reset(seed=seed)
    observations = []
    rewards = []
    infos = []
    for _ in range(env.horizon):
        observations.append(observation)
        observation, reward, _, _, info = env.step(arm)
        rewards.append(reward)
        infos.append(info)
    return np.array(observations), np.array(rewards), pd.DataFrame(infos)


def to_row_set(contexts):
    """Return the rows of `contexts` as a set of byte strings."""
    return {row.tobytes() for row in contexts}


def create_offer_table(row_count=120):
    """Create a log of offers with an identifier, a timestamp and missing context values."""
    rng = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "customer_id": 1000 + rng.permutation(row_count),
            "sent": pd.date_range("2024-01-01", periods=row_count, freq="h").astype(str),
            "age": np.where(rng.random(row_count) < 0.1, np.nan, rng.integers(18, 80, row_count)),
            "city": rng.choice(["Oslo", "São Paulo", None], row_count),
            "offer": rng.choice(["email", "coupon", "call"], row_count, p=[0.5, 0.4, 0.1]),
            "propensity": rng.uniform(0.1, 1, row_count),
            "spend": rng.normal(5, 2, row_count),
            "refunded": rng.random(row_count) < 0.2,
        }
    )
