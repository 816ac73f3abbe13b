import pytest
from matplotlib.figure import Figure

from bandit_gym.reporting.document import Report


def test_report_writes_tables_to_both_files_and_skips_empty_ones(tmp_path):
    report = Report(tmp_path)
    report.add_text("# Title")
    report.add_table(iter([{"Agent": "ucb"}]), "Caption")
    report.add_table([], "Empty")
    report.write_files()
    markdown = (tmp_path / "report.md").read_text("utf-8")
    latex = (tmp_path / "tables.tex").read_text("utf-8")
    assert markdown.startswith("# Title\n\n| Agent")
    assert "Caption" not in markdown
    assert r"\caption{Caption}" in latex
    assert latex.count(r"\begin{table}") == 1


@pytest.mark.parametrize(
    ("image_format", "expected"), [("png", "![Alt](a.png)\n"), ("pdf", "[Alt](a.pdf)\n")]
)
def test_report_embeds_images_and_links_pdfs(image_format, expected, tmp_path):
    report = Report(tmp_path, image_format)
    report.add_figure("a", Figure((1, 1)), "Alt")
    assert report.figure_paths == list(tmp_path.iterdir())
    report.write_files()
    assert (tmp_path / "report.md").read_text("utf-8") == expected


def test_report_without_overwrite_keeps_only_existing_markdown(tmp_path):
    (tmp_path / "report.md").write_text("Edited")
    (tmp_path / "tables.tex").write_text("Edited")
    Report(tmp_path).write_files(overwrite=False)
    assert (tmp_path / "report.md").read_text() == "Edited"
    assert "booktabs" in (tmp_path / "tables.tex").read_text()
