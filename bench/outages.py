#!/usr/bin/python3
"""How often the first finding of `lookback explain` is the cause, on a staged system of services.

    outages.py record SYSTEM DIR [INCIDENT...]   about 15 minutes; SYSTEM is a folder of staging/
    outages.py calm SYSTEM DIR MINUTES           only deploys and cron jobs that harm nobody
    outages.py score DIR

One recorder runs throughout, at the defaults. Each incident is scored from a snapshot of it, with
no --at. The client's log says how much harm it did. Recording needs root; CPU=N picks the CPU.
"""
import contextlib
import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from findings import is_under
from harness import LOOKBACK, verdict
from incident_stage import favoured
from recording import ask, recorder, started
from staging.site import Site, site_in
from staging.system import Incident, System

LOAD = Path(__file__).parent / "staging/load.py"
WARM_UP = 20
AFTERWARDS = 3


@contextlib.contextmanager
def running(system: System, directory: Path) -> Iterator[Site]:
    directory.mkdir(parents=True, exist_ok=True)
    log = directory / "requests"
    cpu = int(os.environ.get("CPU", min(os.sched_getaffinity(0))))
    with (favoured(), tempfile.TemporaryDirectory(dir="/var/tmp") as scratch,
          site_in(Path(scratch), cpu) as site):
        system.start(site)
        with started([*site.in_network("hub"), sys.executable, LOAD, site.address(system.front),
                      str(system.rate), log, *system.paths], log.exists):
            time.sleep(WARM_UP)
            with recorder(directory / "record", *site.recorder_flags):
                yield site


def stage(site: Site, incident: Incident, directory: Path) -> None:
    print("staging", incident.name, file=sys.stderr)
    since = time.monotonic()
    time.sleep(incident.calm_before + random.uniform(0, 2))
    began = time.monotonic()
    incident.stage(site, incident.seconds)
    ended = time.monotonic()
    time.sleep(AFTERWARDS)
    subprocess.run([LOOKBACK, "snap", "--dir", directory / "record", "--last",
                    f"{time.monotonic() - since:.0f}s", "-o", directory / f"{incident.name}.lbk"],
                   check=True, capture_output=True)
    (directory / f"{incident.name}.json").write_text(json.dumps({
        "since": since, "began": began, "ended": ended, "kinds": incident.kinds.split(),
        "containers": incident.containers.split(), "functions": incident.functions.split()}))
    if incident.mend:
        incident.mend(site)
        time.sleep(AFTERWARDS)


def record(system: System, directory: Path, only: list[str]) -> None:
    with running(system, directory) as site:
        for incident in system.incidents:
            if not only or incident.name in only:
                stage(site, incident, directory)


def stay_calm(system: System, directory: Path, minutes: float) -> None:
    with running(system, directory) as site:
        end, turn = time.monotonic() + 60 * minutes, 0
        while time.monotonic() < end:
            time.sleep(min(random.uniform(60, 120), end - time.monotonic()))
            system.harmless[turn % len(system.harmless)](site)
            turn += 1


def harm(requests: list[list[float]], label: Any) -> str:
    def mean_ms(since: float, until: float) -> float:
        seconds = [each[1] for each in requests if since <= each[0] < until]
        return 1000 * statistics.mean(seconds or [0])

    failed = sum(each[2] for each in requests if label["began"] <= each[0] < label["ended"])
    return (f"{mean_ms(label['since'], label['began'] - 1):3.0f} to "
            f"{mean_ms(label['began'], label['ended']):4.0f} ms, {failed:3.0f} failed")


def judge(snapshot: Path, label: Any, finding: Any) -> str:
    if not finding:
        return "MISSED"
    if finding["container"] not in label["containers"]:
        return "CONTAINER"
    if finding["kind"] not in label["kinds"]:
        return "KIND"
    if not label["began"] - 1 < finding["window"]["end"] / 1e9:
        return "TIME"
    planted = label["functions"]
    if planted and finding["function"] not in planted and not is_under(snapshot, finding, planted):
        return "FUNCTION"
    return "right"


def score(directory: Path) -> bool:
    requests = [list(map(float, line.split()))
                for line in (directory / "requests").read_text().splitlines()]
    outcomes = []
    for path in sorted(directory.glob("*.json")):
        label, snapshot = json.loads(path.read_text()), path.with_suffix(".lbk")
        findings = ask("explain", snapshot)["findings"]
        outcomes.append(judge(snapshot, label, findings[0] if findings else None))
        print(f"{outcomes[-1]:9} {path.stem:24} {harm(requests, label)}  {len(findings)}:",
              findings[0]["summary"] if findings else "nothing stands out")
    if outcomes:
        return verdict(f"{outcomes.count('right')} of {len(outcomes)} first findings are right; "
                       f"{outcomes.count('CONTAINER')} blame another container; the target is 90%",
                       outcomes.count("right") >= 0.9 * len(outcomes))
    findings = ask("explain", "--dir", directory / "record")["findings"]
    for finding in findings:
        print(finding["summary"])
    minutes = (requests[-1][0] - requests[0][0]) / 60
    return verdict(f"{len(findings)} findings in {minutes:.0f} calm minutes; "
                   "the target is at most one in an hour", len(findings) <= 1)


def system_named(name: str) -> System:
    system: System = importlib.import_module(f"staging.{name}").SYSTEM
    return system


def main() -> None:
    match sys.argv[1:]:
        case ["record", name, directory, *only]:
            record(system_named(name), Path(directory).resolve(), only)
        case ["calm", name, directory, minutes]:
            stay_calm(system_named(name), Path(directory).resolve(), float(minutes))
        case ["score", directory]:
            sys.exit(not score(Path(directory)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
