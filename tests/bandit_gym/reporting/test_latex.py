import pytest

from bandit_gym.reporting.latex import escape_latex, format_latex_table


def split_lines(table):
    """Return the lines of `table` without the padding that aligns its columns."""
    return [" ".join(line.split()) for line in table.splitlines()]


def test_table_escapes_cells_and_right_aligns_numbers():
    table = format_latex_table([{"Agent": r"[a|b] \x 5% _#$ ε", "Gain": "-1.5 ± 0.2"}], "A & B")
    assert split_lines(table) == [
        r"\begin{table}[htbp]",
        r"\centering",
        r"\caption{A \& B}",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Agent & Gain \\",
        r"\midrule",
        r"{[}a{\textbar}b] {\textbackslash}x 5\% \_\#\$ \ensuremath{\varepsilon} & "
        r"\ensuremath{-}1.5 \ensuremath{\pm} 0.2 \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def test_table_does_not_parse_cells_as_rules_or_numbers():
    rows = [{r"\hline": "007"}, {r"\hline": "1.50", "extra": "True"}]
    assert split_lines(format_latex_table(rows, ""))[4:10] == [
        r"\toprule",
        r"{\textbackslash}hline & extra \\",
        r"\midrule",
        r"007 & \\",
        r"1.50 & True \\",
        r"\bottomrule",
    ]


@pytest.mark.parametrize(
    ("text", "expected"), [("*a", "{*}a"), ("a--b", "a-{}-b"), ("a\n b", "a b")]
)
def test_escape_latex_prevents_options_ligatures_and_line_breaks(text, expected):
    assert escape_latex(text) == expected
