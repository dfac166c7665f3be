"""Running lookback with one call after another made to fail: see tests/programs/failing_calls.c."""
import os
import random
import subprocess
from pathlib import Path

from support.tools import LOOKBACK, need, program

CAUSES = {"memory": ("memory", "cannot start a thread"), "write": ("no space left",),
          "read": ("input/output error",), "descriptor": ("too many open files",)}
# FAILURES=all tries every site, and FAILURES=N a sample of N for each test.
SAMPLE = os.environ.get("FAILURES")


class Failures:
    def __init__(self, directory):
        self.log = Path(directory) / "sites"

    def environment(self, site=None, count=1):
        self.log.write_text("")
        # A sanitizer's runtime works just as well behind the library.
        return {**os.environ, "LD_PRELOAD": str(program("failing_calls.c", "-shared", "-fPIC")),
                "ASAN_OPTIONS": "verify_asan_link_order=0", "FAIL_LOG": str(self.log),
                **({"FAIL_AT": site, "FAIL_COUNT": str(count)} if site else {})}

    def met(self):
        """The sites that the last run met, or the one at which it was made to fail."""
        return list(dict.fromkeys(self.log.read_text().split()))


def sample(sites, size=None, risky=("write",)):
    """A seeded choice of `size`, and three times as many of the kinds that put files at risk."""
    assert sites, "the library was not loaded"
    if SAMPLE == "all" or not (SAMPLE or size):
        return sites

    def choose(is_risky, count):
        among = [site for site in sites if site.startswith(risky) == is_risky]
        return random.Random(1).sample(among, min(len(among), count))

    return choose(True, 3 * int(SAMPLE or size)) + choose(False, int(SAMPLE or size))


def names_cause(site, message):
    return any(cause in message.lower() for cause in CAUSES[site.split(":")[0]])


def describe(site, binary):
    kind, addresses = site.split(":")
    places = subprocess.check_output([need("addr2line"), "-s", "-e", binary,
                                      *addresses.split(",")], text=True).splitlines()
    return f"{kind} at " + " < ".join(place.split()[0] for place in places)


def check_each(sites, check, binary=LOOKBACK):
    """Calls check(site) for each, and fails with all that went wrong."""
    wrong = []
    for site in sites:
        try:
            check(site)
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            wrong.append(f"{describe(site, binary)}: {str(failure).splitlines()[0][:400]}")
    assert not wrong, "\n".join(wrong)
