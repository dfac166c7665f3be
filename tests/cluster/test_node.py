"""The image, as the manifest's pod, under a real kubelet and containerd in the guest."""
import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support.guest import Guest
from support.kernels import Kernel
from support.kubernetes import kubernetes_program, pod_template
from support.names import assert_names
from support.tools import ROOT, events, lookback, need, program, share

pytestmark = pytest.mark.timing

SHOP = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "cart", "namespace": "shop"},
        "spec": {"restartPolicy": "Never", "containers": [{
            "name": "checkout", "image": "localhost/shop:1",
            "command": ["/db", "--wait", "1500", "16"],
            "resources": {"limits": {"cpu": "500m"}}, "securityContext": {"runAsUser": 1234}}]}}


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def shop_image():
    """The tenant, which also serves as every pod's sandbox."""
    layer = tar_of({"db": program("tenant.c", "-static").read_bytes(),
                    "busybox": Path(need("busybox")).read_bytes()})
    config = {"architecture": "amd64", "os": "linux",
              "config": {"Entrypoint": ["/busybox", "sleep", "1d"]},
              "rootfs": {"type": "layers",
                         "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    manifest = [{"Config": "config", "RepoTags": ["localhost/shop:1"], "Layers": ["layer"]}]
    return tar_of({"layer": layer, "config": json.dumps(config).encode(),
                   "manifest.json": json.dumps(manifest).encode()})


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the guest is x86-64 and runs this machine's programs")
    need("containerd"), need("runc"), need("/usr/lib/cni/ptp")
    image = subprocess.check_output([ROOT / "scripts/build-image"], text=True).strip()
    template = pod_template()
    recorder = {"apiVersion": "v1", "kind": "Pod", **template,
                "metadata": {"name": "lookback", "namespace": "lookback", **template["metadata"]}}
    # Of all places, the guest sees this one.
    files = program("tenant.c", "-static").parent
    shutil.copy(kubernetes_program("kubelet"), files)
    (files / "shop.tar").write_bytes(shop_image())
    (files / "shop.json").write_text(json.dumps(SHOP))
    (files / "lookback.json").write_text(json.dumps(recorder))
    with Guest(Kernel("6.12"), tmp_path_factory.mktemp("guest")) as guest:
        return guest.run(f"""
            . {Path(__file__).with_name("node.sh")}
            start_node {files}/kubelet {files}/shop.tar {image}
            cp {files}/shop.json pods
            patiently logged cart db
            cp {files}/lookback.json pods
            patiently logged lookback recording
            # Under emulation, recording a container's start leaves it far behind for a while.
            patiently lookback snap -o /tmp/warm.lbk
            kill -USR1 "$(/busybox pidof db)"
            patiently eval '! /busybox pidof db'
            in_pod lookback lookback snap -o /dev/stdout >node.lbk
            in_pod lookback lookback doctor --format json >doctor.json
            # A probe, or a child of the recorder, can have the same name for a moment.
            recorder=$(/busybox pidof lookback | tr ' ' '\\n' | sort -n | head -n 1)
            nsenter --target "$recorder" --net /busybox wget -q http://127.0.0.1:9464/metrics
            cat "/proc/$recorder/status" >status
            cat "/proc/$recorder/oom_score_adj" >oom_score_adj
            cat "/proc/$recorder/mountinfo" >mounts
            cat /var/log/containers/lookback-*.log >log
        """, seconds=900)


def test_a_pod_that_has_ended_has_its_names_and_stacks(node):
    samples = [sample for sample in events(node / "node.lbk", "cpu", "--comm", "db")
               if "serve" in sample["stack"]]
    fields = "container", "pod", "pod_namespace", "image", "runtime"
    assert_names({tuple(each[field] for field in fields) for each in samples},
                 {("checkout", "cart-node-7", "shop", "localhost/shop:1", "containerd")})
    assert len(samples) >= 20
    assert all(sample["cgroup"].startswith("/kubepods/burstable/pod") for sample in samples)
    assert share(samples, lambda sample: sample["stack_end"] == "root") > 0.9


def test_its_throttling_shows_in_counters_and_in_waits(node):
    counters = events(node / "node.lbk", "counter", "--container", "checkout")
    assert max(each["value"] for each in counters if each["name"] == "cpu.throttled_ns") > 0
    waits = events(node / "node.lbk", "wait", "--comm", "db")
    assert any(wait["cause"] == "quota" for wait in waits)
    assert any("schedule" in wait["stack"] for wait in waits)


def test_the_node_keeps_its_name_and_its_own_processes(node):
    info = json.loads(lookback("info", node / "node.lbk", "--format", "json").stdout)
    assert info["properties"]["host"] == "node-7"
    kubelet = events(node / "node.lbk", "cpu", "--comm", "kubelet")
    assert_names({sample["container"] for sample in kubelet}, {None})


def test_doctor_lacks_only_hardware(node):
    lacking = {row["feature"]: row["detail"] for row in json.loads(node.read("doctor.json"))
               if row["status"] != "ok"}
    assert set(lacking) == {"hardware-events", "rdma"}, lacking


def test_the_recorder_is_confined_and_holds_no_other_pods_root(node):
    status = dict(line.split(":\t") for line in node.read("status").splitlines() if ":\t" in line)
    granted = pod_template()["spec"]["containers"][0]["securityContext"]["capabilities"]["add"]
    assert int(status["CapEff"], 16).bit_count() == len(granted)
    assert status["Seccomp"] == "2"
    assert node.read("mounts").count(" - overlay ") == 1


def test_the_oom_killer_takes_the_recorder_last(node):
    assert node.read("oom_score_adj") == "-997\n"


def test_metrics_are_served_on_the_pods_network(node):
    assert "lookback_" in node.read("metrics")
