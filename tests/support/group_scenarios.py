"""Logs of a clinic with known cure rates in each group, for tests and benchmarks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import bandit_gym


class Clinic(NamedTuple):
    """The groups' shares, their cure rates under each arm, and their logging probabilities."""

    shares: list[float]
    standard_rates: list[float]
    new_rates: list[float]
    new_probabilities: list[float]
    has_propensities: bool = True

    def sample_table(self, row_count, rng):
        groups = rng.choice(len(self.shares), row_count, p=self.shares)
        probabilities = np.take(self.new_probabilities, groups)
        is_new = rng.random(row_count) < probabilities
        rates = np.where(
            is_new, np.take(self.new_rates, groups), np.take(self.standard_rates, groups)
        )
        return pd.DataFrame(
            {
                "age": rng.integers(20, 90, row_count),
                "site": np.take(list("ABCDEFGHIJ"), groups),
                "treatment": np.where(is_new, "new", "standard"),
                "propensity": np.where(is_new, probabilities, 1 - probabilities),
                "cured": (rng.random(row_count) < rates).astype(int),
            }
        )

    def read_log(self, table, **options):
        propensity = "propensity" if self.has_propensities else None
        return bandit_gym.read_log(
            table, "treatment", "cured", ["age"], propensity, group="site", **options
        )


CLINICS = {
    "10% group harmed": Clinic([0.9, 0.1], [0.6, 0.6], [0.75, 0.35], [0.5, 0.5]),
    "the same, unequal and unlogged propensities": Clinic(
        [0.9, 0.1], [0.6, 0.6], [0.75, 0.35], [0.6, 0.25], False
    ),
    "seven unaffected groups": Clinic([0.51] + [0.07] * 7, [0.6] * 8, [0.8] + [0.6] * 7, [0.5] * 8),
    "rare cures, four unaffected groups": Clinic(
        [0.6] + [0.1] * 4, [0.03] * 5, [0.12] + [0.03] * 4, [0.3] * 5
    ),
    "10% group never treated": Clinic([0.9, 0.1], [0.6, 0.6], [0.75, 0.35], [0.5, 0.0], False),
}


def score_clinic_log(clinic, row_count, seed, baseline="standard"):
    """Evaluate one log, and return what it gets right about "always new"."""
    log = clinic.read_log(clinic.sample_table(row_count, np.random.default_rng(seed)))
    evaluation = bandit_gym.evaluate(log, {}, baseline=baseline)
    rows = evaluation.group_summary().loc["always new"]
    lifts = np.subtract(clinic.new_rates, clinic.standard_rates)
    if baseline is None:
        lifts *= 1 - np.array(clinic.new_probabilities)
    is_harmed = rows.can_tell & (rows.lift_high < 0)
    return {
        "values covered": ((rows.low <= clinic.new_rates) & (rows.high >= clinic.new_rates)).all(),
        "lifts covered": ((rows.lift_low <= lifts) & (rows.lift_high >= lifts)).all(),
        "false alarm": (is_harmed & (lifts >= 0)).any(),
        "harm named": 'harm site "B"' in evaluation.verdict() and lifts[1] < 0,
        "no estimate": 'cannot speak for site "B"' in evaluation.verdict(),
    }
