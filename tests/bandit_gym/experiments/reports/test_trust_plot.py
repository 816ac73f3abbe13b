import numpy as np
import pandas as pd

from bandit_gym.experiments.reports.trust_plot import create_trust_figure


def test_trust_figure_has_a_legend_for_few_arms_and_a_colorbar_for_many():
    titled_tables = [(str(arm_count), pd.DataFrame(np.eye(arm_count))) for arm_count in (4, 10)]
    line_axes, heat_map_axes = create_trust_figure(titled_tables).axes[:2]
    assert len(line_axes.get_legend().get_texts()) == 4
    assert heat_map_axes.collections[0].colorbar is not None
