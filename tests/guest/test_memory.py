"""Page sizes that need a hugetlb pool or another THP mode."""
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from support.pages import HUGE, MIB, SMALL, huge_page_rows, smaps_figures, touched
from support.tools import events, need, program

pytestmark = pytest.mark.timing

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


@pytest.fixture(scope="module")
def postgres():
    """The server, and a database for it. Making one in the guest would take half a minute."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    server = installed[-1] if installed else Path(need("postgres"))
    archive = program("touch_pages.c").with_name("database.tar")
    as_nobody = {"user": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as directory:
        if as_nobody:
            shutil.chown(directory, 65534)
        subprocess.run([server.with_name("initdb"), "--no-sync", "--no-locale", "--wal-segsize=1",
                        "db"], cwd=directory, check=True, capture_output=True, **as_nobody)
        subprocess.run(["tar", "-cf", archive, "--exclude=db/base/[14]",
                        "--owner=65534", "db"], cwd=directory, check=True)
    return server, archive


def test_postgresql_with_huge_pages_on_and_off_differs_as_smaps_does(guest, postgres):
    server, archive = postgres
    result = guest.run(f"""
        {RESTORE}
        tar -xf {archive}
        for setting in off on; do
            [ $setting = off ] || echo 32 >/proc/sys/vm/nr_hugepages
            mkfifo $setting.sql
            as_nobody {server} --single -D db -F -c shared_buffers=32MB -c huge_pages=$setting \
                -c dynamic_shared_memory_type=mmap postgres <$setting.sql >$setting.log &
            exec 4>$setting.sql
            echo "create table t_$setting as select lpad('', 999) from generate_series(1, 3000)" >&4
            echo "select 6 * 7 as answer" >&4
            wait_until grep '"42"' $setting.log
            backend=$(head -1 db/postmaster.pid | tr -d -)
            start_recorder --pid $backend --waits off 4>&-
            lookback snap --dir history -o warm-up.lbk
            stop_recorder $setting.lbk
            cat /proc/$backend/smaps >$setting.smaps
            exec 4>&-
            wait
            rm -r history
        done
    """)

    def shared_buffers(setting):
        row, = (row for row in huge_page_rows(result / f"{setting}.lbk")
                if row["backing"] in ("shared", "hugetlb") and row["size"] > 32 * MIB)
        return row, smaps_figures(result.read(f"{setting}.smaps"), int(row["address"], 16))

    row, smaps = shared_buffers("off")
    assert (row["small_bytes"], row["huge_bytes"], row["reason"]) == (smaps["Rss"], 0, "empty_pool")
    assert smaps["Rss"] > 3 * MIB

    row, smaps = shared_buffers("on")
    hugetlb = smaps["Shared_Hugetlb"] + smaps["Private_Hugetlb"]
    assert (row["small_bytes"], row["huge_bytes"], row["reason"]) == (0, hugetlb, None)
    assert hugetlb > 3 * MIB and row["huge_page_size"] == HUGE
