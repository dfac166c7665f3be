#!/usr/bin/python3
"""The recorder under churn, and under kill -9: checks that take too long to be tests."""
import argparse
import concurrent.futures
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import BUILD, LOOKBACK, build, cpu_seconds, status_bytes, verdict
from recording import ask, cgroup_cpu_seconds, container, own_cgroup, recorder

ROUNDS = 5
SETTLE = 7
MB = 1e6


def seconds_until_unmounted(cgroup: Path, mount: Path) -> float:
    """Runs a program from a file system, and times how long that stays busy afterwards."""
    mount.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", mount], check=True)
    subprocess.run([*container(cgroup / "last"), shutil.copy("/bin/sleep", mount), "0.2"])
    start = time.monotonic()
    while subprocess.run(["umount", mount], capture_output=True).returncode:
        time.sleep(0.001)
    return time.monotonic() - start


def churn(cgroup: Path, scratch: Path, processes: int, containers: int) -> bool:
    levels = []
    with recorder(scratch / "churn", "--cgroup", cgroup) as process:
        for number in range(1, ROUNDS + 1):
            (cgroup / "driver").mkdir(exist_ok=True)
            subprocess.run(["sh", "-c", 'echo $$ >"$0"/driver/cgroup.procs && exec "$@"', cgroup,
                            BUILD / "bench/churn", str(processes // ROUNDS), cgroup,
                            str(containers // ROUNDS)], check=True)
            time.sleep(SETTLE)
            heap = status_bytes(process.pid, "RssAnon")
            levels.append((heap, len(os.listdir(f"/proc/{process.pid}/fd"))))
            print(f"after {processes * number // ROUNDS:7,} processes and "
                  f"{containers * number // ROUNDS:5,} containers: heap {heap / MB:4.1f} MB, "
                  f"{levels[-1][1]} descriptors", flush=True)
        print(f"the recorder used {cpu_seconds(process.pid) / cgroup_cpu_seconds(cgroup):.1%} of "
              f"the load's CPU, and reported {ask('status', '--dir', scratch / 'churn')['gaps']} "
              "gaps")
        busy = seconds_until_unmounted(cgroup, scratch / "mount")
    print(f"a file system could be unmounted {busy * 1000:.0f} ms after its last process")
    return all([verdict("memory is flat", levels[-1][0] <= levels[1][0] + 3 * MB),
                verdict("descriptors are flat", levels[-1][1] <= levels[0][1]),
                verdict("an unmount waits at most 0.1 s", busy <= 0.1)])


def kill_and_recover(cgroup: Path, directory: Path, seed: int) -> float:
    """How many seconds the recovered snapshot lacks."""
    snapshot = directory.with_suffix(".lbk")
    with recorder(directory, "--cgroup", cgroup, "-F", "499", "--history-size", "256k") as process:
        started = time.monotonic_ns()
        time.sleep(random.Random(seed).uniform(0, 3))
        killed = time.monotonic_ns()
        process.kill()
        process.wait()
    subprocess.run([LOOKBACK, "recover", "--dir", directory, "-o", snapshot], check=True,
                   capture_output=True)
    lines = subprocess.run([LOOKBACK, "events", snapshot, "--stream", "cpu"], check=True,
                           capture_output=True).stdout.splitlines()
    samples = [json.loads(line) for line in lines]
    if any(sample["container"] != "busy" or not sample["stack"] for sample in samples):
        sys.exit(f"kill {seed} left a sample that is not whole")
    return float(killed - max([started, *(sample["time"] for sample in samples)])) / 1e9


def kills(cgroup: Path, scratch: Path, count: int) -> bool:
    with subprocess.Popen([*container(cgroup / "busy"), "perl", "-e", "1 while 1"]) as load, \
            concurrent.futures.ThreadPoolExecutor(6) as pool:
        try:
            lacking = list(pool.map(
                lambda seed: kill_and_recover(cgroup / "busy", scratch / f"kill-{seed}", seed),
                range(count)))
        finally:
            load.kill()
    print(f"{count} kills: every snapshot is valid, and the worst lacks {max(lacking):.2f} s")
    return verdict("at most about a second is lost", max(lacking) < 1.2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=100_000)
    parser.add_argument("--containers", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=200)
    arguments = parser.parse_args()
    build("bench/churn")
    results = []
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as scratch:
        if arguments.processes or arguments.containers:
            results.append(churn(cgroup, Path(scratch), arguments.processes, arguments.containers))
        if arguments.kills:
            results.append(kills(cgroup, Path(scratch), arguments.kills))
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
