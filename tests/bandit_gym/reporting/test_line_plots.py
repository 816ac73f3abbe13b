import pytest

from bandit_gym.reporting.line_plots import create_line_styles, create_panel_grid, finalize_axes


def test_forty_line_styles_differ_without_color():
    styles = create_line_styles(range(40)).values()
    assert len({(style["linestyle"], style["marker"]) for style in styles}) == 40


@pytest.mark.parametrize(("panel_count", "expected"), [(1, (1, 1)), (4, (2, 2)), (7, (3, 3))])
def test_panel_grid_has_at_most_three_columns(panel_count, expected):
    _, panels = create_panel_grid(panel_count)
    assert len(panels) == panel_count
    assert panels[0].get_gridspec().get_geometry() == expected


@pytest.mark.parametrize(("line_count", "is_below"), [(5, False), (6, True)])
def test_long_legend_is_placed_below_the_axes(line_count, is_below):
    _, (axes,) = create_panel_grid(1)
    for index in range(line_count):
        axes.plot([0, 1], label=str(index))
    finalize_axes(axes)
    assert (axes.get_legend().get_bbox_to_anchor().y0 < axes.bbox.y0) == is_below
