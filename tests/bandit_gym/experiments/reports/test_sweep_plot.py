import pytest
from matplotlib.figure import Figure

from bandit_gym.experiments.reports.sweep_plot import _configure_x_axis


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1000, 10, 100], "log"),
        ([0, 10, 100, 1000], "symlog"),
        ([0, 0.1, 0.3, 0.9], "linear"),
        (list(range(1, 21)), "linear"),
        ([-1, 10, 100], "linear"),
        ([None, 10, 1000], "linear"),
        ([5], "linear"),
    ],
)
def test_x_axis_is_logarithmic_only_if_that_spaces_values_more_evenly(values, expected):
    axes = Figure().subplots()
    _configure_x_axis(axes, values)
    assert axes.get_xscale() == expected
