"""Markdown tables, with user-supplied text escaped."""

import re
from collections.abc import Iterable, Mapping

from tabulate import tabulate


def escape_markdown(text: object) -> str:
    """Return Markdown that renders `text` literally, on one line."""
    return re.sub(r"([\\`*\[\]<>|#$~&]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(text).split()))


def format_markdown_table(rows: Iterable[Mapping[str, str]]) -> str:
    """Return a GitHub-style table of `rows`, each a mapping of unescaped headings to cells."""
    escaped_rows = [
        {escape_markdown(heading): escape_markdown(cell) for heading, cell in row.items()}
        for row in rows
    ]
    return tabulate(escaped_rows, "keys", "github", disable_numparse=True)
