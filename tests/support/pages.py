"""What the tests of faults and page sizes share."""
import json
import re
from dataclasses import dataclass

import pytest

from support.tools import lookback

SMALL = 4096
MIB = 2**20
HUGE = 2 * MIB


@dataclass
class Touched:
    """One step of tests/programs/touch_pages.c."""
    address: int
    faults: int

    def among(self, events, size):
        return [event for event in events
                if self.address <= int(event["address"], 16) < self.address + size]

    def row(self, rows):
        row, = (row for row in rows if row["address"] == hex(self.address))
        return row


def touched(output):
    return {name: Touched(int(address, 16), int(faults))
            for name, address, faults in re.findall(r"^(\w+) (0x\w+) (\d+)$", output, re.M)}


def huge_page_rows(snapshot, *flags):
    return json.loads(lookback("report", snapshot, "--huge-pages", "-f", "json", *flags).stdout)


def smaps_figures(smaps, address):
    """The "Name: N kB" lines of the mapping that starts at `address`, in bytes."""
    entry = re.search(rf"^{address:x}-.*?^VmFlags", smaps, re.M | re.S)[0]
    return {name: int(kib) * 1024 for name, kib in re.findall(r"^(\w+): +(\d+) kB", entry, re.M)}


def need_thp(steps):
    if steps["huge"].faults != 8:
        pytest.skip("the kernel gave no transparent huge pages")
