"""The manifest before a real API server and its DaemonSet controller."""
import json

import pytest

from support.kubernetes import MANIFESTS, ControlPlane
from support.tools import lookback, wait_until

pytestmark = pytest.mark.timing

MANIFEST = MANIFESTS / "lookback.yaml"
STRICTLY = ("--validate=strict", "--warnings-as-errors")
NODES = {
    "worker": ("linux", []),
    "short-of-memory": ("linux", [{"key": "node.kubernetes.io/memory-pressure",
                                   "effect": "NoSchedule"}]),
    "dedicated": ("linux", [{"key": "gpu", "effect": "NoExecute"}]),
    "windows": ("windows", []),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as plane:
        plane.start()
        for name, (system, taints) in NODES.items():
            plane.kubectl("create", "-f", "-", input=json.dumps({
                "apiVersion": "v1", "kind": "Node", "spec": {"taints": taints},
                "metadata": {"name": name, "labels": {"kubernetes.io/os": system}}}))
        plane.kubectl("apply", *STRICTLY, "-f", MANIFEST)
        yield plane


def served_nodes(cluster):
    pods = json.loads(cluster.kubectl("-n", "lookback", "get", "pods", "-o", "json").stdout)
    return sorted(pod["spec"]["affinity"]["nodeAffinity"]
                  ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0]
                  ["matchFields"][0]["values"][0] for pod in pods["items"])


def test_every_linux_node_gets_a_pod(cluster):
    wait_until(lambda: len(served_nodes(cluster)) >= 3, "the pods are admitted", seconds=120)
    assert served_nodes(cluster) == ["dedicated", "short-of-memory", "worker"]


def test_a_misspelt_field_would_be_refused(cluster):
    result = cluster.kubectl("apply", *STRICTLY, "--dry-run=server", "-f", "-", check=False,
                             input=MANIFEST.read_text().replace("hostPID:", "hostPid:"))
    assert result.returncode and "hostPid" in result.stderr


def test_the_upload_patch_adds_to_the_pod(cluster):
    patched = json.loads(cluster.kubectl(
        "-n", "lookback", "patch", "daemonset", "lookback", "--type=json", "--dry-run=server",
        "--warnings-as-errors", "--patch-file", MANIFESTS / "upload.yaml", "-o", "json").stdout)
    pod = patched["spec"]["template"]["spec"]
    recorder, = pod["containers"]
    flags = dict(word.partition("=")[::2] for word in recorder["args"])
    mounts = {mount["name"]: mount["mountPath"] for mount in recorder["volumeMounts"]}
    secret, = (volume for volume in pod["volumes"] if "secret" in volume)
    assert "--all" in flags and "--upload" in flags
    assert flags["--upload-credentials"] == f"{mounts[secret['name']]}/credentials"
    usage = lookback("record", "--help").stdout
    assert all(f"{flag} " in usage for flag in flags if flag.startswith("--"))
