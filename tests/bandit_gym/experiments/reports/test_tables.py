from bandit_gym.experiments.analysis.statistics import estimate_mean
from bandit_gym.experiments.reports.tables import format_with_interval


def test_estimate_from_two_trials_is_formatted_without_an_interval():
    assert format_with_interval(estimate_mean([1.0, 3.0])) == "+2.00"
