"""Judges a finding of `explain` against what was planted."""
import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import LOOKBACK


def is_under(snapshot: Path, finding: Any, planted: Sequence[str]) -> bool:
    """Whether most stacks with the finding's function have a planted one at or around it."""
    window, function = finding["window"], finding["function"]
    lines = subprocess.run([LOOKBACK, "events", snapshot, "--container", finding["container"]],
                           capture_output=True, check=True).stdout.splitlines()
    stacks = [event["stack"] for event in map(json.loads, lines)
              if function in event.get("stack", ())
              and window["start"] <= event["time"] + (event.get("duration") or 0)
              and event["time"] <= window["end"]]
    under = [stack for stack in stacks if set(planted) & set(stack[stack.index(function):])]
    return 2 * len(under) > len(stacks)
