from matplotlib.figure import Figure

from bandit_gym.reporting.style import escape_matplotlib_text, format_label, get_colors


def test_palette_repeats_after_seven_colors():
    colors = get_colors(8)
    assert len(set(colors)) == 7
    assert colors[7] == colors[0]


def test_escaped_label_stays_in_the_legend_and_out_of_math_mode():
    axes = Figure().subplots()
    axes.plot([0], label=escape_matplotlib_text("_a_$b$"))
    assert axes.get_legend_handles_labels()[1] == ["\u200b_a_\\$b\\$"]


def test_format_label_truncates_and_escapes_control_characters():
    assert format_label("abcdef", 4) == "abc…"
    assert format_label("\x1b[2J") == r"'\x1b[2J'"
