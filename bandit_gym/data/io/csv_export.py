"""Writing result tables as CSV files."""

from pathlib import Path

import pandas as pd

from ..parsing.values import FORMULA_START


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write `table` in UTF-8, escaping text that a spreadsheet would evaluate as a formula."""
    escaped_table = table.replace(f"^({FORMULA_START})", r"'\1", regex=True)
    escaped_table.to_csv(path, index=False, encoding="utf-8")
