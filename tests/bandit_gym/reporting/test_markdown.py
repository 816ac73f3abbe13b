import pytest

from bandit_gym.reporting.markdown import escape_markdown, format_markdown_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[a](b) <i> *c*", r"\[a\](b) \<i\> \*c\*"),
        ("_n_offline_", r"\_n_offline\_"),
        ("a\n\n# b", r"a \# b"),
    ],
)
def test_escape_markdown_disables_markup(text, expected):
    assert escape_markdown(text) == expected


def test_table_escapes_headings_and_cells_and_keeps_numbers_as_text():
    heading, _, row = format_markdown_table([{"a|b": "1.50", "c": "*"}]).splitlines()
    assert heading.split() == ["|", r"a\|b", "|", "c", "|"]
    assert row.split() == ["|", "1.50", "|", r"\*", "|"]
