"""Every example and every snippet in the manual runs. `make docs` checks the site's links."""

import os
import re
import subprocess
import sys
import tomllib

import pytest

from tests.support.paths import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
SNIPPETS = {
    page: re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for page in PAGES
}


def format_relative_path(path):
    return path.relative_to(ROOT).as_posix()


def run_script(script, working_directory):
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    process = subprocess.run(
        [sys.executable, script],
        cwd=working_directory,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert "trials failed" not in process.stderr
    return process.stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=format_relative_path)
def test_example_runs_and_prints_output(path, tmp_path):
    assert run_script(path, tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPETS[page]], ids=format_relative_path
)
def test_page_snippets_run_without_error(page, tmp_path):
    """A page is one program, of its Python and shell snippets. Its first TOML is `study.toml`."""
    languages = {language for language, _ in SNIPPETS[page]}
    assert languages <= {"python", "sh", "text", "toml"}
    program = []
    if "sh" in languages:
        program.append("from tests.support import manual_shell\nmanual_shell.create_input_files()")
    for language, text in SNIPPETS[page]:
        if language == "python":
            program.append(text)
        elif language == "sh":
            program.append(f"manual_shell.run_snippet({text!r})")
        elif language == "toml":
            assert tomllib.loads(text)
            if not (tmp_path / "study.toml").exists():
                (tmp_path / "study.toml").write_text(text, "utf-8")
    (tmp_path / "page.py").write_text("\n".join(program), "utf-8")
    run_script("page.py", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=format_relative_path)
def test_linked_files_exist(page):
    """On the site, some links to source files lead to the reference instead."""
    targets = re.findall(r"\]\((?!https?:|#)([^)# ]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_is_in_the_site_menu():
    menu = (ROOT / "mkdocs.yml").read_text("utf-8")
    assert [
        format_relative_path(page)
        for page in ROOT.glob("docs/**/*.md")
        if format_relative_path(page) not in menu
    ] == []


def test_citation_and_changelog_match_package_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)[1] == version
