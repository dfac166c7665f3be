#!/usr/bin/python3
"""How each reading command's CPU time and memory grow with ten times as much of one thing.

A command may grow somewhat more than what it reads and writes does. So at ten times the samples
it may take about ten times as long, but not at ten times the containers, which leave the number of
events much as it was. Arguments choose the commands that contain one of them.
"""
import dataclasses
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, build, cost_of, cost_of_small, verdict

BASE = {"samples": 40_000, "stacks": 2_000, "threads": 1_000, "containers": 100}
COMMANDS = [
    "info FILE",
    "report FILE --format csv",
    "report FILE --format csv --by thread",
    "report FILE --format csv --by span",
    "report FILE --format csv --container tenant_*",
    "report FILE --format tree --min-percent 0",
    "report FILE --format folded",
    "report FILE --format svg",
    *(f"report FILE --format csv --stream {stream}"
      for stream in ("wait", "fault", "mark", "counter", "gap")),
    "report FILE --format csv --huge-pages",
    "report FILE FILE --format csv",
    "events FILE",
    "explain FILE",
    "diff FILE FILE --format csv",
    "view FILE -o -",
    *(f"export FILE -o - --format {name}" for name in ("pprof", "perf", "speedscope", "trace")),
    "extract FILE -o -",
    "extract FILE -o - --container tenant_0",
]
# For sorting's logarithm, larger tables' cache misses, and noise.
SLACK = 2.0
# Ten times the stacks are ten times the work on stacks, however small they are in the file.
LEAST_ALLOWED = 4.0
RUNS = 3


@dataclasses.dataclass
class Measure:
    cpu: float
    memory: int
    read: int
    written: int


def make(directory: Path, name: str, shape: dict[str, int]) -> Path:
    path = directory / f"{name}.lbk"
    cost_of([BUILD / "bench/big_snapshot", *(str(shape[key]) for key in
                                             ("samples", "stacks", "containers")),
             f"threads={shape['threads']}", "all=1"], path)
    return path


def measure(command: str, snapshot: Path, runs: int) -> Measure:
    """The least that any of the runs cost."""
    words = [str(LOOKBACK), *(str(snapshot) if word == "FILE" else word
                              for word in command.split())]
    with subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as counter:
        assert counter.stdin
        pipe = Path(f"/dev/fd/{counter.stdin.fileno()}")
        costs = [cost_of_small(words, pipe) for _ in range(runs)]
        written = int(counter.communicate()[0]) // runs
    return Measure(min(cost.cpu for cost in costs), min(cost.peak_bytes for cost in costs),
                   snapshot.stat().st_size, written)


def judge(base: Measure, grown: Measure) -> tuple[str, bool]:
    job = max(grown.read / base.read, grown.written / max(base.written, 1))
    factors = grown.cpu / base.cpu, grown.memory / base.memory
    is_fine = max(factors) <= max(SLACK * job, LEAST_ALLOWED)
    return f"{factors[0]:5.1f} {factors[1]:4.1f} ({job:4.1f}){' ' if is_fine else '!'}", is_fine


def check(command: str, base_file: Path, grown_files: list[Path]) -> bool:
    base = measure(command, base_file, RUNS)
    cells = []
    for snapshot in grown_files:
        cell = judge(base, measure(command, snapshot, 1))
        # One run is enough to pass, but not to fail.
        cells.append(cell if cell[1] else judge(base, measure(command, snapshot, RUNS - 1)))
    print(f"{command.replace(' FILE', '', 1):44}{base.cpu * 1000:5.0f} ms",
          *(text for text, _ in cells), flush=True)
    return all(is_fine for _, is_fine in cells)


def main() -> None:
    build("bench/big_snapshot")
    chosen = [command for command in COMMANDS
              if any(word in command for word in sys.argv[1:] or [""])]
    if not chosen:
        sys.exit("no command contains that")
    with tempfile.TemporaryDirectory() as directory:
        base = make(Path(directory), "base", BASE)
        grown = [make(Path(directory), key, {**BASE, key: 10 * BASE[key]}) for key in BASE]
        print("Base:", ", ".join(f"{count:,} {key}" for key, count in BASE.items()))
        print("Factors of CPU time, memory and (bytes read or written), at ten times the")
        print(f"{'base':>52}", *(f"{key:>17} " for key in BASE))
        results = [check(command, base, grown) for command in chosen]
    sys.exit(not verdict("no command grows faster than its job", all(results)))


if __name__ == "__main__":
    main()
