#!/usr/bin/python3
"""What a mark costs, beside two clock_gettime calls and an enabled LTTng-UST tracepoint."""
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, LOOKBACK, build, verdict

NOBODY = 65534
LABELS = {
    "clocks": "two clock_gettime calls",
    "mark": "lookback_mark",
    "span": "lookback_begin and lookback_end",
    "lttng": "LTTng-UST tracepoint",
}


def as_own_user(home: Path, *command: str | Path) -> list[str]:
    """Root's LTTng daemon is the whole host's, but another user's lives in LTTNG_HOME."""
    drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [*(drop if os.geteuid() == 0 else []), "env", f"LTTNG_HOME={home}", f"HOME={home}",
            f"LD_LIBRARY_PATH={home}", *map(str, command)]


@contextlib.contextmanager
def lttng_session(home: Path) -> Iterator[None]:
    """A daemon of our own, with the tracepoint going to an overwriting ring as marks do."""
    def lttng(*arguments: str, check: bool = True) -> bool:
        command = as_own_user(home, "lttng", "--no-sessiond", *arguments)
        return subprocess.run(command, capture_output=True, check=check).returncode == 0

    with subprocess.Popen(as_own_user(home, "lttng-sessiond", "--no-kernel", "--quiet")) as daemon:
        try:
            deadline = time.monotonic() + 30
            while not lttng("list", check=False):
                if daemon.poll() is not None or time.monotonic() > deadline:
                    sys.exit("lttng-sessiond did not start")
                time.sleep(0.1)
            lttng("create", "bench", "--snapshot", f"--output={home}/trace")
            lttng("enable-event", "--userspace", "lookback_bench:mark")
            lttng("start")
            yield
        finally:
            daemon.terminate()


def measure(command: list[str]) -> dict[str, float]:
    rounds: dict[str, list[float]] = {kind: [] for kind in LABELS}
    for line in subprocess.check_output(command, text=True).splitlines():
        kind, nanoseconds = line.split()
        rounds[kind].append(float(nanoseconds))
    return {kind: statistics.median(values) for kind, values in rounds.items()}


def main() -> int:
    build("bench/mark_cost")
    with tempfile.TemporaryDirectory(prefix="lookback-bench-") as directory:
        home = Path(directory)
        shutil.copy(BUILD / "bench/mark_cost", home)
        shutil.copy(BUILD / "src/marks/liblookback-marks.so.1", home)
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
        driver = as_own_user(home, home / "mark_cost")
        with lttng_session(home):
            alone = measure(driver)
            recorded = measure([str(LOOKBACK), "run", "-o", str(home / "out.lbk"), "--", *driver])

    print(f"{'median CPU time, ns':34}{'alone':>8}{'recorded':>10}")
    for kind, label in LABELS.items():
        print(f"{label:34}{alone[kind]:8.1f}{recorded[kind]:10.1f}")
    met = all(costs["mark"] <= costs["clocks"] for costs in (alone, recorded))
    return 0 if verdict("a mark costs at most two clock_gettime calls", met) else 1


if __name__ == "__main__":
    sys.exit(main())
