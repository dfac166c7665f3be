"""The runtime that a test runs: Debian's, or the one that scripts/language-matrix gives."""
import os
from pathlib import Path

from support.tools import need


def runtime_program(name):
    directory = os.environ.get("LOOKBACK_RUNTIME")
    return str(Path(directory) / name if directory else need(name))
