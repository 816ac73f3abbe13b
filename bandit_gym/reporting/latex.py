"""LaTeX tables, with user-supplied text escaped."""

import re
from collections.abc import Mapping, Sequence

from pylatexenc.latexencode import unicode_to_latex
from tabulate import tabulate


def escape_latex(text: object) -> str:
    """Return LaTeX source that prints `text` literally, on one line."""
    latex = unicode_to_latex(" ".join(str(text).split()), unknown_char_warning=False)
    latex = latex.replace("|", r"{\textbar}").replace("--", "-{}-")  # Both would print as dashes.
    # At the start of a row, `[` and `*` would be parsed as options of the preceding line break.
    return re.sub(r"^[\[*]", r"{\g<0>}", latex)


def format_latex_table(rows: Sequence[Mapping[str, str]], caption: str) -> str:
    """Return a booktabs `table` of unescaped `rows`, with numeric columns right-aligned."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    alignments = [
        "right" if any(re.match(r"[-+]?\d", row.get(heading, "")) for row in rows) else "left"
        for heading in headings
    ]
    cells = [[_escape_cell(row.get(heading, "")) for heading in headings] for row in rows]
    headers = list(map(_escape_cell, headings))
    # tabulate's "latex_booktabs" would escape the cells again, and it leaves Unicode untranslated.
    tabular = tabulate(cells, headers, "latex_raw", disable_numparse=True, colalign=alignments)
    for rule in (r"\toprule", r"\midrule", r"\bottomrule"):
        tabular = tabular.replace(r"\hline", rule, 1)
    caption = rf"\caption{{{escape_latex(caption)}}}"
    return "\n".join([r"\begin{table}[htbp]", r"\centering", caption, tabular, r"\end{table}"])


def _escape_cell(text: str) -> str:
    """Escape `text`, and typeset the hyphen of a negative number as a minus sign."""
    return escape_latex(re.sub(r"(?<![^\s(])-(?=\d)", "−", text))
