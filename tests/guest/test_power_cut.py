"""A history on a real file system, whose disk loses power or stands still."""
import subprocess

import pytest

from support.guest import Guest
from support.recorder import info
from support.tools import events, need, program

SECOND = 10**9
MOUNT = """
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    echo +pids >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /disk
    mount -t ext4 /dev/vda /disk
    # To a disk that has been idle the kernel writes back at once, and not after 30 s.
    echo 0 >/proc/sys/vm/dirty_writeback_centisecs
"""
RECORD = """
    mkdir /sys/fs/cgroup/shop
    out=$PWD
    cd /disk
    start_recorder --cgroup /sys/fs/cgroup/shop --waits off --faults off --stacks fp --trigger off
"""


@pytest.fixture
def host(kernel, tmp_path):
    disk = tmp_path / "disk"
    subprocess.run([need("mkfs.ext4"), "-q", "-b", "4096", disk, "256M"], check=True,
                   capture_output=True)
    with Guest(kernel, tmp_path, setup=MOUNT, disk=disk) as guest:
        yield guest


def served(snapshot):
    return [sample["time"] for sample in events(snapshot, "cpu") if "serve" in sample["stack"]]


@pytest.mark.timing
def test_a_power_cut_loses_five_seconds_at_most(host):
    # A snapshot's syncs commit the journal, but none of the history's pages.
    before = host.run(RECORD + f"""
        in_cgroup shop {program("tenant.c", "-static")} 600000 &
        sleep 3
        written() {{ /busybox awk '{{ print $7 }}' /sys/block/vda/stat; }}
        earlier=$(written)
        has_synced() {{ [ "$(written)" != "$earlier" ]; }}
        wait_until has_synced
        sleep 5  # so that syncs which are any rarer cannot pass by luck
        lookback snap --dir history -o saved.lbk
        cat /proc/uptime
        answer_early
        while cat /proc/uptime; do /busybox usleep 50000; done
    """)
    host.stop()
    cut = float((before.files.parent / "stdout").read_text().split()[-2]) * SECOND
    after = host.run("""
        lookback recover --dir /disk/history -o recovered.lbk
        cp /disk/saved.lbk .
    """)
    recovered = served(after / "recovered.lbk")
    lost = (cut - max(recovered)) / SECOND
    print(f"lost {lost:.1f} s")
    assert lost < 5
    assert not info(after / "saved.lbk")["damaged"]
    assert {time for time in served(after / "saved.lbk")
            if time < cut - 5 * SECOND} <= set(recovered)


@pytest.mark.timing
def test_recording_goes_on_while_the_disk_stands_still(host):
    result = host.run(RECORD + f"""
        fsfreeze --freeze /disk
        in_cgroup shop {program("tenant.c", "-static")} 7000
        timeout 30 lookback snap --dir history -o "$out/frozen.lbk"
        fsfreeze --unfreeze /disk
        kill "$recorder"
        wait "$recorder"
        lookback recover --dir history -o "$out/thawed.lbk"
    """)
    assert served(result / "frozen.lbk") == served(result / "thawed.lbk") != []
    assert "the history's disk fell behind" in result.stderr
