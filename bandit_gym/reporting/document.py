"""A report builder: a Markdown document, its figures, and a LaTeX copy of its tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from .latex import format_latex_table
from .markdown import escape_markdown, format_markdown_table


class Report:
    """Collects text and tables until `write_files`, and saves each figure as it is added.

    Args:
        output_directory: An existing directory for all files.
        image_format: "png", "svg" or "pdf".
    """

    def __init__(self, output_directory: Path, image_format: str = "png") -> None:
        self.output_directory = output_directory
        self.image_format = image_format
        self.figure_paths: list[Path] = []
        self._markdown_blocks: list[str] = []
        self._latex_blocks = [r"% These tables need \usepackage{booktabs}."]

    def add_text(self, *paragraphs: str) -> None:
        """Append Markdown `paragraphs`. The caller must escape any user-supplied text."""
        self._markdown_blocks += paragraphs

    def add_table(self, rows: Iterable[Mapping[str, str]], caption: str) -> None:
        """Append a table of unescaped `rows`, unless it is empty. Only LaTeX shows `caption`."""
        if rows := list(rows):
            self._markdown_blocks.append(format_markdown_table(rows))
            self._latex_blocks.append(format_latex_table(rows, caption))

    def add_figure(self, name: str, figure: Figure, alt_text: str = "") -> None:
        """Save `figure` under the file stem `name`, and embed it (or link to it, if a PDF)."""
        path = self.output_directory / f"{name}.{self.image_format}"
        # Keep text selectable, in TrueType: publishers reject matplotlib's default Type 3 fonts.
        with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
            figure.savefig(path)
        self.figure_paths.append(path)
        link = f"[{escape_markdown(alt_text or name)}]({path.name})"
        self.add_text(link if self.image_format == "pdf" else f"!{link}")

    def write_files(self, overwrite: bool = True) -> None:
        """Write `tables.tex` and `report.md`. An existing `report.md` needs `overwrite`."""
        latex_path = self.output_directory / "tables.tex"
        latex_path.write_text("\n\n".join(self._latex_blocks) + "\n", "utf-8")
        markdown_path = self.output_directory / "report.md"
        if overwrite or not markdown_path.exists():
            markdown_path.write_text("\n\n".join(self._markdown_blocks) + "\n", "utf-8")
