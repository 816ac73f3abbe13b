"""Every name that the reference of a release shows still exists, and accepts the same calls."""

import inspect
import json
from pkgutil import resolve_name

import pytest

from tests.support.paths import FIXTURES

# The space-separated parameters of each name, by import path. Those after `*` are keyword-only.
RELEASED_NAMES = json.loads((FIXTURES / "public-names-0.2.0.json").read_text())


@pytest.mark.parametrize("import_path", RELEASED_NAMES)
def test_released_name_accepts_its_released_parameters(import_path):
    public_object = resolve_name(import_path)
    if not RELEASED_NAMES[import_path]:
        return
    positional, _, keyword_only = RELEASED_NAMES[import_path].partition("*")
    expected = positional.split()
    signature = inspect.signature(public_object)
    assert list(signature.parameters)[: len(expected)] == expected
    signature.bind(*expected, **dict.fromkeys(keyword_only.split()))
