"""Disk and network traffic whose amounts are known, and the checks of a recording of it.

The same scene plays on this machine and in the guests. Its scripts need in_container and
wait_until, as tests/guest/prelude.sh has them; $inside and $outside, which are cgroups; $disk, a
directory; and $flush, a command that has files written back.
"""
import errno
import json
from collections import Counter
from pathlib import Path

import pytest

from support.tools import events, lookback, need, program

MIB = 1 << 20
# What a file system may read or write of its own, in the process that makes a file.
METADATA = 32768


# For a guest: ext4 on device mapper on a loop device, written back by a kernel thread.
# The script must call remove_disk at its end.
STACKED_DISK = """
        modprobe -a loop dm_mod ext4 crc32c_generic
        mkdir -p image mounted && truncate -s 32M image/disk
        loop=$(losetup --show --find image/disk)
        dmsetup create --noudevsync stacked --table "0 65536 linear $loop 0"
        mkfs.ext4 -q -b 4096 /dev/dm-0
        mount -o noinit_itable /dev/dm-0 mounted
        remove_disk() { umount mounted; dmsetup remove --noudevsync stacked; losetup -d $loop; }
        echo dm-0 >device
        disk=mounted flush="sync --file-system"
"""


def before_recording() -> str:
    """Two network namespaces with a lossy link, and a server whose sockets are already open."""
    return f"""
        traffic={program("traffic.c")}
        unshare --net sleep 600 >/dev/null 2>&1 & near=$!
        unshare --net sleep 600 >/dev/null 2>&1 & far=$!
        wait_until grep -q sleep /proc/$near/comm
        wait_until grep -q sleep /proc/$far/comm
        at_near="nsenter --net=/proc/$near/ns/net" at_far="nsenter --net=/proc/$far/ns/net"
        printf '%s\\n' "link add near type veth peer name far netns $far" \\
            'address add 10.9.0.1/24 dev near' 'link set near up' | $at_near {need("ip")} -batch -
        printf '%s\\n' 'address add 10.9.0.2/24 dev far' 'link set far up' |
            $at_far {need("ip")} -batch -
        $at_far {need("nft")} 'table ip loss {{ chain input {{ type filter hook input priority 0;
            tcp dport 8000 meta length > 1000 numgen inc mod 8 == 3 drop;
            tcp dport 8003 reject with icmp type host-unreachable; tcp dport 8004 drop; }}; }}'
        in_container $inside/store $at_far $traffic serve >store 2>&1 &
        wait_until grep -q ready store
    """


# The stranger is outside the scope. It shares the clients' network namespace, and their disk.
WHILE_RECORDING = """
        for port in 8002 8003 8004; do
            in_container $inside/caller $at_near $traffic connect 10.9.0.2 $port >port-$port &
            callers="${callers:-} $!"
        done
        in_container $inside/sender $at_near $traffic send 10.9.0.2 1024 >sender
        in_container $outside/stranger $at_near $traffic send 10.9.0.2 1024 >stranger
        in_container $outside/stranger $at_near $traffic connect 10.9.0.2 8005 >/dev/null
        in_container $inside/crowd $at_near $traffic crowd 10.9.0.2 >/dev/null

        in_container $inside/backup $traffic buffered $disk/backup 8 >backup
        in_container $inside/database $traffic direct $disk/table 32 >database
        in_container $outside/stranger $traffic direct $disk/strange-table 8 >/dev/null
        in_container $outside/stranger $traffic buffered $disk/log 2 >/dev/null
        in_container $outside/stranger $flush $disk/backup $disk/log
        in_container $inside/committer $traffic commit $disk/log 16 >committer
        wait $callers
        cat /proc/$near/net/snmp >near-snmp
        cat /proc/$far/net/netstat >far-netstat
"""


def kernel_count(path: Path, name: str) -> int:
    lines = [line.split() for line in path.read_text().splitlines()]
    return next(int(values[names.index(name)])
                for names, values in zip(lines[::2], lines[1::2]) if name in names)


def total(found: list[dict], column: str = "weight", **wanted: object) -> int:
    return sum(event[column] for event in found if wanted.items() <= event.items())


def losses(snapshot: Path) -> set[tuple[str, str]]:
    """Some kernels now and then run no hook, which is nobody's fault."""
    return {(gap.get("container"), gap["reason"]) for gap in events(snapshot, "gap")
            if gap["lost"] in ("disk", "network") and gap["reason"] != "not timed by the kernel"}


class Scene:
    """What the scripts left in `directory`, with the snapshot all.lbk and the file `device`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.snapshot = directory / "all.lbk"
        self.device = (directory / "device").read_text().strip()
        self.disk = events(self.snapshot, "disk")
        self.network = events(self.snapshot, "network")

    def said(self, name: str) -> dict[str, int]:
        lines = (self.directory / name).read_text().splitlines()
        return {key.rstrip(":"): int(value) for key, value in map(str.split, lines)}


class DeviceChecks:
    """A test class derives from this, in a module with the fixture `scene`."""

    def test_buffered_writes_are_the_dirtiers_whoever_writes_them(self, scene):
        said = scene.said("backup")
        written = total(scene.disk, container="backup", direction="write", device=scene.device,
                        pid=said["pid"], process="traffic")
        assert written == total(scene.disk, container="backup", direction="write")
        assert written == pytest.approx(said["write_bytes"], abs=METADATA) and written >= 8 * MIB

    def test_direct_requests_have_their_bytes_number_and_latency(self, scene):
        said = scene.said("database")
        own = [event for event in scene.disk if event.get("pid") == said["pid"]]
        assert total(own, direction="write") == pytest.approx(said["written"], abs=METADATA)
        assert 32 <= total(own, "operations", direction="write") <= 32 + METADATA // 4096
        assert total(own, direction="read") == pytest.approx(said["read"], abs=METADATA)
        reads = [event for event in own if event["direction"] == "read"]
        # Any read of metadata came before the program began to time its reads.
        others = (total(reads, "operations") - 16) * max(event["longest"] for event in reads)
        assert 16 * 1000 < total(reads, "latency") < said["reading"] + others
        assert all(event["latency"] / event["operations"] <= event["longest"] <= event["latency"]
                   for event in own)

    def test_a_small_change_counts_at_its_size_and_not_its_folios(self, scene):
        written = scene.said("committer")["written"]
        assert written <= total(scene.disk, container="committer", direction="write") < 3 * written

    def test_retransmits_are_those_of_the_containers_own_sockets(self, scene):
        own, strangers = (scene.said(name)["retransmits"] for name in ("sender", "stranger"))
        assert own and strangers
        assert total(scene.network, container="sender", kind="retransmit",
                     target="10.9.0.2:8000") == own
        assert strangers + sum(total(scene.network, container=name, kind="retransmit")
                               for name in ("sender", "caller", "crowd")) == kernel_count(
            scene.directory / "near-snmp", "RetransSegs")

    def test_a_reset_counts_at_both_ends(self, scene):
        assert total(scene.network, container="sender", kind="reset_sent") == 1
        assert total(scene.network, container="store", kind="reset_received",
                     target="10.9.0.1:*") == 2

    def test_each_failed_connect_has_its_reason(self, scene):
        assert [scene.said(f"port-{port}")["errno"] for port in (8002, 8003, 8004)] == [
            errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ETIMEDOUT]
        failed = Counter()
        for event in scene.network:
            if event["kind"] == "failed_connect":
                failed[event["container"], event["target"], event["reason"]] += event["weight"]
        assert failed == {("caller", "10.9.0.2:8002", "refused"): 1,
                          ("caller", "10.9.0.2:8003", "unreachable"): 1,
                          ("caller", "10.9.0.2:8004", "timed out"): 1,
                          ("crowd", "10.9.0.2:8001", "abandoned"): 5}

    def test_listen_overflows_are_the_listeners(self, scene):
        assert total(scene.network, kind="listen_overflow", container="store",
                     target="0.0.0.0:8001") == kernel_count(
            scene.directory / "far-netstat", "ListenOverflows") >= 5

    def test_nothing_is_kept_of_the_stranger(self, scene):
        assert not [event for event in scene.disk + scene.network if "stranger" in event["cgroup"]]
        assert total(scene.disk, direction="write", device=scene.device) < 10.5 * MIB
        assert not losses(scene.snapshot)

    def test_the_counters_rise_by_what_the_streams_hold(self, scene):
        readings = events(scene.snapshot, "counter")
        for container, name, truth in (
                ("backup", "io.write_bytes", total(scene.disk, container="backup",
                                                   direction="write")),
                ("database", "io.read_bytes", total(scene.disk, container="database",
                                                    direction="read")),
                ("sender", "net.retransmits", scene.said("sender")["retransmits"]),
                ("store", "net.listen_overflows", total(scene.network, kind="listen_overflow"))):
            values = [reading["value"] for reading in readings if (
                reading["container"], reading["name"], reading["source"]) == (
                container, name, "cgroup")]
            assert (values[0], values[-1]) == (0, truth), name

    def test_the_report_leads_with_the_backup(self, scene):
        first, *_ = json.loads(lookback("report", scene.snapshot, "--stream", "disk",
                                        "--format", "json").stdout)
        own = [event for event in scene.disk
               if (event["container"], event["direction"]) == ("backup", "write")]
        assert {"container": "backup", "device": scene.device, "direction": "write",
                "busiest": "traffic", "bytes": total(own), "operations": total(own, "operations"),
                "mean_latency": total(own, "latency") // total(own, "operations"),
                "longest_latency": max(event["longest"] for event in own)}.items() <= first.items()
