"""The values of the #defines under src/, as the docs write them."""
import math
import re
from collections import defaultdict
from pathlib import Path

SIZES = {"LB_GIB": "GiB", "LB_MIB": "MiB", "LB_KIB": "KiB"}
DURATIONS = {"LB_MINUTE": "min", "LB_SECOND": "s", "LB_MILLISECOND": "ms"}
UNITS = SIZES | DURATIONS


class Constants:
    def __init__(self, source: Path) -> None:
        self.definitions: dict[str, list[str]] = defaultdict(list)
        for path in source.rglob("*.[ch]"):
            places = {path.relative_to(source).parts[0], path.stem}
            for name, text in re.findall(r"^#define (\w+) (.*?)\s*(?:/\*.*)?$", path.read_text(),
                                         re.MULTILINE):
                self.definitions[name].append(text)
                for place in places:
                    self.definitions[f"{place}/{name}"].append(text)

    def show(self, name: str) -> str:
        """NAME, LAYER/NAME or FILE/NAME must be one product, such as 4 * LB_MIB."""
        if len(found := self.definitions[name]) != 1:
            raise ValueError(f"src/ defines {name} {len(found)} times, not once")
        factors = found[0].strip("()").split(" * ")
        units = [UNITS[factor] for factor in factors if factor in UNITS]
        numbers = [int(factor) for factor in factors if factor.isdigit()]
        if len(units) > 1 or len(units) + len(numbers) < len(factors):
            raise ValueError(f"{name} is {found[0]}, which is no product of numbers and a unit")
        return " ".join([f"{math.prod(numbers):,}", *units])
