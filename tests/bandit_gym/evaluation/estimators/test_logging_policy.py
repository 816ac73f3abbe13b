"""Tests of propensity validation."""

import numpy as np
import pytest

from bandit_gym.data.checks.findings import check_dataset
from bandit_gym.data.design import SamplingDesign
from bandit_gym.evaluation.estimators.logging_policy import infer_logging_policy
from tests.support.known_truth import SCENARIOS, sample_dataset


@pytest.mark.parametrize("scenario", ["digits, skewed", "Gaussian, Thompson", "three rows, 0/1"])
@pytest.mark.filterwarnings("error")
def test_true_propensities_are_accepted_without_warning(scenario):
    create_population, create_policy, sample_count = SCENARIOS[scenario]
    population = create_population()
    arm_names = list(map(str, range(population.means.shape[1])))
    rng = np.random.default_rng(0)
    for _ in range(10):
        dataset, _ = sample_dataset(population, create_policy, sample_count, rng, batch_count=4)
        notes = infer_logging_policy(dataset, arm_names, 0, SamplingDesign()).notes
        assert not [note for note in notes if "wrong" in note]
        names = ["x"] * dataset.contexts.shape[1]
        assert not check_dataset(dataset, SamplingDesign(), arm_names, names)
