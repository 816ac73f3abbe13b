"""The disk cache of JIT-compiled functions."""

import pytest

from tests.support.subprocesses import run_python

CALLEE = """
from agents.numerics.jit import jit_compile
@jit_compile
def get_value(): return {}
"""


CALLER = """
from agents.numerics.jit import jit_compile
from callee import get_value
@jit_compile
def forward_value(): return get_value()
"""


EDIT_AND_IMPORT = """
import importlib, pathlib, sys
for value in (1, 1, 22):
    pathlib.Path("callee.py").write_text({callee!r}.format(value))
    importlib.invalidate_caches()
    import caller
    print(caller.forward_value(), len(caller.forward_value.stats.cache_hits))
    del sys.modules["caller"], sys.modules["callee"]
"""


@pytest.mark.slow
def test_jit_cache_is_invalidated_when_callee_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    assert run_python(EDIT_AND_IMPORT.format(callee=CALLEE), tmp_path).splitlines() == [
        "1 0",
        "1 1",
        "22 0",
    ]
