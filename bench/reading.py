#!/usr/bin/python3
"""What reading a large simulated snapshot costs, and how that grows with what it holds."""
import json
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, Cost, build, cost_of, verdict

MB = 10**6
# Samples, distinct stacks and containers. The target is judged on the first.
SHAPES = [(10_000_000, 100_000, 20), (1_000_000, 100_000, 20), (1_000_000, 1_000_000, 20),
          (1_000_000, 100_000, 200)]
COMMANDS = ["report", "report --since -1s", "report --format folded", "info",
            "events --since -10s", "extract --container tenant_3 -o /dev/null"]


def measure(directory: Path, samples: int, stacks: int, containers: int) -> Cost:
    """Prints the cost of each command, and gives that of the plain report."""
    snapshot, output = directory / "big.lbk", directory / "report.json"
    cost_of([BUILD / "bench/big_snapshot", *map(str, (samples, stacks, containers))], snapshot)
    cost_of([LOOKBACK, "report", snapshot, "--by", "container", "--format", "json"], output)
    if sum(row["self_samples"] for row in json.loads(output.read_text())) != samples:
        sys.exit("the report does not add up to the samples")
    print(f"{samples:,} samples, {stacks:,} stacks, {containers} containers")
    costs = []
    for command in COMMANDS:
        runs = [cost_of([LOOKBACK, *command.split(), snapshot]) for _ in range(3)]
        costs.append(cost := sorted(runs, key=lambda run: run.cpu)[1])
        print(f"  {command:44} {cost.cpu:6.2f} s of CPU {cost.peak_bytes / MB:6.0f} MB")
    return costs[0]


def main() -> None:
    build("bench/big_snapshot")
    with tempfile.TemporaryDirectory() as directory:
        largest, *_ = [measure(Path(directory), *shape) for shape in SHAPES]
    sys.exit(not verdict("report on 10 million samples within 1 s of CPU and 300 MB",
                         largest.cpu < 1 and largest.peak_bytes < 300 * MB))


if __name__ == "__main__":
    main()
