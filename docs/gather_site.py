"""Copy the site's sources to build/manual, so that the site and the repository share pages.

The copies keep the repository's layout, so every relative link is valid in both.
"""

import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]
OUTPUT_DIRECTORY = ROOT / "build" / "manual"
# The pages, and every file that they may link to.
PUBLISHED_PATTERNS = (
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "CITATION.cff",
    "LICENSE",
    "docs/**/*.md",
    "docs/images/*",
    "examples/README.md",
    "examples/**/*.py",
    "agents/**/*.py",
    "bandit_gym/**/*.py",
    "bandit_gym/studies/*.toml",
    "benchmarks/*.*",
)


def expand_references(markdown: str) -> str:
    """Return `markdown` with its docstring directives and reference links in mkdocstrings syntax.

    `<!-- ::: agents.LinUCB -->` becomes that docstring. A link to a source file with a name as its
    title, `[text](file.py "agents.LinUCB")`, leads to that name in the reference.
    """
    markdown = re.sub(r"^<!-- (:::.*?)\s-->", r"\1", markdown, flags=re.M | re.S)
    return re.sub(r'\]\(\S+\.py "([\w.]+)"\)', r"][\1]", markdown)


if __name__ == "__main__":
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    for source in (path for pattern in PUBLISHED_PATTERNS for path in ROOT.glob(pattern)):
        target = OUTPUT_DIRECTORY / source.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".md":
            target.write_text(expand_references(source.read_text("utf-8")), "utf-8")
        else:
            shutil.copyfile(source, target)
