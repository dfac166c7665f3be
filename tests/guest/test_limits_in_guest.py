"""Limits that are not the container's own: its pod's CPU, and the memory of all around it."""
import pytest

from support.names import assert_names
from support.recorder import info
from support.tools import events, program

pytestmark = pytest.mark.timing

LIGHT = "--waits off --faults off --stacks fp --after 0"
ID = "4f1c9be27a03d58e6b90c1f2a3b4c5d6e7f8091a2b3c4d5e6f708192a3b4c5d"
SAVED = 'saved() { ls history/snapshots/*-"$1"*; }'


def last_value(snapshot, container, name):
    return [event["value"] for event in events(snapshot, "counter", "--container", container)
            if event["name"] == name][-1]


def deaths(snapshot):
    return [(e["name"], e["container"], e["comm"]) for e in events(snapshot, "event")]


def test_throttling_counts_a_limit_above_or_below_the_container_once(guest):
    burn = program("burn.c")
    result = guest.run(f"""
        {SAVED}
        top=/sys/fs/cgroup/scope; crun=libpod-{ID}0.scope
        mkdir -p $top/{{$crun/container,pod/{{web,idle}}}}
        echo +cpu | tee $top/{{,$crun/,pod/}}cgroup.subtree_control >/dev/null
        in_container scope/pod/idle sleep 1000 &
        start_recorder --cgroup $top {LIGHT}
        wait_until /busybox pidof sleep
        echo 20000 100000 | tee $top/{{$crun,$crun/container,pod}}/cpu.max >/dev/null
        in_container scope/$crun/container taskset 1 {burn} 1e9 &
        in_container scope/pod/web taskset 2 {burn} 1e9 &
        wait_until saved throttling-web
        wait_until saved throttling-{ID[:12]}
        sleep 2
        echo 1 >$top/cgroup.freeze
        sleep 3
        for limit in $crun $crun/container pod; do
            sed -n 's/throttled_usec //p' $top/$limit/cpu.stat
        done
        stop_recorder out.lbk
    """)
    scope, child, pod = (int(line) * 1000 for line in result.stdout.split()[-3:])
    crun, web, idle = (last_value(result / "out.lbk", name, "cpu.throttled_ns")
                       for name in (ID[:12], "web", "idle"))
    assert 0.9 * max(scope, child) < crun <= 1.02 * (scope + child)
    assert web == pytest.approx(pod, rel=0.1)
    assert idle < 0.1 * pod


@pytest.mark.parametrize("scope", ["--cgroup /sys/fs/cgroup/host/web", "--container web"])
def test_an_oom_kill_that_an_outsider_sets_off_is_seen_but_the_outsiders_own_is_not(guest, scope):
    """The sleeper dies first, and its cgroup goes before the recorder can read it."""
    result = guest.run(f"""
        {SAVED}
        mkdir -p /sys/fs/cgroup/host/web
        echo +memory >/sys/fs/cgroup/host/cgroup.subtree_control
        echo 24M >/sys/fs/cgroup/host/memory.max
        cp /usr/bin/sleep sleeper
        in_container host/web choom -n 1000 ./sleeper 1000 &
        wait_until /busybox pidof sleeper
        start_recorder {scope} {LIGHT}
        lookback snap --dir history -o history/warm.lbk
        kill -STOP $recorder
        in_cgroup host/greedy choom -n -500 {program("burn.c")} 1 leak || true
        patience=15 wait_until rmdir /sys/fs/cgroup/host/web
        kill -CONT $recorder
        patience=15 wait_until saved oom-web
        stop_recorder out.lbk
        cp history/snapshots/*-oom-* oom.lbk
    """)
    assert_names(deaths(result / "out.lbk"), [("oom", "web", "sleeper")])
    assert "killed for lack of memory" in info(result / "oom.lbk")["trigger"]["text"]


def test_run_sees_each_oom_kill_of_its_own_once_and_no_other(guest):
    burn = program("burn.c")
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/host
        echo 24M >/sys/fs/cgroup/host/memory.max
        cp /usr/bin/sleep sleeper; cp {burn} outsider; cp {burn} insider
        (wait_until /busybox pidof sleeper; in_cgroup host choom -n -500 ./outsider 1 leak) &
        lookback run {LIGHT} --trigger none -o out.lbk -- sh -c '
            join="echo 0 >/sys/fs/cgroup/host/cgroup.procs"
            sh -c "$join; exec choom -n 1000 ./sleeper 20"
            while /busybox pidof outsider; do sleep 0.1; done
            sh -c "$join; exec ./insider 1 leak" || true'
    """)
    assert_names([(e["name"], e["comm"]) for e in events(result / "out.lbk", "event")], [
        ("oom", "sleeper"), ("oom", "insider")])


def test_a_pod_on_a_node_that_is_a_container_records_pods_that_start_later(guest):
    """The node has its own pids and cgroup namespace, and the recorder's pod shares the first."""
    burn = program("burn.c")
    result = guest.run(f"""
        cat >node.sh <<'END'
        . /prelude.sh
        {SAVED}
        umount /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mkdir /sys/fs/cgroup/pods
        echo +cpu +memory | tee /sys/fs/cgroup/{{,pods/}}cgroup.subtree_control >/dev/null
        in_container pods/recorder lookback record --dir history --all {LIGHT} &
        wait_until lookback status --dir history
        mkdir /sys/fs/cgroup/pods/{{web,leaky}}
        echo 20000 100000 >/sys/fs/cgroup/pods/web/cpu.max
        echo 16M >/sys/fs/cgroup/pods/leaky/memory.max
        cp {burn} kubelet; cp {burn} server; cp {burn} leaker
        in_container pods/web ./server 1e9 &
        ./kubelet 300
        in_container pods/leaky ./leaker 1 leak || true
        patience=15 wait_until saved throttling-web
        lookback snap --dir history -o out.lbk
        END
        node=docker/{ID}1
        mkdir -p /sys/fs/cgroup/$node/init
        echo +cpu +memory >/sys/fs/cgroup/docker/cgroup.subtree_control
        in_container $node sh -c "echo 0 >/sys/fs/cgroup/$node/init/cgroup.procs
                                  exec unshare --pid --fork --mount-proc bash node.sh"
    """)
    snapshot = result / "out.lbk"

    def places(comm):
        return {(e["container"], e["cgroup"]) for e in events(snapshot, "cpu", "--comm", comm)}

    assert_names(places("server"), {("web", "/pods/web")})
    assert_names(places("kubelet"), {(None, "/init")})
    assert last_value(snapshot, "web", "cpu.throttled_ns") > 0
    assert_names(deaths(snapshot), [("oom", "leaky", "leaker")])


def test_counters_that_no_mount_shows_are_a_gap(guest):
    """As for a recorder that is given the host's pids, but only its own cgroup."""
    result = guest.run(f"""
        in_container web sleep 1000 &
        in_container recorder unshare --mount sh -c '
            umount /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup &&
            exec lookback record --dir history --all {LIGHT}' &
        reported() {{
            lookback snap --dir history -o out.lbk
            lookback events out.lbk --stream gap | grep 'cgroup not mounted'
        }}
        wait_until lookback status --dir history
        patience=15 wait_until reported
    """)
    assert not events(result / "out.lbk", "counter", "--container", "web")
