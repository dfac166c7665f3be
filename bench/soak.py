#!/usr/bin/python3
"""One recorder through half an hour of container churn, storms, triggers and snapshots.

Its memory and descriptors must stay flat. Each round ends in a snapshot, whose samples and gaps
must add up to what the kernel, or the storm itself, counted in that round. Then come the
floods of floods.py, each for a 180th of that time.
"""
import argparse
import collections
import contextlib
import dataclasses
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import kernel_counts
from floods import FLOODS, judge_floods
from harness import BUILD, LOOKBACK, Words, build, cpu_seconds, status_bytes, verdict
from recording import ask, cgroup_cpu_seconds, container, own_cgroup, recorder
from workloads import prepared

ROUND = 30
QUIET = 5  # at the end of a round: time for triggers to be saved, and for files to be let go
STEADY = 12  # seconds of a busy CPU in each round
FREQUENCY = 99
STORM = BUILD / "bench/storm"
MARKS, NAPS = 100_000, 3000
# More than a ring holds, and more than the recorder takes in at one go.
FAULTS, FAULTS_UNATTENDED, FAULTS_IN_A_FLOOD = 20_000, 30_000, 400_000
MB = 1e6
MOST_OF_A_NAP = 30_000_000  # ns: with less of it spent runnable, it has a sleep that is kept


@dataclasses.dataclass
class Account:
    happened: int = 0
    stored: int = 0
    counted: int = 0  # in gaps
    uncounted_gaps: int = 0

    def add(self, happened: int, stored: int, gaps: list[Any]) -> None:
        self.happened += happened
        self.stored += stored
        self.counted += sum(gap["count"] or 0 for gap in gaps)
        self.uncounted_gaps += sum(gap["count"] is None for gap in gaps)

    @property
    def unexplained(self) -> int:
        return self.happened - self.stored - self.counted


def events(snapshot: Path, stream: str, *filters: str) -> list[Any]:
    command: Words = [LOOKBACK, "events", snapshot, "--stream", stream, *filters]
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def count_naps(waits: list[Any]) -> tuple[int, int]:
    """Those that were slept, and those that were spent waiting for a CPU instead."""
    naps = [wait for wait in waits if "nanosleep" in " ".join(wait["stack"])]
    woken = {(nap["tid"], nap["time"] + nap["duration"])
             for nap in naps if nap["state"] == "sleeping"}
    return len(woken), sum(nap["state"] == "runnable" and nap["duration"] >= MOST_OF_A_NAP
                           and (nap["tid"], nap["time"]) not in woken for nap in naps)


@contextlib.contextmanager
def stopped(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@dataclasses.dataclass
class Soak:
    cgroup: Path
    scratch: Path
    pid: int
    cpu_samples: Callable[[], int]
    faults: Callable[[], int]
    accounts: dict[str, Account] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(Account))
    reasons: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    false_preemptions: int = 0  # naps stored as runnable, beyond those that were preempted
    heaps: list[int] = dataclasses.field(default_factory=list)
    descriptors: list[int] = dataclasses.field(default_factory=list)

    def run(self, name: str, *command: str | Path | int, status: int = 0) -> str:
        """Runs a command as a container that lasts no longer."""
        result = subprocess.run([*container(self.cgroup / name), *map(str, command)], text=True,
                                stdout=subprocess.PIPE, cwd=self.scratch,
                                env={**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"})
        (self.cgroup / name).rmdir()
        if result.returncode != status:
            sys.exit(f"{name} ended with status {result.returncode}")
        return result.stdout

    def new_binary(self, number: int) -> Path:
        """A program that the recorder has never seen, as a deployment brings."""
        path = self.scratch / "release"
        path.unlink(missing_ok=True)
        with open(shutil.copy("/usr/bin/sha512sum", path), "ab") as file:
            file.write(bytes(number + 1))
        return path

    def load(self, number: int) -> int:
        """Gives the number of naps that were surely spent asleep."""
        self.run("churn", BUILD / "bench/churn", 150, self.cgroup, 50)
        self.run("faults", STORM, "faults", FAULTS)
        if number % 4 == 1:
            with stopped(self.pid):
                self.run("unattended", STORM, "faults", FAULTS_UNATTENDED)
        if number % 8 == 3:
            self.run("flood", STORM, "faults", FAULTS_IN_A_FLOOD)
        self.run("marks", STORM, "marks", MARKS)
        self.run("switches", STORM, "switches", 20_000)
        self.run("release", self.new_binary(number), "/usr/bin/python3")
        with prepared(["python", "perl"][number % 2]) as script:
            self.run(script.name, *script.command(seconds=STEADY))
        naps = int(self.run("naps", STORM, "naps", NAPS))
        self.run("request", STORM, "request", 1)
        self.run("crash", STORM, "crash", 1, status=-signal.SIGSEGV)
        return naps

    def audit(self, snapshot: Path, cpu_samples: int, faults: int, naps: int) -> None:
        stored = {row["stream"]: row["events"] for row in ask("info", snapshot)["streams"]}
        gaps = events(snapshot, "gap")
        self.reasons.update(f"{gap['lost'] or 'all'}: {gap['reason']}" for gap in gaps)

        def lost(stream: str) -> list[Any]:
            return [gap for gap in gaps if gap["lost"] in (stream, None)]

        slept, queued = count_naps(events(snapshot, "wait", "--container", "naps"))
        self.accounts["cpu"].add(cpu_samples, stored["cpu"], lost("cpu"))
        self.accounts["fault"].add(faults, stored["fault"], lost("fault"))
        self.accounts["mark"].add(MARKS + 1, stored["mark"], lost("mark"))
        self.false_preemptions += max(queued - (NAPS - naps), 0)
        self.accounts["wait"].add(NAPS, slept + queued, [
            gap for gap in lost("wait") if gap.get("container") in ("naps", None)])

    def round(self, number: int) -> None:
        # Nothing runs in the cgroup between rounds, so the counts and the snapshot end together.
        start, cpu_before, faults_before = time.monotonic(), self.cpu_samples(), self.faults()
        naps = self.load(number)
        time.sleep(max(QUIET, start + ROUND - time.monotonic()))
        self.heaps.append(status_bytes(self.pid, "RssAnon"))
        self.descriptors.append(len(os.listdir(f"/proc/{self.pid}/fd")))
        whole, snapshot = self.scratch / "whole.lbk", self.scratch / "round.lbk"
        subprocess.run([LOOKBACK, "snap", "--dir", self.scratch / "recorder", "-o", whole],
                       check=True, capture_output=True)
        since = str(int(start * 1e9))
        subprocess.run([LOOKBACK, "extract", whole, "-o", snapshot, "--since", since], check=True,
                       capture_output=True)
        self.audit(snapshot, self.cpu_samples() - cpu_before, self.faults() - faults_before,
                   naps)
        print(f"round {number + 1:3}: heap {self.heaps[-1] / MB:4.1f} MB, {self.descriptors[-1]} "
              "descriptors; unexplained so far: " + ", ".join(
                  f"{account.unexplained} {stream}" for stream, account in self.accounts.items()),
              flush=True)


def judge_accounts(accounts: dict[str, Account]) -> list[bool]:
    print(f"{'stream':8}{'happened':>12}{'stored':>12}{'in gaps':>12}{'unexplained':>13}"
          f"{'gaps without a count':>22}")
    for stream, account in accounts.items():
        print(f"{stream:8}{account.happened:12,}{account.stored:12,}{account.counted:12,}"
              f"{account.unexplained:13,}{account.uncounted_gaps:22,}")
    cpu, fault, mark, wait = (accounts[name] for name in ["cpu", "fault", "mark", "wait"])
    return [
        verdict("every mark is stored or counted", mark.unexplained == 0),
        # A gap's count is worked out from the bytes that were overwritten.
        verdict("every fault is, within 1% of the gaps' counts",
                abs(fault.unexplained) <= fault.counted / 100),
        # Their container's gaps count its few other waits too.
        verdict("every nap is", -wait.happened / 100 <= wait.unexplained <= 0),
        # Two clocks that tick at different moments, in tasks that come and go.
        verdict("CPU samples are, within 1%", abs(cpu.unexplained) <= cpu.happened / 100),
    ]


def judge_levels(heaps: list[int], descriptors: list[int]) -> list[bool]:
    """The first third is for the history and the caches to fill."""
    third = max(len(heaps) // 3, 1)
    middle, last = statistics.median(heaps[-2 * third:-third]), statistics.median(heaps[-third:])
    print(f"heap: {middle / MB:.1f} MB in the middle third, {last / MB:.1f} MB in the last, at "
          f"most {max(heaps) / MB:.1f} MB; {min(descriptors)} to {max(descriptors)} descriptors")
    return [verdict("memory is flat, within 1 MB", last <= middle + MB),
            verdict("descriptors are flat", max(descriptors[-third:]) <= descriptors[0])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    minutes = parser.parse_args().minutes
    build("bench/churn", "bench/storm")
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(own_cgroup())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hook, fired = scratch / "hook", scratch / "fired"
        hook.write_text('#!/bin/sh\necho "$LOOKBACK_TRIGGER" >>"${0%/*}/fired"\n')
        hook.chmod(0o700)
        process = stack.enter_context(recorder(
            scratch / "recorder", "--cgroup", cgroup, "-F", str(FREQUENCY), "--faults", "1",
            "--cooldown", "1s", "--quota", "8m", "--hook", hook))
        soak = Soak(cgroup, scratch, process.pid,
                    stack.enter_context(kernel_counts.cpu_samples(cgroup, FREQUENCY)),
                    stack.enter_context(kernel_counts.faults(cgroup)))
        start = time.monotonic()
        while len(soak.heaps) < 2 or time.monotonic() < start + 60 * minutes:
            soak.round(len(soak.heaps))
        elapsed, rounds = time.monotonic() - start, len(soak.heaps)
        triggers = collections.Counter(fired.read_text().split())
        print(f"{rounds} rounds in {elapsed / 60:.1f} minutes: the load used "
              f"{cgroup_cpu_seconds(cgroup) / elapsed:.2f} CPUs, and the recorder "
              f"{cpu_seconds(process.pid) / elapsed:.3f}")
    print(f"triggered snapshots: {dict(triggers)}\ngaps: {dict(soak.reasons)}")
    return not all([*judge_levels(soak.heaps, soak.descriptors), *judge_accounts(soak.accounts),
                    verdict("no sleep is stored as a wait for a CPU", not soak.false_preemptions),
                    verdict("every crash and request has its snapshot",
                            triggers["crash"] == triggers["request"] == rounds),
                    verdict("the recorder ended cleanly", process.returncode == 0),
                    judge_floods(FLOODS, [1, 10], max(minutes / 3, 2))])


if __name__ == "__main__":
    sys.exit(main())
