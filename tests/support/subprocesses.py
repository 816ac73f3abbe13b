"""A runner for Python programs that need their own process."""

import os
import subprocess
import sys


def run_python(program, directory):
    """Run `program` in a new interpreter in `directory`, and return its standard output."""
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-B", "-c", program]
    return subprocess.check_output(command, cwd=directory, env=os.environ | paths, text=True)
