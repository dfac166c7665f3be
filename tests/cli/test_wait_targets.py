"""What waits were for, between containers in network namespaces of the test's own."""
import contextlib
import gzip
import json
import re
import subprocess
import tempfile
from types import SimpleNamespace

import pytest

from support.cgroups import CgroupTree
from support.names import assert_names
from support.recorder import Recorder, info
from support.tools import (LOOKBACK, events, lookback, need, needs_root, program, running,
                           without_bpf)

pytestmark = needs_root

MS = 10**6
DIRECT, TRANSLATED, SIX = "10.1.0.2:7000", "10.9.9.9:80", "[fd00::2]:7006"
DNS, OWN, STRANGE = "10.9.9.9:53", "127.0.0.1:7001", "127.0.0.1:7009"
HUB = """
    ip link add hub0 type bridge
    ip address add 10.1.0.1/24 dev hub0
    ip link set hub0 up
    echo 1 >/proc/sys/net/ipv4/ip_forward
    nft 'add table ip nat
         add chain ip nat in { type nat hook prerouting priority -100; }
         add chain ip nat out { type nat hook postrouting priority 100; }
         add rule ip nat in ip daddr 10.9.9.9 tcp dport 80 dnat to 10.1.0.2:7000
         add rule ip nat in ip daddr 10.9.9.9 udp dport 53 dnat to 10.1.0.2:53
         add rule ip nat out ct status dnat masquerade'
"""
SPOKE = """
    ip link set lo up
    ip address add 10.1.0.{0}/24 dev eth0
    ip address add fd00::{0}/64 dev eth0 nodad
    ip link set eth0 up
    ip route add default via 10.1.0.1
"""


def targets(*scenes):
    return [program("targets.c", "-fno-optimize-sibling-calls"), *scenes]


def address(text, protocol="tcp"):
    host, port = text.rsplit(":", 1)
    return f"{protocol}/{host.strip('[]')}/{port}"


def start(stack, *command):
    """Runs it until it says that it is there, and gives its pid and what it said before."""
    process = stack.enter_context(running(*command, stdout=subprocess.PIPE, text=True))
    said = []
    while (line := process.stdout.readline()) != "there\n":
        assert line, f"{command} ended"
        said.append(line.strip())
    return SimpleNamespace(pid=process.pid, said=said)


def make_network(stack):
    """Two namespaces on a bridge in a third, which translates. Gives how to enter the two."""
    need("nft")
    hub, *spokes = (start(stack, "unshare", "--net", *targets("say_and_stay", "there")).pid
                    for _ in range(3))

    def run_in(pid, script):
        subprocess.run(["nsenter", "-n", "-t", str(pid), "sh", "-ec",
                        f"PATH=$PATH:/usr/sbin; {script}"], check=True)

    run_in(hub, HUB)
    for number, pid in enumerate(spokes, 2):
        run_in(hub, f"ip link add port{number} up master hub0 type veth peer eth0 netns {pid}")
        run_in(pid, SPOKE.format(number))
    return [["nsenter", "-n", "-t", pid] for pid in spokes]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    directory = tmp_path_factory.mktemp("targets")
    (directory / "root/data").mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        tree = stack.enter_context(CgroupTree())
        sockets = stack.enter_context(tempfile.TemporaryDirectory())
        path = f"{sockets}/neighbours.sock"
        server_side, client_side = make_network(stack)

        def container(name, network, *scenes):
            return start(stack, *tree.container(name, *network, *targets(
                *scenes, "say_and_stay", "there")))

        container("scope/server", server_side, "serve", address(DIRECT), "serve", address(SIX),
                  "serve", address("10.1.0.2:53", "udp"), "serve", path)
        container("scope/early", client_side, "hang", address(TRANSLATED))
        recorder = stack.enter_context(Recorder(directory, "--cgroup", tree.root / "scope",
                                                "--trigger", "none"))
        container("stranger", client_side, "serve", address(STRANGE))
        client = container(
            "scope/client", client_side, "serve", address(OWN), "by_read", address(DIRECT),
            "by_read", address(OWN), "by_read", address(STRANGE), "by_read", path,
            "by_poll", address(SIX), "by_select", path, "by_epoll", address(TRANSLATED),
            "unconnected", address(DNS, "udp"), "idle_in_epoll", address(DIRECT),
            "until_closed", address(DIRECT),
            "give_up", address(TRANSLATED), "hang", path, "on_pipe", "-", "on_mutex", "-",
            "on_child", "offspring", "by_32_bit_call", "-", "on_timer", "-",
            "enter_root", directory / "root", "on_file_lock", "/data/ledger",
            "on_reused_descriptor", "/data/ledger")
        snapshot = recorder.snap()
    return SimpleNamespace(snapshot=snapshot, waits=events(snapshot, "wait"), path=path,
                           mutex=client.said[0])


def sleeps_in(waits, function, container="client"):
    found = [wait for wait in waits if function in wait["stack"] and wait["state"] != "runnable"
             and wait["duration"] > 50 * MS and wait["container"] == container]
    assert found
    return found


def ends_of(waits):
    return {(wait["target_kind"], wait.get("target"), wait["peer"]) for wait in waits}


def test_a_socket_has_its_far_end_and_the_container_there(scene):
    assert_names(ends_of(sleeps_in(scene.waits, "by_read")), {
        ("socket", DIRECT, "server"), ("socket", OWN, "client"), ("socket", STRANGE, "outside"),
        ("socket", scene.path, "server")})


@pytest.mark.parametrize("function, target", [
    ("by_poll", SIX), ("by_select", None), ("by_epoll", TRANSLATED), ("unconnected", DNS)])
def test_a_local_reply_names_its_connection_and_its_sender(scene, function, target):
    wait, = sleeps_in(scene.waits, function)
    assert (wait["target"], wait["connection"]) == (target or scene.path, "opened")
    # The kernel may leave out the waking, or put a packet's delivery off.
    if wait["cause"] == "task":
        assert_names({wait["peer"], wait["other"]["container"]}, {"server"})


@pytest.mark.timing
def test_replies_are_put_down_to_their_senders(scene):
    for function in ("by_poll", "by_select", "by_epoll", "unconnected"):
        assert sleeps_in(scene.waits, function)[0]["cause"] == "task"
    wait, = sleeps_in(scene.waits, "by_epoll")
    assert wait["since_request"] == pytest.approx(wait["duration"], abs=30 * MS)


def test_the_closing_of_an_idle_connection_is_no_slow_reply(scene):
    wait = sleeps_in(scene.waits, "until_closed")[-1]
    assert wait["since_request"] < wait["duration"] / 2


def test_a_sender_outside_the_scope_is_not_named(scene):
    wait, = (wait for wait in sleeps_in(scene.waits, "by_read") if wait["target"] == STRANGE)
    assert "other" not in wait
    assert {each["container"] for each in info(scene.snapshot)["containers"]} == {
        "client", "server", "early"}


def test_a_thread_that_an_interrupt_finds_sending_is_not_taken_for_the_sender(scene):
    causes = {wait["cause"] for wait in scene.waits if "give_up" in wait["stack"] and
              wait["target_kind"] == "socket"}
    assert_names(causes - {"unknown"}, {"interrupt"})


def test_a_wait_that_no_reply_ends_has_its_peer(scene):
    assert_names(ends_of(sleeps_in(scene.waits, "give_up")), {("socket", TRANSLATED, "server")})
    assert_names(ends_of(sleeps_in(scene.waits, "hung")), {("socket", scene.path, "server")})
    assert_names(ends_of(sleeps_in(scene.waits, "hung", "early")),
                 {("socket", TRANSLATED, "server")})


def test_a_server_waits_on_what_it_accepted_or_listens_on(scene):
    served = [wait for wait in sleeps_in(scene.waits, "answer", "server")
              if wait["ongoing"] and wait["peer"]]
    assert_names({(wait["connection"], wait["peer"]) for wait in served},
                 {("accepted", "client"), ("accepted", "early")})
    assert any(wait["target"].startswith("[fd00::3]:") for wait in served)
    assert_names({(wait["connection"], wait["target"])
                  for wait in sleeps_in(scene.waits, "take_calls", "server")},
                 {("listening", target) for target in (DIRECT, SIX, scene.path)})


@pytest.mark.parametrize("function, kind, target", [
    ("idle_in_epoll", "poll", ""), ("on_pipe", "pipe", r"pipe:\[\d+\]"), ("on_timer", "timer", ""),
    ("on_file_lock", "file", "/data/ledger"), ("on_reused_descriptor", "unknown", "")])
def test_other_targets(scene, function, kind, target):
    wait, = sleeps_in(scene.waits, function)
    assert (wait["target_kind"], wait["peer"]) == (kind, None)
    assert re.fullmatch(target, wait.get("target", ""))


def test_a_lock_has_its_address_and_a_child_its_name(scene):
    assert ends_of(sleeps_in(scene.waits, "on_mutex")) == {("lock", scene.mutex, None)}
    assert ("child", "offspring", None) in ends_of(sleeps_in(scene.waits, "on_child"))


def test_a_32_bit_call_is_not_taken_for_the_64_bit_one_of_its_number(scene):
    assert "poll" not in {wait["target_kind"] for wait in scene.waits
                          if "by_32_bit_call" in wait["stack"]}


def test_an_extract_has_no_neighbours_name_address_or_path(scene, tmp_path):
    extract = tmp_path / "client.lbk"
    lookback("extract", scene.snapshot, "--container", "client", "-o", extract)
    assert ends_of(sleeps_in(events(extract, "wait"), "by_read")) == {
        ("socket", None, "outside"), ("socket", OWN, "client")}
    text = lookback("events", extract, "--stream", "wait").stdout
    assert "/data/ledger" in text
    assert not [word for word in ('"server"', DIRECT, SIX, TRANSLATED, scene.path) if word in text]
    assert [each["container"] for each in info(extract)["containers"]] == ["client"]


def test_the_report_has_a_row_for_each_target(scene):
    rows = json.loads(lookback("report", scene.snapshot, "--stream", "wait", "--container",
                               "client", "-f", "json").stdout)
    assert {(row["target"], row["peer"]) for row in rows if row["longest"] > 50 * MS and
            row["target_kind"] == "socket"} >= {
        (DIRECT, "server"), (OWN, "client"), (STRANGE, "outside"), (scene.path, "server")}
    assert re.search(rf"{DIRECT} +server", lookback(
        "report", scene.snapshot, "--stream", "wait", "--container", "client", "-n", "0").stdout)


def test_a_profile_has_them_as_labels(scene, tmp_path):
    lookback("export", scene.snapshot, "--stream", "wait", "-f", "pprof", "-o", tmp_path / "out.gz")
    strings = gzip.decompress((tmp_path / "out.gz").read_bytes())
    assert all(word.encode() in strings for word in ("target", "peer", TRANSLATED, "outside"))


@pytest.mark.timing
def test_without_bpf_a_long_wait_has_what_its_call_tells(tmp_path):
    snapshot = tmp_path / "out.lbk"
    subprocess.run([*without_bpf(), LOOKBACK, "run", "-o", snapshot, "--", "sh", "-c",
                    "sleep 0.7 | cat"], check=True)
    assert {(wait["comm"], wait["target_kind"]) for wait in events(snapshot, "wait")
            if wait["duration"] > 500 * MS} == {
        ("sleep", "timer"), ("cat", "pipe"), ("sh", "child")}
