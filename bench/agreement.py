"""Whether lookback, perf and samply give the same answer for one perf.data."""
import collections
import dataclasses
import functools
import json
import re
import subprocess
from pathlib import Path

from harness import LOOKBACK, Words

Moment = tuple[int, int]  # a thread and a time
UNKNOWN = "[unknown]"
PERF_SAMPLE = re.compile(r"^ *(\d+) +(\d+)\.(\d{9}): *\n(?:\t *([0-9a-f]+) (.*) \((.*)\)$)?",
                         re.MULTILINE)


@dataclasses.dataclass(frozen=True)
class Leaf:
    """A sample's innermost frame, as perf gives it."""
    name: str
    binary: str
    offset: int


def output_of(command: Words) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace",
                          check=True).stdout


def lookback_stacks(data: Path) -> dict[Moment, list[str]]:
    events = map(json.loads, output_of([LOOKBACK, "events", data, "--stream", "cpu"]).splitlines())
    return {(event["tid"], event["time"]): event["stack"] for event in events}


def perf_leaves(data: Path) -> dict[Moment, Leaf]:
    script = output_of(["perf", "script", "--no-inline", "--ns", "--max-stack", "1", "-F",
                        "tid,time,ip,sym,dso", "-i", data])
    return {(int(tid), int(seconds + fraction)):
            Leaf(unversioned(name or UNKNOWN), binary, int(offset or "0", 16))
            for tid, seconds, fraction, offset, name, binary in PERF_SAMPLE.findall(script)}


def symbol_lines(binary: str, build_id: str) -> str:
    """Lines of "ADDRESS TYPE NAME", from a source that is neither lookback nor perf."""
    if binary == "[kernel.kallsyms]":
        return Path("/proc/kallsyms").read_text()
    entry = f".build-id/{build_id[:2]}/{build_id[2:]}"
    files = (Path(binary), Path(f"/usr/lib/debug/{entry}.debug"),
             Path.home() / ".debug" / entry / "vdso")
    return "".join(output_of(["nm", "--defined-only", table, file])
                   for file in files if file.is_file() for table in ("--no-sort", "--dynamic"))


def unversioned(name: str) -> str:
    return name if name.endswith("@plt") else name.partition("@")[0]


@functools.cache
def plt_labels(binary: str) -> list[tuple[int, str]]:
    listing = output_of(["objdump", "--disassemble", "--file-offsets", "-j", ".plt", "-j",
                         ".plt.got", "-j", ".plt.sec", binary])
    return sorted((int(offset, 16), name) for name, offset in
                  re.findall(r"^\w+ <(.*)> \(File Offset: (\w+)\):$", listing, re.MULTILINE))


class Referee:
    """Asks binutils, where the two give different names."""

    def __init__(self, data: Path) -> None:
        listed = (line.partition(" ") for line in
                  output_of(["perf", "buildid-list", "-i", data]).splitlines())
        self.build_ids = {binary.strip(): build_id for build_id, _, binary in listed}
        self.addresses = functools.cache(self.read_addresses)

    def read_addresses(self, binary: str) -> dict[str, set[int]]:
        addresses = collections.defaultdict(set)
        for line in symbol_lines(binary, self.build_ids.get(binary, "")).splitlines():
            if len(words := line.split()) >= 3:
                addresses[unversioned(words[2])].add(int(words[0], 16))
        return addresses

    def share_an_address(self, binary: str, ours: str, perfs: str) -> bool:
        return bool(self.addresses(binary)[ours] & self.addresses(binary)[perfs])

    def is_plt_entry(self, ours: str, leaf: Leaf) -> bool:
        label = max((label for label in plt_labels(leaf.binary) if label[0] <= leaf.offset),
                    default=(0, ""))[1]
        # An entry for one of the binary's own functions is labelled with that one's address.
        own = re.fullmatch(r"\*ABS\*\+(\w+)@plt", label)
        return (int(own[1], 16) in self.addresses(leaf.binary)[ours.removesuffix("@plt")] if own
                else ours == label)


def judge(ours: str, leaf: Leaf, referee: Referee) -> str:
    if ours == leaf.name:
        return "the same name"
    if leaf.name == UNKNOWN and re.search(r"\+0x[0-9a-f]+$|^$", ours):
        return "no name by either"
    if referee.share_an_address(leaf.binary, ours, leaf.name):
        return "two names for one address"
    if ours.endswith("@plt") and referee.is_plt_entry(ours, leaf):
        return "a PLT entry that objdump names as lookback does"
    return "different"


def names_agree(data: Path, stacks: dict[Moment, list[str]], leaves: dict[Moment, Leaf]) -> bool:
    referee = Referee(data)
    cases = collections.Counter((stacks[moment][0] if stacks[moment] else "", leaf)
                                for moment, leaf in leaves.items())
    verdicts: collections.Counter[str] = collections.Counter()
    for (ours, leaf), count in cases.most_common():
        verdicts[verdict := judge(ours, leaf, referee)] += count
        if verdict == "different":
            print(f"  {count:,} in {ours} by lookback, and by perf in {leaf}")
    for verdict, count in verdicts.most_common():
        print(f"  {count:9,} innermost functions: {verdict}")
    return not verdicts["different"]


def folded_stacks(folded: Path) -> collections.Counter[str]:
    lines = (line.rpartition(" ") for line in folded.read_text().splitlines())
    return collections.Counter({stack: int(count) for stack, _, count in lines})


def samply_threads(profile: Path) -> collections.Counter[int]:
    threads: collections.Counter[int] = collections.Counter()
    for thread in json.loads(profile.read_bytes())["threads"]:
        # A thread that execs, or an id that is used again, is "ID.NUMBER".
        threads[int(str(thread["tid"]).partition(".")[0])] += thread["samples"]["length"]
    return threads


def answers_agree(data: Path, folded: Path, profile: Path) -> bool:
    """`folded` and `profile` are what the timed runs of lookback and samply wrote."""
    stacks, leaves, threads = lookback_stacks(data), perf_leaves(data), samply_threads(profile)
    print(f"  samples: {len(stacks):,} by lookback, {len(leaves):,} by perf, "
          f"{threads.total():,} by samply")
    checks = {
        "perf has other samples": stacks.keys() == leaves.keys(),
        "samply counts a thread differently": threads == collections.Counter(
            tid for tid, _ in stacks),
        "the folded stacks are not the samples'": folded_stacks(folded) == collections.Counter(
            ";".join(reversed(stack)) or "(no stack)" for stack in stacks.values()),
    }
    failed = [complaint for complaint, passed in checks.items() if not passed]
    for complaint in failed:
        print(f"  {complaint}")
    return not failed and names_agree(data, stacks, leaves)
