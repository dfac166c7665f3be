"""Building against liblookback-marks as a user would, from the build tree."""
import functools
import os
import subprocess

from support.tools import BUILD, need, program


@functools.cache
def build_flags(*which):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")}
    return tuple(subprocess.check_output([need("pkg-config"), *which, "lookback-marks"],
                                         env=environment, text=True).split())


def scene(*arguments):
    """A command line of tests/programs/marks.c."""
    return [program("marks.c", *build_flags("--cflags", "--libs")), *map(str, arguments)]
