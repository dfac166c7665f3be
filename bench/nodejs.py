#!/usr/bin/python3
"""JavaScript's frames: wrong names while code is made and dropped, and Express in a container.

For Express it gives the whole chains, the shares beside `node --cpu-prof`, and the cost. The exit
status is 1 if a target is missed.
"""
import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import LOOKBACK, ROOT, Words, build, cpu_seconds, status_bytes, verdict
from recording import container, own_cgroup, recorder, started
from v8_programs import SOURCES, UNNAMED, Sample, judge_churn

SITE = ROOT / "bench/express_shop.js"
EXPRESS = "express@5.3.0"
RATE, HIGH_RATE, CHURN_RATE = 99, 999, 4999
# Rounds for each script, and scripts between collections: each shape reaches a higher tier.
CHURN_SHAPES = [(30, 10**9), (300, 300), (3000, 20), (100000, 2)]
WARM_UP = 5
TURNS = 5
# Prints the CPU time of a fixed amount of work.
DEEP = """
function descend(depth, value) {
  if (depth) return descend(depth - 1, value) + 1;
  for (let i = 0; i < 1e6; i++) value = (value * 31 + i) | 0;
  return value & 0xff;
}
for (let i = 0; i < 200; i++) descend(60, i);
const before = process.cpuUsage();
for (let i = 0; i < 500; i++) descend(60, i);
const { user, system } = process.cpuUsage(before);
console.log(user + system);
"""
MB = 1e6


def cpu_samples(snapshot: Path) -> list[Sample]:
    lines = subprocess.run([LOOKBACK, "events", snapshot, "--stream", "cpu"], check=True,
                           capture_output=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def count_wrong_names(node: str, scratch: Path, seconds: int) -> bool:
    total: Counter[str] = Counter()
    for rounds, collect in CHURN_SHAPES:
        printed = subprocess.run(
            [LOOKBACK, "run", "-F", str(CHURN_RATE), "-o", scratch / "churn.lbk", "--", node,
             "--expose-gc", SOURCES / "churn.js", str(seconds * 1000), str(rounds), str(collect)],
            check=True, capture_output=True, text=True).stdout
        counts = judge_churn(cpu_samples(scratch / "churn.lbk"), printed)
        print(f"{len(printed.split())} scripts of {rounds} rounds: {counts['right']} frames right, "
              f"{counts['wrong']} wrong, {counts['unnamed']} unnamed")
        total.update(counts)
    return verdict(f"  none wrong in {total['right'] + total['wrong']} names", not total["wrong"])


@contextlib.contextmanager
def busy_site(node: Words, cgroup: Path, scratch: Path) -> Iterator[int]:
    """Gives the pid of a server that has warmed up."""
    address = scratch / "socket"
    address.unlink(missing_ok=True)
    # V8's profiler goes by the wall clock, so the clients must not preempt the server.
    server_cpu, client_cpu = (str(end(os.sched_getaffinity(0))) for end in (min, max))
    command: Words = ["env", f"NODE_PATH={scratch}/node_modules", *container(cgroup / "shop"),
                      "--pid", "--fork", "--mount-proc", "taskset", "-c", server_cpu, *node, SITE,
                      "serve", address]
    with started(command, address.exists) as wrapper:
        with started(["taskset", "-c", client_cpu, node[0], SITE, "load", address], lambda: True):
            time.sleep(WARM_UP)
            pid = max(map(int, (cgroup / "shop/cgroup.procs").read_text().split()), key=cpu_seconds)
            yield pid
        os.kill(pid, 15)
        wrapper.wait()


def record_site(cgroup: Path, directory: Path, seconds: int) -> list[Sample]:
    with recorder(directory, "--cgroup", cgroup, "-F", str(HIGH_RATE)):
        time.sleep(seconds)
        subprocess.run([LOOKBACK, "snap", "--dir", directory, "-o", directory / "site.lbk"],
                       check=True, capture_output=True)
    return cpu_samples(directory / "site.lbk")


def profiled_stacks(profile: Path, start: int, end: int) -> list[list[str]]:
    data = json.loads(profile.read_text())
    stacks: dict[int, list[str]] = {1: []}
    for node in data["nodes"]:
        for child in node.get("children", []):
            stacks[child] = [*stacks[node["id"]], node["callFrame"]["functionName"]]
    own = {node["id"]: node["callFrame"] for node in data["nodes"]}
    written = {frame["functionName"] for frame in own.values() if frame["url"]}
    chosen, now = [], data["startTime"]
    for node, step in zip(data["samples"], data["timeDeltas"]):
        now += step
        if start <= now * 1000 <= end:
            chosen.append([name for name in [*stacks[node], own[node]["functionName"]]
                           if name and name in written])
    return chosen


def shares(stacks: list[list[str]]) -> dict[str, float]:
    """Of the samples inside Express's router, those inside each function."""
    inside = [stack for stack in stacks if "handleRequest" in stack]
    counts = Counter(name for stack in inside for name in set(stack))
    return {name: count / len(inside) for name, count in counts.items()}


def compare_shares(node: str, cgroup: Path, scratch: Path, seconds: int) -> bool:
    # V8's profiler gives much of an inlined function's time to its caller.
    known = subprocess.run([node, "--v8-options"], capture_output=True, text=True).stdout
    flags = ["--cpu-prof", f"--cpu-prof-dir={scratch}", "--cpu-prof-name=site.cpuprofile",
             *(f"--no-{tier}-inlining" for tier in ("turbo", "maglev")
               if f"--{tier}-inlining " in known)]
    with busy_site([node, *flags], cgroup, scratch):
        samples = record_site(cgroup, scratch / "shares", seconds)
    # V8's profiler gives the collector's samples no stack.
    ours = shares([sample["stack"] for sample in samples if sample.get("activity") != "gc"])
    theirs = shares(profiled_stacks(scratch / "site.cpuprofile", samples[0]["time"],
                                    samples[-1]["time"]))
    gaps = sorted((abs(share - ours.get(name, 0)), name) for name, share in theirs.items())
    print(f"of {len(gaps)} functions' shares, these differ most from --cpu-prof's:")
    for _, name in gaps[:-4:-1]:
        print(f"  {name}: {ours.get(name, 0):.1%} against {theirs[name]:.1%}")
    return verdict("  within 3 points", gaps[-1][0] <= 0.03)


def measure_site(node: str, cgroup: Path, scratch: Path, seconds: int) -> bool:
    with busy_site([node], cgroup, scratch) as pid:
        samples = record_site(cgroup, scratch / "chains", seconds)
        with recorder(scratch / "defaults", "--cgroup", cgroup) as process:
            time.sleep(WARM_UP)
            own, load = cpu_seconds(process.pid), cpu_seconds(pid)
            time.sleep(seconds)
            cost = (cpu_seconds(process.pid) - own) / (cpu_seconds(pid) - load)
            heap = status_bytes(process.pid, "RssAnon")
    whole = statistics.mean(
        sample["stack_end"] == "root" and UNNAMED not in sample["stack"]
        and not any(name.startswith("[anon]") for name in sample["stack"]) for sample in samples)
    depth = statistics.mean(len(sample["stack"]) for sample in samples)
    print(f"Express: {len(samples)} samples, {depth:.0f} frames deep, {whole:.2%} whole and named")
    print(f"at {RATE} Hz the recorder takes {cost:.2%} of its CPU, and {heap / MB:.1f} MB of heap")
    return all([verdict("  98% whole", whole >= 0.98), verdict("  under 0.25%", cost < 0.0025),
                verdict("  under 32 MB", heap < 32 * MB)])


def measure_slowdown(node: str, scratch: Path) -> bool:
    """What a sample costs the program is lost in noise, except at a far higher rate."""
    def cpu_at(rate: int) -> float:
        return int(subprocess.run(
            [LOOKBACK, "run", "-F", str(rate), "-o", scratch / "deep.lbk", "--", node, "-e", DEEP],
            check=True, capture_output=True).stdout)

    slower = statistics.median(cpu_at(CHURN_RATE) / cpu_at(RATE) - 1 for _ in range(TURNS))
    scaled = slower * RATE / (CHURN_RATE - RATE)
    print(f"60 functions deep, a program is {slower:.1%} slower at {CHURN_RATE} Hz, "
          f"and so {scaled:.2%} at {RATE} Hz")
    return verdict("  under 1%", scaled < 0.01)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="names, slowdown, site or shares; by default, all")
    parser.add_argument("--node", default="node")
    parser.add_argument("--seconds", type=int, default=6, help="for each measurement")
    options = parser.parse_args()
    parts = options.parts or ["names", "slowdown", "site", "shares"]
    build()
    met = []
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        if "names" in parts:
            met.append(count_wrong_names(options.node, scratch, options.seconds))
        if "slowdown" in parts:
            met.append(measure_slowdown(options.node, scratch))
        if "site" in parts or "shares" in parts:
            subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", scratch,
                            EXPRESS], check=True)
        if "site" in parts:
            met.append(measure_site(options.node, cgroup, scratch, options.seconds))
        if "shares" in parts:
            met.append(compare_shares(options.node, cgroup, scratch, options.seconds))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
