#!/usr/bin/python3
"""What reading the simulated day of 64 CPUs and 200 containers costs.

The argument is a directory that bench/simulated_day has filled. Without one, it makes the day.
"""
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import BUILD, LOOKBACK, Cost, build, cost_of, cost_of_small, verdict

MB = 10**6
# In UTC. The first is in the thinned time, at the day's burst; the second has every event.
THINNED, WHOLE = "04:05", "23:30"


def measure(day: Path, command: str, runs: int = 3) -> Cost:
    cost = sorted((cost_of_small([LOOKBACK, *command.split(), day]) for _ in range(runs)),
                  key=lambda run: run.wall)[runs // 2]
    print(f"  {command:64} {cost.wall:6.2f} s {cost.cpu:6.2f} s of CPU "
          f"{cost.peak_bytes / MB:5.0f} MB", flush=True)
    return cost


def check_the_burst(day: Path) -> bool:
    with tempfile.NamedTemporaryFile() as output:
        cost_of([LOOKBACK, "explain", day, "--at", THINNED, "--format", "json"], Path(output.name))
        findings = json.load(output)["findings"]
    print(f"    {findings[0]['summary'] if findings else 'nothing stands out'}")
    return bool(findings) and findings[0]["kind"] in ("cpu", "contention")


def main(day: Path) -> bool:
    os.environ["TZ"] = "UTC"
    minutes = [measure(day, f"report --since {at} --until {at}:59.999") for at in (THINNED, WHOLE)]
    explained = [measure(day, f"explain --at {at}") for at in (THINNED, WHOLE)]
    found = check_the_burst(day)
    whole = measure(day, "report")
    for command in ("diff --before 02:00..02:30 --after 04:00..04:30",
                    "events --since 04:00 --until 05:00", "info"):
        measure(day, command, 1)
    return all([verdict("a minute in 0.2 s", max(cost.wall for cost in minutes) <= 0.2),
                verdict("explain --at in 1 s", max(cost.wall for cost in explained) <= 1),
                verdict("the burst is found", found),
                verdict("the whole day in 5 s", whole.wall <= 5),
                verdict("and in 300 MB", whole.peak_bytes <= 300 * MB)])


if __name__ == "__main__":
    build("bench/simulated_day")
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) < 2:
            cost_of([BUILD / "bench/simulated_day", scratch])
        sys.exit(not main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch) / "archive"))
