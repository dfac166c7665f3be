#!/usr/bin/python3
"""Which of the incidents that outages.py has staged the triggers save, and what else they save.

    triggers.py DIR [SPEC...]

It replays DIR's archive, so any trigger can be tried on it. First `ninja -C build bench/triggers`.
"""
import collections
import json
import subprocess
import sys
from pathlib import Path

from harness import BUILD

AFTERMATH = 3


def main(directory: Path, specs: list[str]) -> None:
    labels = {path.stem: json.loads(path.read_text()) for path in sorted(directory.glob("*.json"))}
    saved: dict[str, list[str]] = {name: [] for name in labels}
    others: collections.Counter[str] = collections.Counter()
    for line in subprocess.run([BUILD / "bench/triggers", directory / "record/archive", *specs],
                               stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
        time, kind, _ = line.split(" ", 2)
        for name, label in labels.items():
            if label["began"] <= float(time) <= label["ended"] + AFTERMATH:
                saved[name].append(kind)
                break
        else:
            others[kind] += 1
            print("outside any incident:", line)
    for name, kinds in saved.items():
        print(f"{name:26}", *kinds)
    print(f"{sum(map(bool, saved.values()))} of {len(saved)} incidents were saved;",
          f"other snapshots: {dict(others) or 'none'}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
