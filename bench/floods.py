#!/usr/bin/python3
"""Beside any one flood, or ten, a quiet container keeps at least 99% of its events and names.

Each flood gets a recorder of its own, with a history small enough to be lapped. The quiet
container counts what it does, and that is looked for in a snapshot of each stream.
"""
import argparse
import contextlib
import functools
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from harness import BUILD, LOOKBACK, ROOT, Words, build, verdict
from recording import ask, container, own_cgroup, started

FLOODS = ["cpu", "waits", "faults", "marks", "crashes", "mappings", "regions", "jit-workers",
          "jit-maps", "cgroups"]
MEASURES = ["cpu", "names", "wait", "fault", "mark", "event", "counter", "region", "gaps"]
PROMISE = 0.99
FREQUENCY = 499
ROUNDS_A_SECOND = 25
HEAD_START = 0.6  # seconds in which the floods take what they can
REGION_SIZE = 8 << 20
PATIENCE = 10  # the floods are ended after so many times the seconds that they should take


@functools.cache
def neighbours() -> Path:
    """Built as an application would be."""
    program = BUILD / "bench/neighbours"
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "lookback-marks"], text=True,
        env={**os.environ, "PKG_CONFIG_PATH": str(BUILD / "meson-uninstalled")}).split()
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", ROOT / "bench/neighbours.c",
                    "-o", program, *flags], check=True)
    return program


def events(snapshot: Path, *filters: str) -> list[Any]:
    command: Words = [LOOKBACK, "events", snapshot, *filters]
    lines = subprocess.run(command, capture_output=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def ratio(part: float, whole: float) -> float:
    return min(part / whole, 1) if whole else 0


def audit(snapshot: Path, done: dict[str, float]) -> dict[str, float]:
    """The part of each thing that was kept. A fault or wait without its names counts as lost."""
    found = events(snapshot, "--container", "quiet")

    def of(stream: str, function: str | None = None) -> list[Any]:
        return [event for event in found if event["stream"] == stream
                and (not function or function in event["stack"])]

    samples = [sample for sample in of("cpu") if sample["pid"] == done["pid"]]
    # The samples in its rounds, which are the middle of its life.
    marks = [mark["time"] for mark in of("mark")] or [0]
    rounds = [sample for sample in samples if min(marks) <= sample["time"] <= max(marks)]
    named = [sample for sample in rounds if {"main", "compiled"} & set(sample["stack"])]
    expected = done["cpu"] * FREQUENCY
    readings = [reading for reading in of("counter") if reading["container"] == "inner"
                and reading["name"] == "cpu.usage_ns"]
    own_gaps = [gap for gap in of("gap") if gap.get("container")]
    for gap in own_gaps:
        print(f"the quiet container has a gap in {gap['lost']}: {gap['reason']}", file=sys.stderr)
    return {
        # Nobody can count samples for it, so chance is allowed three standard deviations.
        "cpu": ratio(len(samples), expected - 3 * math.sqrt(expected)),
        "names": ratio(len(named), len(rounds)),
        "wait": ratio(sum(wait["state"] == "sleeping" for wait in of("wait", "quiet_sleep")),
                      done["wait"]),
        "fault": ratio(len(of("fault", "quiet_touch")), done["fault"]),
        "mark": ratio(len(of("mark")), done["mark"]),
        "event": ratio(sum(event["name"] == "crash" for event in of("event")), done["event"]),
        "counter": ratio(len(readings), 1),
        "region": ratio(sum(region["size"] >= REGION_SIZE and region["basis"] != "mmap"
                            for region in of("region")), 1),
        "gaps": float(not own_gaps),
    }


def beside(floods: list[str], seconds: float) -> dict[str, float]:
    """Runs a container for each of `floods`, and a quiet one for about so long."""
    program = neighbours()
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        processes = stack.enter_context(contextlib.ExitStack())  # waited for once they are killed
        cgroup = stack.enter_context(own_cgroup())

        def start(name: str, role: str, number: int) -> subprocess.Popen[bytes]:
            command: Words = [*container(cgroup / name), program, role, cgroup / name,
                              str(number)]
            return processes.enter_context(subprocess.Popen(
                command, stdout=subprocess.PIPE, cwd=scratch, start_new_session=role == "quiet",
                env={**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"}))

        # On a real host, cgroups' CPU weights keep a container's many threads from starving the
        # recorder. These cgroups have none, so a session and a priority stand in.
        stack.enter_context(started(
            ["setsid", "nice", "-n", "-10", LOOKBACK, "record", "--dir", scratch / "recorder",
             "--cgroup", cgroup, "-F", str(FREQUENCY), "--faults", "1", "--trigger", "none",
             "--history-size", f"{math.ceil(2 * seconds)}m"],
            lambda: ask("status", "--dir", scratch / "recorder")))
        watchdog = threading.Timer(PATIENCE * seconds, (cgroup / "cgroup.kill").write_text, ["1"])
        watchdog.start()
        stack.callback(watchdog.cancel)
        for index, flood in enumerate(floods):
            start(f"flood{index}", flood, len(floods))
        time.sleep(HEAD_START)
        quiet = start("quiet", "quiet", int(seconds * ROUNDS_A_SECOND))
        assert quiet.stdout
        if not (report := quiet.stdout.readline()):
            sys.exit(f"the quiet container did not finish beside {floods}")
        done: dict[str, float] = {**json.loads(report), "pid": quiet.pid}
        snapshot = scratch / "floods.lbk"
        snap = subprocess.run([LOOKBACK, "snap", "--dir", scratch / "recorder", "-o", snapshot],
                              capture_output=True, text=True)
        if snap.returncode:
            sys.exit(f"no snapshot beside {floods}: {snap.stderr}")
        (cgroup / "cgroup.kill").write_text("1")
        kept = audit(snapshot, done)
    return kept


def judge_floods(kinds: list[str], counts: list[int], seconds: float) -> bool:
    cases = {f"{count} x {kind}": [kind] * count for kind in kinds for count in counts}
    if len(kinds) > 1:
        cases["one of each"] = kinds
    print(f"{'% kept beside':18}" + "".join(f"{measure:>8}" for measure in MEASURES))
    least = 1.0
    for title, floods in cases.items():
        kept = beside(floods, seconds)
        print(f"{title:18}" + "".join(f"{100 * kept[measure]:8.1f}" for measure in MEASURES),
              flush=True)
        least = min(least, *kept.values())
    return verdict("a quiet container keeps 99% of everything beside floods", least >= PROMISE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flood", action="append", choices=FLOODS, help="default: each")
    parser.add_argument("--count", action="append", type=int, help="default: 1 and 10")
    parser.add_argument("--seconds", type=float, default=2, help="for each case")
    arguments = parser.parse_args()
    build()
    return not judge_floods(arguments.flood or FLOODS, arguments.count or [1, 10],
                            arguments.seconds)


if __name__ == "__main__":
    sys.exit(main())
