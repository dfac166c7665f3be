"""The Java programs of tests/programs/languages/java, and what their stacks must be."""
import re
import subprocess
from pathlib import Path
from typing import Any

SOURCES = Path(__file__).resolve().parents[1] / "tests/programs/languages/java"
UNSURE = "[java]"
BITS = 16
# Each of Shop's methods, and the one of them that calls it.
CALLERS = {
    "main": None, "round": "main", "outer": "round", "middle": "outer", "inner": "middle",
    "dispatch": "round", "price": "dispatch", "intrinsics": "round", "natives": "round",
    "allocate": "round", "exceptions": "round", "fail": "exceptions|fail", "reflected": "round",
    "lambda$reflected$0": "applyAsInt", "applyAsInt": "reflected",
}

Event = dict[str, Any]


def compile_programs(directory: Path) -> Path:
    """For every JVM from 8 on."""
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "--release", "8",
                    "-d", directory, *SOURCES.glob("*.java")], check=True, capture_output=True)
    return directory


def line_of(source: str, mark: str) -> int:
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {mark}"))


def of_main_thread(events: list[Event], main: str) -> list[Event]:
    """From its first sample in `main` to its last."""
    inside = [event for event in events if main in event["stack"]]
    return [event for event in events if inside and event["tid"] == inside[0]["tid"]
            and inside[0]["time"] <= event["time"] <= inside[-1]["time"]]


def is_whole(event: Event) -> bool:
    return event["stack_end"] == "root" and UNSURE not in event["stack"]


def shop_methods(event: Event) -> list[str]:
    return [name.rpartition(".")[2] for name in event["stack"] if name.startswith("shop.")]


def is_true_of_shop(event: Event) -> bool:
    """Whether each of its methods has the right caller, with none left out between them."""
    methods = shop_methods(event)
    if UNSURE in event["stack"] or not set(methods) <= set(CALLERS):  # such as a constructor
        return True
    if event["stack_end"] == "root" and methods and methods[-1] != "main":
        return False
    return all(caller in (CALLERS[callee] or "").split("|")
               for callee, caller in zip(methods, methods[1:]))


def judge_churn(event: Event) -> tuple[int, int]:
    """How many names of generated classes the stack proves or refutes, and how many are wrong."""
    named = [(match[1], match[2]) for name in event["stack"]
             if (match := re.fullmatch(r"G(\d{5})(?:\$\$Lambda[$\d]*)?\.(.*)", name))]
    bits = ["1" if name == "Churn.one" else "0" for name in event["stack"]
            if name in ("Churn.zero", "Churn.one")]
    if not named or "Churn$Loader.make" in event["stack"]:
        return 0, 0
    order = [name for name in ("spin", "lambda$run$0", "applyAsInt", "run")
             if any(name == method for _, method in named)]
    in_order = order == [method for _, method in named if method in order]
    is_cut = len(bits) < BITS and not is_whole(event)  # so its frames can only check each other
    truth = named[0][0] if is_cut else f"{int(''.join(bits) or '0', 2):05}"
    is_sound = in_order and (is_cut or len(bits) == BITS)
    return (0 if is_cut else len(named),
            sum(number != truth or not is_sound for number, _ in named))
