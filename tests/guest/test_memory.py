"""Page sizes that need a hugetlb pool or another THP mode."""
from collections import Counter

from support.pages import HUGE, SMALL, huge_page_rows, touched
from support.tools import events, program

THP = "/sys/kernel/mm/transparent_hugepage/enabled"
RESTORE = f"trap 'echo 0 >/proc/sys/vm/nr_hugepages; echo always >{THP}' EXIT"


def test_hugetlb_pages_and_an_unmapped_address(guest):
    result = guest.run(f"""
        {RESTORE}
        echo 4 >/proc/sys/vm/nr_hugepages
        echo never >{THP}
        lookback run --faults 1 --event page-faults --stacks fp -o a.lbk -- \
            {program("touch_pages.c")} hugetlb unmapped plain
    """)
    steps, faults = touched(result.stdout), events(result / "a.lbk", "fault")
    assert Counter(fault["page_size"] for fault in steps["hugetlb"].among(faults, 4 * HUGE)) == {
        HUGE: 4}

    # Only page-faults sees a fault that cannot be resolved, and there is no page to have a size.
    attempts = [event for event in events(result / "a.lbk", "event")
                if int(event["address"], 16) == steps["unmapped"].address]
    assert attempts and {event["page_size"] for event in attempts} == {0}
    assert attempts[0]["code_page_size"] == SMALL

    rows = huge_page_rows(result / "a.lbk")
    hugetlb = steps["hugetlb"].row(rows)
    assert (hugetlb["backing"], hugetlb["huge_bytes"], hugetlb["reason"]) == (
        "hugetlb", 4 * HUGE, None)
    assert steps["plain"].row(rows)["reason"] == "thp_never"
