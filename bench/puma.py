#!/usr/bin/python3
"""lookback beside rbspy, on Sinatra under Puma in a container: whole chains, shares and cost.

They take turns on one forked worker, which began before them. It needs Debian's puma and
ruby-sinatra. The exit status is 1 if a target is missed.
"""
import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cpython import HIGH_RATE, MB, RATE, WARM_UP, Site, busy_site, own_cost, shares
from harness import LOOKBACK, ROOT, Words, build, conda_programs, cpu_seconds, verdict
from recording import own_cgroup, recorder

RBSPYS_HIGH_RATE = 299


def rbspy(programs: Path, site: Site, rate: int, scratch: Path, *flags: str) -> Words:
    return [programs / "rbspy", "record", "--pid", str(site.worker), "--rate", str(rate),
            "--silent", "--format", "collapsed", "--file", scratch / "site.folded", "--raw-file",
            scratch / "site.raw", *flags]


def bare(name: str) -> str:
    return re.sub(r"[\w:]+[#.]", "", name)


def compare_stacks(programs: Path, site: Site, cgroup: Path, scratch: Path, seconds: int) -> bool:
    snapshot = scratch / "site.lbk"
    with recorder(scratch / "stacks", "--cgroup", cgroup, "-F", str(HIGH_RATE)):
        time.sleep(WARM_UP + seconds)
        subprocess.run([LOOKBACK, "snap", "--dir", scratch / "stacks", "--last", f"{seconds}s",
                        "-o", snapshot], check=True, capture_output=True)
    subprocess.run(rbspy(programs, site, RBSPYS_HIGH_RATE, scratch, "--duration", str(2 * seconds)),
                   check=True, capture_output=True)
    lines = subprocess.run([LOOKBACK, "events", snapshot, "--stream", "cpu", "--pid",
                            str(site.worker)], check=True, capture_output=True).stdout.splitlines()
    samples = [json.loads(line) for line in lines]
    ours = [list(map(bare, sample["stack"])) for sample in samples]
    theirs = []
    for line in (scratch / "site.folded").read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        theirs += [[bare(frame.split(" - ")[0]) for frame in reversed(frames.split(";"))
                    if "[c function]" not in frame]] * int(count)

    # Each of Puma's threads starts in a block.
    whole = statistics.mean(sample["stack_end"] == "root" and "[ruby]" not in stack and
                            any(name.startswith("block ") for name in stack)
                            for sample, stack in zip(samples, ours))
    our_shares, their_shares = shares(ours), shares(theirs)
    for name in ("find_items", "best_discount", "render_page"):
        print(f"{name}: {our_shares[name]:.1%} by lookback, {their_shares[name]:.1%} by rbspy")
    # A compiled template's name has its thread's number.
    gap, name = max((abs(share - our_shares.get(name, 0)), name)
                    for name, share in their_shares.items() if "__tilt" not in name)
    print(f"{len(ours)} samples, {statistics.mean(map(len, ours)):.0f} frames deep, {whole:.2%} "
          f"whole; rbspy has {len(theirs)}")
    print(f"of {len(their_shares)} functions' shares, {name}'s differs most, "
          f"by {100 * gap:.1f} points")
    return verdict("  98% whole", whole >= 0.98) & verdict("  within 3 points", gap <= 0.03)


def compare_costs(programs: Path, site: Site, cgroup: Path, scratch: Path, seconds: int) -> bool:
    with recorder(scratch / "defaults", "--cgroup", cgroup) as process:
        ours, heap = own_cost(process.pid, site, seconds)
    with subprocess.Popen(rbspy(programs, site, RATE, scratch)) as process:
        theirs, their_heap = own_cost(process.pid, site, seconds // 2)
        process.terminate()
    for tool, cpu, size in ("lookback", ours, heap), ("rbspy", theirs, their_heap):
        print(f"{tool} at {RATE} Hz: {cpu:.2%} of the load's CPU, {size / MB:.1f} MB of heap")
    return verdict("  cheaper than rbspy", ours < theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="of each measurement (10)")
    options = parser.parse_args()
    build()
    programs = conda_programs("rbspy")
    with own_cgroup() as cgroup, tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        server: Words = ["puma", "--silent", "--environment", "production", "--workers", "1",
                         "--threads", "4:4", "--bind", f"unix://{scratch}/socket",
                         ROOT / "bench/sinatra_shop.ru"]
        with busy_site(server, cgroup, scratch) as site:
            # The master took more CPU to start than the worker has so far.
            time.sleep(WARM_UP)
            site.worker = max(map(int, (cgroup / "shop/cgroup.procs").read_text().split()),
                              key=cpu_seconds)
            met = [compare(programs, site, cgroup, scratch, options.seconds)
                   for compare in (compare_stacks, compare_costs)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
