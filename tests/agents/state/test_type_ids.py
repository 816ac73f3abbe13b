"""Type ids and storage keys make files independent of Python names."""

import io
import re
import shutil
import tokenize
import zipfile
from pathlib import Path

import pytest

import agents
from agents.state import Stateful
from agents.state.type_ids import BUILTIN_CLASSES
from tests.support.paths import FIXTURES
from tests.support.subprocesses import run_python

LOAD_AND_DESCRIBE = """
import agents
for name in ("default-v1", "default-v2", "given-v2", "reassigned"):
    agent = agents.load(name)
    print(repr(agent.{alpha}), agent.{posterior}.state()["theta"].tolist())
agents.load("named-model")
print(type(agent).__name__)
"""


def test_builtin_class_without_type_id_is_rejected():
    with pytest.raises(TypeError, match=r"Unnamed.* must declare a type_id"):
        type("Unnamed", (agents.LinUCB,), {"__module__": "agents.online.new"})


def test_duplicate_type_id_is_rejected():
    with pytest.raises(TypeError, match=r"Copy.* 'LinUCB', which .*LinUCB.* already uses"):
        type("Copy", (Stateful,), {"__module__": "agents.online.new", "type_id": "LinUCB"})
    assert BUILTIN_CLASSES["LinUCB"] is agents.LinUCB


def test_builtin_classes_store_no_attribute_by_python_name():
    assert [cls for cls in BUILTIN_CLASSES.values() if cls.state_names] == []


def rename_identifiers(source, class_names):
    """Return `source` with `class_names` and two attributes renamed, like a refactoring tool."""
    tokens = [
        (token.type, f"Renamed{token.string}" if token.string in class_names else token.string)
        for token in tokenize.generate_tokens(io.StringIO(source).readline)
    ]
    source = re.sub(r"(?<=\.)(alpha|posterior)\b", r"renamed_\1", tokenize.untokenize(tokens))
    source = re.sub(r'\b(alpha|posterior) ?=(?="\1")', r"renamed_\1=", source)
    return re.sub(
        r"__all__ ?=\[[^]]*]",
        lambda exports: re.sub(f'"({"|".join(class_names)})"', r'"Renamed\1"', exports[0]),
        source,
    )


@pytest.mark.slow
def test_released_files_load_after_classes_and_attributes_are_renamed(tmp_path, monkeypatch):
    for name, version, record in [
        ("default-v1", 1, "LinUCB"),
        ("default-v2", 2, "LinUCB"),
        ("given-v2", 2, "LinUCB,alpha"),
        ("named-model", 2, "SquareCB,HierarchicalLinear"),
    ]:
        with zipfile.ZipFile(FIXTURES / f"agents-v{version}.zip") as archive:
            (tmp_path / name).write_bytes(archive.read(f"{record}-context-log.agent"))
    agent = agents.load(tmp_path / "given-v2")
    agent.alpha = 9.0
    agent.save(tmp_path / "reassigned")
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # The copy has no compilation cache.
    program = LOAD_AND_DESCRIBE.format(alpha="alpha", posterior="posterior")
    *expected, _ = run_python(program, tmp_path).splitlines()
    assert [line.split()[0] for line in expected] == ["1.0", "None", "0.3", "9.0"]

    # The copy is in the program's working directory, so it shadows the installed package.
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(agents.__file__).parent, tmp_path / "agents", ignore=ignore)
    class_names = {cls.__name__ for cls in BUILTIN_CLASSES.values()}
    for path in package.rglob("*.py"):
        path.write_text(rename_identifiers(path.read_text("utf-8"), class_names), "utf-8")
    program = LOAD_AND_DESCRIBE.format(alpha="renamed_alpha", posterior="renamed_posterior")
    *actual, class_name = run_python(program, tmp_path).splitlines()
    assert class_name == "RenamedLinUCB"
    assert actual == expected
