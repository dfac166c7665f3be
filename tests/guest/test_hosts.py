"""Whole hosts: real runtimes, CPUs that come and go, and each way of having cgroups."""
import json
from collections import defaultdict

import pytest

from support.names import assert_names
from support.tools import events, lookback, need, program

pytestmark = pytest.mark.timing

HOST_CID = 0xeffffffb
# Under emulation each stream takes long to start, and these tests are about none of the others.
LIGHT = "--waits off --faults off --stacks fp --trigger off"
# A recorder can be busy here for longer than a tenant lives, so tenants wait until it is not.
WATCHED = """
    watched() {
        "$@" | {
            read -r name
            lookback snap --dir history -o history/warm.lbk 2>/dev/null
            kill -USR1 "$(/busybox pidof "$name")"
        }
    }
"""
CPU_COUNTERS = {"cpu.usage_ns", "cpu.periods", "cpu.throttled_periods", "cpu.throttled_ns"}
MEMORY_COUNTERS = {"memory.bytes", "memory.oom_kills", "memory.anon", "memory.file",
                   "memory.shared"}
PRESSURE_COUNTERS = {f"pressure.{resource}.{extent}_ns" for extent in ("some", "full")
                     for resource in ("cpu", "memory", "io")}


def tenant():
    return program("tenant.c", "-static")


def bundle(name, *arguments, **linux):
    """Shell commands that make an OCI bundle whose one process is called `name`."""
    config = {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs"},
        "process": {"args": [f"/{name}", "--wait", *map(str, arguments)], "cwd": "/",
                    "user": {"uid": 0, "gid": 0}},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
        "linux": {"namespaces": [{"type": kind} for kind in ("pid", "mount", "cgroup")], **linux},
    }
    return (f"mkdir -p {name}/rootfs; cp {tenant()} {name}/rootfs/{name}; "
            f"echo '{json.dumps(config)}' >{name}/config.json")


def limited_bundle(name):
    """It holds 16 MiB, and takes over two seconds at a fifth of a CPU."""
    return bundle(name, 600, 16, resources={"cpu": {"quota": 20000, "period": 100000}})


def served(snapshot, comm):
    """The samples of the tenant called `comm` at its work."""
    found = [sample for sample in events(snapshot, "cpu", "--comm", comm)
             if "serve" in sample["stack"]]
    assert len(found) >= 5
    return found


def places(snapshot, comm):
    return {(sample["container"], sample["cgroup"]) for sample in served(snapshot, comm)}


def counters(snapshot, container):
    series = defaultdict(list)
    for event in events(snapshot, "counter", "--container", container):
        if event["source"] == "cgroup":
            assert "pid" not in event
            series[event["name"]].append(event["value"])
    return series


def check_limited_counters(series):
    assert series["cpu.usage_ns"] == sorted(series["cpu.usage_ns"])
    assert 0.05e9 < series["cpu.usage_ns"][-1] < 5e9
    assert 0 < series["cpu.throttled_periods"][-1] <= series["cpu.periods"][-1]
    assert 0.01e9 < series["cpu.throttled_ns"][-1] < 100e9


def check_memory_counters(series):
    assert 16 << 20 <= max(series["memory.bytes"]) < 64 << 20
    assert 16 << 20 <= max(series["memory.anon"]) < 64 << 20
    assert set(series["memory.oom_kills"]) == {0}


def diagnoses(text):
    return {row["feature"]: row for row in json.loads(text)}


@pytest.fixture(scope="module")
def whole_host(guest):
    need("runc"), need("crun")
    return guest.run(f"""
        {WATCHED}
        {limited_bundle("web")}
        {bundle("cache", 300)}
        cp {tenant()} elder; cp {tenant()} returner
        exec {{elder}}< <(in_container old/timer ./elder --wait 300)
        read -r _ <&$elder
        start_recorder --all {LIGHT}
        watched echo elder
        cat <&$elder
        watched crun run --bundle cache cache
        watched runc run --bundle web web
        rm -r web cache elder

        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 1 >/sys/devices/system/cpu/cpu1/online
        noticed() {{
            lookback snap --dir history -o history/now.lbk
            lookback events history/now.lbk --stream gap | grep CPU
        }}
        wait_until noticed
        watched taskset -c 1 ./returner --wait 300
        stop_recorder all.lbk
    """) / "all.lbk"


def test_all_tells_runc_crun_and_older_containers_from_the_host(whole_host):
    assert_names(places(whole_host, "web"), {("web", "/web")})
    assert_names(places(whole_host, "cache"), {("cache", "/cache")})
    assert_names(places(whole_host, "elder"), {("timer", "/old/timer")})
    assert_names(places(whole_host, "returner"), {(None, "/")})
    assert {sample["cid"] for sample in served(whole_host, "returner")} == {HOST_CID}
    assert HOST_CID not in {sample["cid"] for sample in served(whole_host, "web")}


def test_a_container_has_every_counter_on_cgroup_v2(whole_host):
    series = counters(whole_host, "web")
    assert set(series) == CPU_COUNTERS | MEMORY_COUNTERS | PRESSURE_COUNTERS
    check_limited_counters(series)
    check_memory_counters(series)
    assert series["pressure.cpu.some_ns"][-1] > 0.01e9


def test_a_cpu_that_returns_is_sampled_again_and_its_absence_is_a_gap(whole_host):
    assert {sample["cpu"] for sample in served(whole_host, "returner")} == {1}
    assert [gap["cpu"] for gap in events(whole_host, "gap") if "CPU" in gap["reason"]] == [1]


def test_container_follows_a_podman_name_across_a_restart(guest):
    need("podman"), need("conmon")
    result = guest.run(f"""
        {WATCHED}
        podman() {{
            command podman --cgroup-manager cgroupfs --events-backend none --storage-driver vfs "$@"
        }}
        mkdir image; cp {tenant()} image/db; cp {tenant()} bystander
        tar -C image -c . | podman import --quiet - localhost/shop:1 >&2
        start_recorder --container orders {LIGHT}
        in_container other ./bystander 300 &
        watched podman run --name orders --network none --cgroupns host shop:1 /db --wait 300
        watched podman start --attach orders
        stop_recorder orders.lbk
        grep -oE '"id":"[0-9a-f]{{64}}' /var/lib/containers/storage/*-containers/containers.json
    """)
    snapshot, podman_id = result / "orders.lbk", result.stdout.strip()[-64:]
    assert_names(places(snapshot, "db"), {("orders", f"/libpod_parent/libpod-{podman_id}")})
    assert len({sample["pid"] for sample in served(snapshot, "db")}) == 2
    assert_names({sample["container"] for sample in events(snapshot, "cpu")}, {"orders"})
    assert events(snapshot, "cpu", "--container", podman_id[:12]) == events(snapshot, "cpu")
    assert "localhost/shop:1" in lookback("info", snapshot).stdout


def test_debians_default_refuses_an_ordinary_user_with_the_fix(guest):
    result = guest.run("""
        cp /opt/bin/lookback .
        sysctl() { echo "$1" >/proc/sys/kernel/perf_event_paranoid; }
        as_nobody ./lookback run -o refused.lbk -- touch ran 2>error || echo $?
        as_nobody ./lookback doctor --format json >refused.json || echo $?
        setpriv --bounding-set -all,+perfmon ./lookback run -o refused.lbk true 2>perfmon || echo $?
        sysctl 2
        trap 'sysctl 3; rm lookback' EXIT
        as_nobody ./lookback doctor --format json >fixed.json
    """)
    assert result.stdout.split() == ["1", "1", "1"]
    assert "grant CAP_SYS_ADMIN" in result.read("perfmon")
    assert not (result / "ran").exists() and not (result / "refused.lbk").exists()
    for text in (result.read("error"), diagnoses(result.read("refused.json"))["sampling"]["fix"]):
        assert "perf_event_paranoid is 3" in text and "kernel.perf_event_paranoid=2" in text
    assert diagnoses(result.read("fixed.json"))["sampling"]["status"] == "ok"


@pytest.fixture(scope="module")
def fresh_host(boot):
    """One boot, on which cgroups are first absent, then an untouched v2, then v1."""
    need("runc")
    with boot() as guest:
        yield guest.run(f"""
            {WATCHED}
            lookback doctor --format json >none.json
            lookback run {LIGHT} -o none.lbk -- unshare --cgroup {tenant()} 300 2>none.txt

            mount -t cgroup2 cgroup2 /sys/fs/cgroup
            cp {tenant()} first; cp {tenant()} second; cp {tenant()} third
            start_recorder --all {LIGHT} 2>dormant.txt
            watched in_container shop/a ./first --wait 200
            watched in_container shop/b ./second --wait 200
            lookback doctor --format json >dormant.json
            echo +pids >/sys/fs/cgroup/cgroup.subtree_control
            watched in_container shop/c ./third --wait 200
            stop_recorder dormant.lbk
            rmdir /sys/fs/cgroup/shop/{{a,b,c,}}
            echo -pids >/sys/fs/cgroup/cgroup.subtree_control
            umount /sys/fs/cgroup

            mount -t tmpfs cgroups /sys/fs/cgroup
            for controllers in cpu,cpuacct devices freezer pids perf_event; do
                mkdir /sys/fs/cgroup/$controllers
                wait_until mount -t cgroup -o $controllers cgroup /sys/fs/cgroup/$controllers
            done
            # Debian's 6.12 has no version 1 memory controller.
            mkdir /sys/fs/cgroup/memory
            mount -t cgroup -o memory cgroup /sys/fs/cgroup/memory && touch has-memory
            {limited_bundle("web")}
            start_recorder --container web {LIGHT}
            watched runc run --bundle web web
            stop_recorder v1.lbk
        """)


def test_without_cgroups_a_namespace_is_still_a_container(fresh_host):
    (container, _), = places(fresh_host / "none.lbk", "tenant")
    assert container.startswith("cgroupns-")
    assert fresh_host.read("none.txt").count("cgroup counters are off") == 1
    assert "mount -t cgroup2" in diagnoses(fresh_host.read("none.json"))["cgroups"]["fix"]


def test_cgroup_ids_that_are_all_1_give_way_to_proc_until_they_work(fresh_host):
    for comm, name in (("first", "a"), ("second", "b"), ("third", "c")):
        assert_names(places(fresh_host / "dormant.lbk", comm), {(name, f"/shop/{name}")})
    assert fresh_host.read("dormant.txt").count("read from /proc") == 1
    assert "subtree_control" in diagnoses(fresh_host.read("dormant.json"))["cgroup-ids"]["fix"]


def test_cgroup_v1_gives_the_same_names_and_counters(fresh_host):
    assert_names(places(fresh_host / "v1.lbk", "web"), {("web", "/web")})
    series = counters(fresh_host / "v1.lbk", "web")
    has_memory = (fresh_host / "has-memory").exists()
    assert set(series) == CPU_COUNTERS | (MEMORY_COUNTERS if has_memory else set())
    check_limited_counters(series)
    if has_memory:
        check_memory_counters(series)


def test_without_the_perf_event_controller_only_cgroup_scopes_are_lost(boot):
    with boot("cgroup_disable=perf_event", "psi=0") as guest:
        result = guest.run(f"""
            mount -t cgroup2 cgroup2 /sys/fs/cgroup
            echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control
            {WATCHED}
            start_recorder --all {LIGHT} 2>notes
            watched in_container shop/web {tenant()} --wait 200
            stop_recorder all.lbk
            for scope in '--cgroup /sys/fs/cgroup/shop' '--container web'; do
                timeout 60 lookback record --dir refused $scope 2>>errors || echo $?
            done
            lookback doctor --format json >doctor.json
        """)
    assert_names(places(result / "all.lbk", "tenant"), {("web", "/shop/web")})
    assert result.read("notes").count("read from /proc") == 1
    assert result.stdout.split() == ["1", "1"]
    assert result.read("errors").count("cgroup_disable=perf_event") == 2
    found = diagnoses(result.read("doctor.json"))
    assert [found[feature]["status"] for feature in ("cgroup-scope", "cgroup-ids", "waits")] == [
        "off", "limited", "ok"]
    assert "psi=1" in found["pressure"]["fix"]
