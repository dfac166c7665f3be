#!/usr/bin/python3
"""Measures how well, and at what cost, Java's frames are read. Each part takes about a minute.

    bench/jvm.py [--java PROGRAM] [names] [chains] [tomcat] [cost]

    names    wrong names while classes and lambdas are made and unloaded
    chains   whole stacks of a steady program that is full of stubs, intrinsics and native calls
    tomcat   whole stacks of Tomcat under 40 filters, and three methods' shares beside JFR's
    cost     the recorder's CPU and heap at the defaults, and that of JFR's profile setting
"""
import argparse
import contextlib
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import java_programs as java
from harness import LOOKBACK, ROOT, Words, cpu_seconds, status_bytes, verdict

TOMCAT = ".:/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar"
PARTS = ("Web.render", "Web.parse", "Web.index")


def output_of(*command: str | Path | int) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True,
                          text=True).stdout


def samples_in(snapshot: str) -> list[java.Event]:
    return list(map(json.loads,
                    output_of(LOOKBACK, "events", snapshot, "--stream", "cpu").splitlines()))


def sample(*command: str | int) -> list[java.Event]:
    output_of(LOOKBACK, "run", "--frequency", 4999, "--waits", "off", "-o", "out.lbk", "--",
              *command)
    return samples_in("out.lbk")


def percent(count: float, total: float) -> str:
    return f"{100 * count / total:.2f}%"


def names(jvm: str) -> bool:
    named = wrong = whole = total = 0
    for per_collection in [1, 10, 100] * 5:
        samples = sample(jvm, "-Xmx64m", "-XX:+UseSerialGC", "-cp", ".", "Churn", 6000,
                         per_collection)
        for each in java.of_main_thread(samples, "Churn.main"):
            count, bad = java.judge_churn(each)
            named, wrong = named + count, wrong + bad
            whole, total = whole + java.is_whole(each), total + 1
            if bad:
                print("wrong:", ";".join(each["stack"]))
        if named >= 100000 and per_collection == 100:
            break
    print(f"{wrong} wrong in {named:,} frames of generated classes; {percent(whole, total)} whole")
    return verdict("no wrong name in 100,000", not wrong and named >= 100000)


def chains(jvm: str) -> bool:
    samples = java.of_main_thread(sample(jvm, "-Xmx64m", "-cp", ".", "shop.Shop", 6000, 1000),
                                  "shop.Shop.round")
    wrong = [each for each in samples if not java.is_true_of_shop(each)]
    whole = sum(map(java.is_whole, samples))
    for each in wrong:
        print("wrong:", ";".join(each["stack"]))
    print(f"{percent(whole, len(samples))} of {len(samples):,} whole, {len(wrong)} wrong")
    return verdict("98% whole, and none wrong", whole >= 0.98 * len(samples) and not wrong)


@contextlib.contextmanager
def running(command: Words, log: str) -> Iterator[subprocess.Popen[str]]:
    with open(log, "w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors,
                                                    text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


class Server:
    def __init__(self, jvm: str, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.tools, self.pid = Path(jvm).parent, process.pid
        self.connection = http.client.HTTPConnection("127.0.0.1", int(process.stdout.readline()))

    def load(self, seconds: float) -> int:
        end, count = time.monotonic() + seconds, 0
        while time.monotonic() < end:
            self.connection.request("GET", "/")
            assert self.connection.getresponse().read().isdigit()
            count += 1
        return count

    @contextlib.contextmanager
    def recorded(self, *flags: str) -> Iterator[int]:
        with running([LOOKBACK, "record", "--dir", "recorder", "--pid", str(self.pid), *flags],
                     "recorder.log") as recorder:
            self.load(3)
            yield recorder.pid

    @contextlib.contextmanager
    def under_jfr(self, *settings: str) -> Iterator[None]:
        output_of(self.tools / "jcmd", self.pid, "JFR.start", "name=bench", "settings=profile",
                  *settings)
        yield
        output_of(self.tools / "jcmd", self.pid, "JFR.stop", "name=bench", "filename=out.jfr")

    def cpu_of_threads(self, prefix: str) -> float:
        return sum(int((task / "schedstat").read_text().split()[0]) / 1e9
                   for task in Path(f"/proc/{self.pid}/task").iterdir()
                   if (task / "comm").read_text().startswith(prefix))


@contextlib.contextmanager
def serving(jvm: str) -> Iterator[Server]:
    output_of("javac", "-cp", TOMCAT, "-d", ".", ROOT / "bench/Web.java")
    options = ["-Xmx256m", "-XX:FlightRecorderOptions=stackdepth=512", "-cp", TOMCAT]
    with running([jvm, *options, "Web"], "tomcat.log") as process:
        server = Server(jvm, process)
        server.load(15)
        yield server


def shares(stacks: list[list[str]]) -> list[float]:
    counts = [sum(part in stack for stack in stacks) for part in PARTS]
    return [100 * count / sum(counts) for count in counts]


def tomcat(jvm: str) -> bool:
    with serving(jvm) as server, server.recorded("--frequency", "499"):
        with server.under_jfr("jdk.ExecutionSample#period=2ms"):
            server.load(20)
        output_of(LOOKBACK, "snap", "--dir", "recorder", "--last", "20s", "-o", "out.lbk")
    samples = [each for each in samples_in("out.lbk") if "-exec-" in each["comm"]
               or each["comm"].startswith("http-nio")]
    printed = output_of(server.tools / "jfr", "print", "--stack-depth", 512, "--events",
                        "jdk.ExecutionSample", "out.jfr").split("jdk.ExecutionSample")[1:]
    ours = shares([each["stack"] for each in samples])
    theirs = shares([[part for part in PARTS if f" {part}(" in each] for each in printed])
    whole = sum(map(java.is_whole, samples))
    print(f"{percent(whole, len(samples))} of {len(samples):,} whole; the deepest has "
          f"{max(len(each['stack']) for each in samples)} frames; JFR took {len(printed):,}")
    for part, our, their in zip(PARTS, ours, theirs):
        print(f"{part}: {our:.1f}%, and {their:.1f}% by JFR")
    return all([verdict("98% whole", whole >= 0.98 * len(samples)),
                verdict("within 3 points", all(abs(a - b) <= 3 for a, b in zip(ours, theirs)))])


def cost(jvm: str) -> bool:
    with serving(jvm) as server:
        with server.recorded() as recorder:
            before = cpu_seconds(recorder), cpu_seconds(server.pid)
            server.load(15)
            ours = (cpu_seconds(recorder) - before[0]) / (cpu_seconds(server.pid) - before[1])
            heap = status_bytes(recorder, "RssAnon")
        memory = status_bytes(server.pid, "RssAnon")
        with server.under_jfr():
            server.load(3)
            before = server.cpu_of_threads("JFR"), cpu_seconds(server.pid)
            server.load(15)
            theirs = ((server.cpu_of_threads("JFR") - before[0])
                      / (cpu_seconds(server.pid) - before[1]))
            memory = status_bytes(server.pid, "RssAnon") - memory
    print(f"lookback: {percent(ours, 1)} of the JVM's CPU, and {heap / 1e6:.0f} MB")
    print(f"JFR's own threads: {percent(theirs, 1)}; the JVM grew by {memory / 1e6:.0f} MB")
    return all([verdict("under 0.25% and 32 MB", ours < 0.0025 and heap < 32e6),
                verdict("cheaper than JFR", ours < theirs)])


def main() -> None:
    parts = {part.__name__: part for part in (names, chains, tomcat, cost)}
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--java", default="/usr/bin/java")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    jvm = os.path.realpath(arguments.java)
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(java.compile_programs(Path(directory)))
        met = [parts[name](jvm) for name in arguments.parts or parts]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
