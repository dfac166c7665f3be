#!/usr/bin/python3
"""The memory stream: its error for a leak of 100 MiB, and what it adds to a page fault."""
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import recording
from harness import LOOKBACK, ROOT, Words, build, cpu_seconds, verdict

PROGRAMS = ROOT / "tests/programs"
ROUNDS = 5


def error_of(directory: Path, cgroup: Path, command: Words, function: str) -> float:
    """Against what the program itself says that the function holds."""
    snapshot = directory / "leak.lbk"
    with subprocess.Popen([*recording.container(cgroup), *command], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        truth = dict(line.split() for line in iter(process.stdout.readline, "ready\n"))
        subprocess.run([LOOKBACK, "snap", "--dir", directory / "on", "-o", snapshot], check=True,
                       capture_output=True)
    lines = subprocess.check_output(
        [LOOKBACK, "events", snapshot, "--stream", "memory", "--pid", str(process.pid)])
    snapshot.unlink()
    rows = [json.loads(line) for line in lines.splitlines()]
    held: int = sum(row["weight"] for row in rows if function in row["stack"])
    return held / int(truth[function]) - 1


def accuracy(directory: Path, root: Path, holder: Path) -> bool:
    leaks: dict[str, tuple[Words, str]] = {
        "C, scattered": ([holder, "leak", "wait"], "leak"),
        "C, after 1.5 GiB of churn": ([holder, "early", "churn", "leak", "wait"], "leak"),
        "Python, small objects": ([sys.executable, PROGRAMS / "languages/python/leak.py"],
                                  "remember"),
        "Node.js, buffers": (["node", PROGRAMS / "v8/leak.js"], "remember"),
    }
    worst = 0.0
    with recording.recorder(directory / "on", "--cgroup", root):
        for index, (name, (command, function)) in enumerate(leaks.items()):
            errors = [error_of(directory, root / f"leak{index}-{turn}", command, function)
                      for turn in range(ROUNDS)]
            print(f"  {name:28}", *(f"{error:+6.1%}" for error in errors))
            worst = max(worst, *(abs(error) for error in errors))
    return verdict("each is within 15%", worst <= 0.15)


def cost(directory: Path, root: Path, holder: Path) -> None:
    def fault_ns() -> float:
        command: Words = [*recording.container(root / "churn"), holder, "early", "churn", "churn"]
        return float(subprocess.check_output(command).split()[-1])

    faults = 2 * 1500 * 256
    settings: dict[str, Words] = {"--faults off": ["--faults", "off"], "the defaults": []}
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in settings}
    for _ in range(ROUNDS):
        for name, flags in settings.items():
            with recording.recorder(directory / "cost", "--cgroup", root, *flags) as recorder:
                fault_ns()
                before = cpu_seconds(recorder.pid)
                own = fault_ns()
                costs[name].append((own, (cpu_seconds(recorder.pid) - before) / faults * 1e9))
    for name, pairs in costs.items():
        own, recorders = (statistics.median(column) for column in zip(*pairs))
        print(f"  {name:16}{own:6.0f} ns, and {recorders:.0f} ns of the recorder's")


def main() -> int:
    build()
    with tempfile.TemporaryDirectory() as scratch, recording.own_cgroup() as root:
        holder = Path(scratch) / "holder"
        subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", PROGRAMS / "holder.c", "-o", holder],
                       check=True)
        print("The error in each run:")
        met = accuracy(Path(scratch), root, holder)
        print("CPU time of a fault in a storm:")
        cost(Path(scratch), root, holder)
    return not met


if __name__ == "__main__":
    sys.exit(main())
