"""The JavaScript programs whose stacks are known at each instant, and what is right for them."""
import bisect
import re
from collections import Counter
from pathlib import Path
from typing import Any

SOURCES = Path(__file__).resolve().parent.parent / "tests/programs/v8"
UNNAMED = "[javascript]"
# Each function of shop.js, and its one caller.
SHOP = {"hash": "größe", "größe": "prices.lookUp", "prices.lookUp": "addItem", "addItem": "total",
        "total": "checkout", "Cart": "checkout", "tax": "checkout", "checkout": "serve"}
CHURN = ["inner", "closure", "method", "outer"]

Sample = dict[str, Any]


def shop_chain(sample: Sample) -> list[str]:
    return [name for name in sample["stack"] if name in SHOP or name in ("serve", UNNAMED)]


def is_whole_in_shop(sample: Sample) -> bool:
    chain = shop_chain(sample)
    return (chain[-1:] == ["serve"] and sample["stack_end"] == "root"
            and all(SHOP.get(callee) == caller for callee, caller in zip(chain, chain[1:])))


def is_possible_in_shop(sample: Sample) -> bool:
    """Frames may be missing or unnamed, but those that have names lie on one path."""
    def callers(name: str) -> list[str]:
        return [SHOP[name], *callers(SHOP[name])] if name in SHOP else []

    chain = [name for name in shop_chain(sample) if name != UNNAMED]
    return all(caller in callers(callee) for callee, caller in zip(chain, chain[1:]))


def judge_churn(samples: list[Sample], printed: str) -> Counter[str]:
    """Counts the frames of churn.js's scripts as right, wrong or unnamed."""
    began = [int(line) for line in printed.split()]
    counts: Counter[str] = Counter()
    for sample in samples:
        running, depth = bisect.bisect(began, sample["time"]) - 1, -1
        for name in sample["stack"]:
            counts["unnamed"] += name == UNNAMED and running >= 0
            if made := re.fullmatch(rf"({'|'.join(CHURN)})(\d{{7}})", name):
                is_right = int(made[2]) == running and CHURN.index(made[1]) > depth
                counts["right" if is_right else "wrong"] += 1
                depth = CHURN.index(made[1])
    return counts
