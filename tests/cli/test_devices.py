"""The disk and network streams, on this machine's own kernel and file system."""
import json
import os
import socket
import subprocess

import pytest

from support import devices
from support.cgroups import CgroupTree
from support.devices import MIB, total
from support.recorder import Recorder, info
from support.tools import (LOOKBACK, ROOT, events, lookback, needs_root, program, record,
                           without_bpf)

pytestmark = needs_root


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    """A directory on a block device, and that device's name."""
    directory = tmp_path_factory.mktemp("disk")
    number = directory.stat().st_dev
    device = os.path.realpath(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")
    if not os.path.exists(device):
        pytest.skip(f"{directory} is not on a block device")
    if os.path.exists(f"{device}/partition"):
        device = os.path.dirname(device)
    return directory, os.path.basename(device)


@pytest.fixture(scope="module")
def scene(disk, tmp_path_factory):
    directory = tmp_path_factory.mktemp("scene")
    (directory / "device").write_text(disk[1])
    with CgroupTree() as tree:
        shell = tree.enter("shell", "bash", "-c", f"""
            . <(sed 's|/busybox usleep .*|sleep 0.02|' {ROOT}/tests/guest/prelude.sh)
            in_cgroup() (
                mkdir -p {tree.root}/$1 && echo 0 >{tree.root}/$1/cgroup.procs && exec "${{@:2}}"
            )
            lookback() {{ {LOOKBACK} "$@"; }}
            inside=inside outside=outside disk={disk[0]} flush=sync
            {devices.before_recording()}
            {LOOKBACK} record --dir history --cgroup {tree.root}/inside --trigger none &
            recorder=$!
            wait_until recorder_is_up_or_dead
            {devices.WHILE_RECORDING}
            stop_recorder all.lbk
        """)
        subprocess.run(shell, cwd=directory, check=True, timeout=120)
    return devices.Scene(directory)


class TestOnThisKernel(devices.DeviceChecks):
    pass


def test_the_peer_is_the_container_at_the_far_end(scene):
    assert {event["peer"] for event in scene.network
            if event["container"] == "sender"} == {"store"}


def test_an_extract_has_its_own_and_names_no_neighbour(scene, tmp_path):
    for tenant in ("sender", "backup", "store"):
        lookback("extract", scene.snapshot, "--container", tenant, "-o", tmp_path / tenant)
    assert {(event["container"], event["peer"], event.get("target"))
            for event in events(tmp_path / "sender", "network")} == {("sender", "outside", None)}
    assert total(events(tmp_path / "store", "network"), target="0.0.0.0:8001") >= 5
    assert total(events(tmp_path / "backup", "disk"), device=scene.device) == total(
        scene.disk, container="backup")


def test_the_other_readers_take_both_streams(scene, tmp_path):
    for stream, word in (("disk", scene.device), ("network", "10.9.0.2:8002")):
        assert word in lookback("report", scene.snapshot, "--stream", stream).stdout
        assert word in lookback("diff", scene.snapshot, scene.snapshot, "--stream", stream,
                                "--format", "json").stdout
    lookback("export", scene.snapshot, "--format", "trace", "-o", tmp_path / "trace")
    assert {"disk", "network"} <= {event.get("cat") for event in json.loads(
        (tmp_path / "trace").read_text())["traceEvents"]}


def test_the_network_report_has_exact_counts(scene):
    first, *_ = json.loads(lookback("report", scene.snapshot, "--stream", "network",
                                    "--format", "json").stdout)
    assert {"container": "sender", "kind": "retransmit", "target": "10.9.0.2:8000",
            "peer": "store", "count": scene.said("sender")["retransmits"]}.items() <= first.items()


def test_a_run_has_its_own_commands_and_no_others(disk, tmp_path):
    traffic = program("traffic.c")
    os.mkfifo(tmp_path / "turn")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        work = (f"{traffic} connect 127.0.0.1 {port}; "
                f"{traffic} buffered {disk[0]}/$0 2; sync {disk[0]}/$0")
        with subprocess.Popen(["sh", "-c", f"cat turn; {work}; echo >turn", "others"],
                              cwd=tmp_path, stdout=subprocess.DEVNULL):
            snapshot = record(tmp_path, "sh", "-c", f"echo >turn; cat turn; {work}", "own",
                              cwd=tmp_path)
    assert total(events(snapshot, "disk"), direction="write") == pytest.approx(2 * MIB, rel=0.1)
    assert [(event["target"], event["reason"], event["weight"])
            for event in events(snapshot, "network")] == [(f"127.0.0.1:{port}", "refused", 1)]


def test_a_flood_of_far_ends_keeps_its_total_and_spares_its_neighbour(cgroups, tmp_path):
    flood = ("import socket\n"
             "for n in range(3000): socket.socket().connect_ex((f'127.1.{n >> 8}.{n & 255}', 9))")
    with socket.socket() as closed, Recorder(tmp_path, "--cgroup", cgroups.root) as recorder:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        subprocess.run(cgroups.container("flood", "unshare", "--net", "sh", "-c",
                                         'ip link set lo up; exec /usr/bin/python3 -c "$0"',
                                         flood), check=True)
        subprocess.run(cgroups.container("quiet", program("traffic.c"), "connect", "127.0.0.1",
                                         port), check=True)
        found = events(recorder.snap(), "network")
    assert total(found, container="flood", kind="failed_connect") == 3000
    assert [event for event in found if event["container"] == "flood" and "target" not in event]
    assert total(found, container="quiet", target=f"127.0.0.1:{port}") == 1


def test_files_beyond_a_share_keep_their_bytes(disk, cgroups, tmp_path):
    many = f"for n in $(seq 3000); do echo >{disk[0]}/many-$n; done; sync {disk[0]}/many-*"
    with Recorder(tmp_path, "--cgroup", cgroups.root, "--waits", "50us") as recorder:
        subprocess.run(cgroups.container("many", "sh", "-c", many), check=True)
        subprocess.run(cgroups.container("quiet", "sh", "-c", '"$0" buffered "$1" 8; sync "$1"',
                                         program("traffic.c"), disk[0] / "quiet"), check=True)
        snapshot = recorder.snap()
    found = events(snapshot, "disk")
    assert total(found, container="many", process="sh", direction="write") == pytest.approx(
        3000 * os.sysconf("SC_PAGE_SIZE"), rel=0.02)
    assert devices.losses(snapshot) == {("many", "too many dirty files to time")}
    assert total(found, "operations", container="quiet", process="traffic")

    files = json.loads(lookback("report", snapshot, "--stream", "disk", "--view", "files",
                                "--container", "quiet", "--format", "json").stdout)
    assert ("sync", str(disk[0] / "quiet")) in {(row["busiest"], row["target"]) for row in files}
    assert "Files behind slow calls" in lookback("report", snapshot, "--stream", "disk").stdout


def test_without_bpf_the_streams_say_so(tmp_path):
    snapshot = tmp_path / "out.lbk"
    subprocess.run([*without_bpf(), LOOKBACK, "run", "-o", snapshot, "true"], check=True)
    assert not {"disk", "network"} & {row["stream"] for row in info(snapshot)["streams"]}
    for stream in ("disk", "network"):
        result = lookback("report", snapshot, "--stream", stream)
        assert f"did not record the {stream} stream" in result.stderr
        assert not result.stdout
