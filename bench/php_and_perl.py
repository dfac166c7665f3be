#!/usr/bin/python3
"""PHP's and Perl's frames in real frameworks: whole stacks, and shares beside a judge's.

Slim and Twig run under FPM, with Excimer sampling the same requests. Mojolicious times its own
parts. Shares are of the samples in the application's three functions. Run it as root.
"""
import argparse
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from fastcgi import MODES, fpm, request
from harness import LOOKBACK
from recording import recorder

HERE = Path(__file__).resolve().parent
PARTS = ("Shop::stock", "Shop::rank", "Shop::render")
FLAGS = ("--frequency", "999", "--waits", "off", "--faults", "off")


def report(name: str, snapshot: Path, root: str, judged: Mapping[str, float]) -> None:
    lines = subprocess.run([LOOKBACK, "events", snapshot, "--stream", "cpu"], check=True,
                           capture_output=True, text=True).stdout.splitlines()
    samples = [each for each in map(json.loads, lines) if set(PARTS) & set(each["stack"])]
    whole = sum(each["stack_end"] == "root" and root in each["stack"] and
                not {"[php]", "[perl]"} & set(each["stack"]) for each in samples)
    shares = ", ".join(f"{part} {sum(part in each['stack'] for each in samples) / len(samples):.1%}"
                       f" ({judged[part] / sum(judged.values()):.1%})" for part in PARTS)
    print(f"{name}: {len(samples)} samples, {whole / len(samples):.1%} whole and named; {shares}",
          flush=True)


def php(directory: Path, mode: str, requests: int) -> None:
    snapshot = directory / "out.lbk"
    extensions = [word for name in ("excimer", "mbstring", "ctype")
                  for word in ("-d", f"extension={name}")]
    with fpm(directory, *MODES[mode], *extensions, "-d", "error_reporting=1",
             "-d", "include_path=/usr/share/php") as master, \
            recorder(directory / "history", "--pid", str(master.pid), *FLAGS):
        for _ in range(requests):
            page = request(directory, HERE / "slim_shop.php", REQUEST_URI="/",
                           SCRIPT_NAME="/index.php", JUDGE=directory / "judge")
            assert "<li>Item" in page, page
        subprocess.run([LOOKBACK, "snap", "--dir", directory / "history", "-o", snapshot],
                       check=True, capture_output=True)
    judged: Counter[str] = Counter()
    for line in (directory / "judge").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        judged.update({part: int(count) for part in PARTS if part in stack.split(";")})
    report(f"PHP, {mode}", snapshot, "Slim\\App::run", judged)


def perl(directory: Path, seconds: float) -> None:
    said = subprocess.run([LOOKBACK, "run", *FLAGS, "-o", directory / "out.lbk", "--", "perl",
                           HERE / "mojo_shop.pl", str(seconds)],
                          check=True, capture_output=True, text=True)
    report("Perl", directory / "out.lbk", "(main)",
           {part: float(spent) for part, spent in map(str.split, said.stdout.splitlines())})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=300, help="for each mode of PHP")
    parser.add_argument("--seconds", type=float, default=4, help="of Perl's CPU time")
    options = parser.parse_args()
    print("The judge's shares are in brackets.")
    with tempfile.TemporaryDirectory() as directory:
        perl(Path(directory), options.seconds)
    # With the function JIT, PHP 8.2 and Excimer now and then give an empty page, recorded or not.
    for mode in ("plain", "opcache", "tracing JIT"):
        with tempfile.TemporaryDirectory() as directory:
            php(Path(directory), mode, options.requests)


if __name__ == "__main__":
    main()
