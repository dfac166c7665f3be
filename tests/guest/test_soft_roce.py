"""RDMA counters of a real device: soft-RoCE, talking to itself."""
import json
import re

import pytest

from support.tools import events, need

pytestmark = pytest.mark.timing

MESSAGES = 20
COUNTERS = "/sys/class/infiniband/rxe0/ports/1/hw_counters"


@pytest.fixture
def run_with_device(guest):
    need("ibv_rc_pingpong")
    need("strace")
    return lambda script: guest.run(f"""
        modprobe -a rdma_rxe dummy crc32_generic
        ip link add roce0 type dummy
        trap 'rdma link delete rxe0 || true; ip link delete roce0' EXIT
        ip address add 10.8.0.1/24 dev roce0
        ip link set roce0 up
        rdma link add rxe0 type rxe netdev roce0
        {script}
    """)


def test_a_snapshot_holds_the_exact_number_of_sends(run_with_device):
    result = run_with_device(f"""
        cat >job <<'END'
            ibv_rc_pingpong -g 1 -s 64 -n {MESSAGES} &
            until grep -q :4853 /proc/net/tcp*; do sleep 0.1; done
            ibv_rc_pingpong -g 1 -s 64 -n {MESSAGES} 127.0.0.1
            wait
            sleep 1.5
END
        lookback run --stacks fp --waits off -o a.lbk -- timeout 60 sh job
        cat {COUNTERS}/rdma_sends >sends
        ls {COUNTERS} >names
        as_nobody lookback rdma --format json >now.json
    """)
    readings = [event for event in events(result / "a.lbk", "counter") if event["source"] == "rdma"]
    sends = [event["value"] for event in readings if event["name"] == "rdma_sends"]
    assert {(event["device"], event["port"]) for event in readings} == {("rxe0", 1)}
    assert (sends[0], sends[-1]) == (0, 2 * MESSAGES) and int(result.read("sends")) == sends[-1]

    now = {row["name"]: row["value"] for row in json.loads(result.read("now.json"))}
    assert set(now) == set(result.read("names").split()) - {"lifespan"}
    assert now["rdma_sends"] == 2 * MESSAGES


def test_another_network_namespace_opens_no_counter_file(run_with_device):
    result = run_with_device(f"""
        export ASAN_OPTIONS=detect_leaks=0  # the leak checker cannot run under strace
        traced() {{
            local name=$1 namespaces=$2 setup=$3
            shift 3
            unshare $namespaces sh -c "$setup"' && exec "$@"' sh \
                strace -f --seccomp-bpf -e trace=open,openat,openat2 -o $name.trace lookback "$@" \
                >$name.out 2>$name.err || true
        }}
        mkdir -p plain/class/infiniband/d/hw_counters empty
        traced initial -m true rdma
        traced hosts -n true rdma
        traced fresh -nm 'mount -t sysfs sysfs /sys' rdma
        traced no_proc -nm 'mount -t tmpfs none /proc/sys' rdma
        traced overlay -nm "mount -t overlay -o lowerdir={COUNTERS}:empty none \
            plain/class/infiniband/d/hw_counters" rdma --sysfs plain
        traced recording -n true run --stacks fp --waits off -o a.lbk -- true
    """)

    def opened(name):
        return re.findall(r"rdma_sends|sent_pkts|ack_deferred", result.read(f"{name}.trace"))

    assert opened("initial"), "the trace shows counter files where they are opened"
    for name in "hosts", "fresh", "no_proc", "overlay", "recording":
        assert not opened(name) and result.read(f"{name}.out") == "", name
        assert "RDMA counters are withheld" in result.read(f"{name}.err"), name
    assert "rdma" not in {event["source"] for event in events(result / "a.lbk", "counter")}
