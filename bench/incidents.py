#!/usr/bin/python3
"""How often the first finding of `lookback explain` is the cause that was planted.

    incidents.py                              records the held-out set and scores it
    incidents.py record SET DIR [NAME...]     SET is tuning or held-out; takes about 4 minutes
    incidents.py score SET DIR

Recording needs root, two CPUs and a quiet machine: other work is real contention.
"""
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from findings import is_under
from harness import LOOKBACK, build, verdict
from incident_sets import SETS, Run
from incident_stage import Stage, favoured
from recording import ask, own_cgroup, recorder
from workloads import Postgres, prepared


def set_up(stage: Stage, run: Run) -> None:
    stage.serve(run.server.rstrip("!"), busy=run.server.endswith("!"))
    if run.before:
        run.before(stage)


def perform(stage: Stage, run: Run, snapshot: Path) -> None:
    begins, lasts = stage.chance.uniform(1.8, 3.2), stage.chance.uniform(0.3, 1.0)
    history = stage.directory / "history"
    if not run.whole_life:
        set_up(stage, run)
        time.sleep(0.4)
    with recorder(history, "--cgroup", stage.cgroup, "--sysfs", stage.sysfs, "--trigger", "none"):
        end = time.monotonic() + stage.chance.uniform(5, 5.6)
        if run.whole_life:
            set_up(stage, run)
        time.sleep(begins)
        stage.count("counters/port_xmit_data", 10**6)
        if run.trouble:
            snapshot.with_suffix(".began").write_text(str(time.monotonic_ns()))
            run.trouble(stage, lasts)
        time.sleep(max(end - time.monotonic(), 0.5))
        if run.whole_life:
            stage.stop()
        subprocess.run([LOOKBACK, "snap", "--dir", history, "-o", snapshot], check=True,
                       capture_output=True)


def record(set_name: str, directory: Path, only: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with prepared("postgres") as postgres:
        assert isinstance(postgres, Postgres)
        for run in SETS[set_name]:
            if only and run.name not in only:
                continue
            print("recording", run.name, file=sys.stderr)
            with (favoured() as v1_cpu, own_cgroup() as cgroup,
                  tempfile.TemporaryDirectory(dir="/tmp") as scratch):
                stage = Stage(cgroup, v1_cpu, Path(scratch), postgres,
                              random.Random(f"{set_name} {run.name}"))
                try:
                    perform(stage, run, directory / f"{run.name}.lbk")
                finally:
                    stage.stop()


def is_right(run: Run, snapshot: Path, finding: Any) -> bool:
    if not finding or not run.kind:
        return not finding and not run.kind
    began = int(snapshot.with_suffix(".began").read_text())
    return ((finding["kind"], finding["container"]) == (run.kind, run.container)
            and finding["window"]["start"] < began + 10**9 and finding["window"]["end"] > began
            and (not run.functions or is_under(snapshot, finding, run.functions)))


def score(set_name: str, directory: Path) -> bool:
    incidents, calms = [], []
    for run in SETS[set_name]:
        snapshot = directory / f"{run.name}.lbk"
        first = next(iter(ask("explain", snapshot)["findings"]), None)
        right = is_right(run, snapshot, first)
        if run.kind:
            incidents.append(right)
        else:
            calms.append(right)
        print(f"{'right' if right else 'WRONG'} {run.name:25}",
              first["summary"] if first else "nothing stands out")
    alarms = calms.count(False)
    return verdict(f"{sum(incidents)} of {len(incidents)} first findings right, and {alarms} false "
                   f"alarms in {len(calms)} calm runs; the target is 90% and at most one",
                   sum(incidents) >= 0.9 * len(incidents) and alarms <= 1)


def main() -> None:
    match sys.argv[1:]:
        case []:
            build()
            with tempfile.TemporaryDirectory() as scratch:
                record("held-out", Path(scratch), [])
                sys.exit(not score("held-out", Path(scratch)))
        case ["record", set_name, directory, *only] if set_name in SETS:
            record(set_name, Path(directory).resolve(), only)
        case ["score", set_name, directory] if set_name in SETS:
            sys.exit(not score(set_name, Path(directory)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
