#!/usr/bin/python3
"""lookback beside py-spy, on Django under gunicorn in a container: whole chains, shares and cost.

They take turns on one worker, which began before them. It needs a quiet machine, since py-spy also
counts the time that a thread waits for a CPU. The exit status is 1 if a target is missed.
"""
import argparse
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import LOOKBACK, ROOT, Words, build, conda_programs, cpu_seconds, status_bytes, verdict
from recording import container, own_cgroup, recorder, started

RATE = 99
# For shares, which need many samples, and for what a sample costs, which noise would hide.
HIGH_RATE = 999
HIGHEST_RATE = 4999
PY_SPYS_HIGH_RATE = 199  # much faster, and it would keep the worker stopped
VIEW = "basket"
ROOTS = {"spawn_worker", "<module>"}
TURNS = 6
WARM_UP = 4
MB = 1e6


class Site:
    def __init__(self, address: Path):
        self.address, self.requests, self.worker, self.is_done = address, 0, 0, False

    def request(self) -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(str(self.address)):
                return False
            client.sendall(b"GET / HTTP/1.0\r\nHost: shop\r\nAccept-Encoding: gzip\r\n\r\n")
            reply = client.makefile("rb").read()
        if not reply.startswith(b"HTTP/1.0 200"):
            sys.exit(f"the site answered {reply[:200]!r}")
        return True

    def load(self) -> None:
        while not self.is_done:
            succeeded = self.request()
            self.requests += succeeded


@contextlib.contextmanager
def busy_site(server: Words, cgroup: Path, scratch: Path) -> Iterator[Site]:
    """`server` listens on `socket` in `scratch`."""
    site = Site(scratch / "socket")
    command: Words = [*container(cgroup / "shop"), "--pid", "--fork", "--mount-proc", *server]
    with started(["env", f"HOME={scratch}", *command], site.request):
        site.worker = max(map(int, (cgroup / "shop/cgroup.procs").read_text().split()),
                          key=cpu_seconds)
        clients = [threading.Thread(target=site.load) for _ in range(2)]
        for client in clients:
            client.start()
        try:
            yield site
        finally:
            site.is_done = True
            for client in clients:
                client.join()
            (cgroup / "cgroup.kill").write_text("1")


def py_spy(programs: Path, site: Site, rate: int, output: Path, *flags: str) -> Words:
    return [programs / "py-spy", "record", "--pid", str(site.worker), "--rate", str(rate),
            "--format", "raw", "--output", output, *flags]


def shares(stacks: list[list[str]]) -> dict[str, float]:
    """Of the samples inside the view that are inside each function, known by its last name."""
    inside = [stack for stack in stacks if VIEW in stack]
    counts = Counter(name for stack in inside for name in set(stack[:stack.index(VIEW)]))
    return {name: count / len(inside) for name, count in counts.items()}


def compare_stacks(programs: Path, site: Site, cgroup: Path, scratch: Path, seconds: int) -> bool:
    snapshot, folded = scratch / "site.lbk", scratch / "site.folded"
    with recorder(scratch / "stacks", "--cgroup", cgroup, "-F", str(HIGH_RATE)):
        time.sleep(WARM_UP + seconds)
        subprocess.run([LOOKBACK, "snap", "--dir", scratch / "stacks", "--last", f"{seconds}s",
                        "-o", snapshot], check=True, capture_output=True)
    command = py_spy(programs, site, PY_SPYS_HIGH_RATE, folded, "--duration", str(2 * seconds))
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    lines = subprocess.run([LOOKBACK, "events", snapshot, "--stream", "cpu", "--pid",
                            str(site.worker)], check=True, capture_output=True).stdout.splitlines()
    samples = [json.loads(line) for line in lines]
    ours = [[name.rpartition(".")[2] for name in sample["stack"]] for sample in samples]
    theirs = []
    for line in folded.read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        theirs += [[frame.split(" (")[0] for frame in reversed(frames.split(";"))]] * int(count)

    whole = statistics.mean(
        sample["stack_end"] == "root" and "[python]" not in stack and ROOTS <= set(stack)
        for sample, stack in zip(samples, ours))
    our_shares, their_shares = shares(ours), shares(theirs)
    for name in ("find_items", "best_discount", "render_page"):
        print(f"{name}: {our_shares[name]:.1%} by lookback, {their_shares[name]:.1%} by py-spy")
    gap, name = max((abs(share - our_shares.get(name, 0)), name)
                    for name, share in their_shares.items())
    print(f"{len(ours)} samples, {statistics.mean(map(len, ours)):.0f} frames deep, {whole:.2%} "
          f"whole; py-spy has {len(theirs)}")
    print(f"of {len(their_shares)} functions' shares, {name}'s differs most, "
          f"by {100 * gap:.1f} points")
    return verdict("  98% whole", whole >= 0.98) & verdict("  within 3 points", gap <= 0.03)


def own_cost(pid: int, site: Site, seconds: int) -> tuple[float, int]:
    """A tool's CPU as a share of the worker's, and its heap."""
    time.sleep(WARM_UP)
    own, load = cpu_seconds(pid), cpu_seconds(site.worker)
    time.sleep(seconds)
    load = cpu_seconds(site.worker) - load
    return (cpu_seconds(pid) - own) / load, status_bytes(pid, "RssAnon")


def slowdown(site: Site, pid: int, set_paused: Callable[[int, bool], object]) -> float:
    """In the worker's CPU time for a request: the median of turns with and without the tool."""
    def cost(paused: bool) -> float:
        set_paused(pid, paused)
        cpu, requests = cpu_seconds(site.worker), site.requests
        time.sleep(0.7)
        return (cpu_seconds(site.worker) - cpu) / (site.requests - requests)

    return statistics.median(cost(False) / cost(True) for _ in range(TURNS)) - 1


def compare_costs(programs: Path, site: Site, cgroup: Path, scratch: Path, seconds: int) -> bool:
    with recorder(scratch / "defaults", "--cgroup", cgroup) as process:
        ours, heap = own_cost(process.pid, site, seconds)
    with recorder(scratch / "fast", "--cgroup", cgroup, "-F", str(HIGHEST_RATE)) as process:
        slower = slowdown(site, process.pid, lambda _, paused: subprocess.run(
            [LOOKBACK, "pause" if paused else "resume", "--dir", scratch / "fast"], check=True,
            capture_output=True)) * RATE / HIGHEST_RATE
    print(f"lookback at {RATE} Hz: {ours:.2%} of the load's CPU, {heap / MB:.1f} MB of heap; "
          f"the site is {slower:.2%} slower (scaled from {HIGHEST_RATE} Hz)")
    cheapest = 1.0
    for flags in (list[str](), ["--nonblocking"]):
        command = py_spy(programs, site, RATE, Path(os.devnull), *flags)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            theirs, their_heap = own_cost(process.pid, site, seconds // 2)
            process.terminate()
        cheapest = min(cheapest, theirs)
        print(f"{' '.join(['py-spy', *flags])} at {RATE} Hz: {theirs:.2%} of the load's CPU, "
              f"{their_heap / MB:.1f} MB of heap")
    return (verdict("  under 0.25% and 32 MB", ours < 0.0025 and heap < 32 * MB) &
            verdict("  under 1% slower", slower < 0.01) &
            verdict("  cheaper than py-spy", ours + slower < cheapest))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=12, help="of each measurement (12)")
    options = parser.parse_args()
    build()
    programs = conda_programs("django", "gunicorn", "py-spy", "python=3.13")
    with (own_cgroup() as cgroup, tempfile.TemporaryDirectory() as scratch,
          busy_site([programs / "gunicorn", "--bind", f"unix:{scratch}/socket", "--pythonpath",
                     ROOT / "bench", "django_shop"], cgroup, Path(scratch)) as site):
        met = [compare(programs, site, cgroup, Path(scratch), options.seconds)
               for compare in (compare_stacks, compare_costs)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
