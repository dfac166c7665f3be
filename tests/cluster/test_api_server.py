"""The manifest and the chart before a real API server and its DaemonSet controller."""
import json

import pytest

from support.kubernetes import CHART, EVERYTHING, MANIFESTS, ControlPlane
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


def get(cluster, *what, namespace="lookback"):
    return json.loads(cluster.kubectl("-n", namespace, "get", *what, "-o", "json").stdout)["items"]


def matching(cluster, kind, selector):
    labels = ",".join(f"{name}={value}" for name, value in selector["matchLabels"].items())
    return get(cluster, kind, "--selector", labels)


@pytest.fixture(scope="module")
def pods(cluster):
    return wait_until(lambda: len(found := get(cluster, "pods")) >= 3 and found,
                      "the pods are admitted", seconds=120)


def served_nodes(pods):
    return sorted(pod["spec"]["affinity"]["nodeAffinity"]
                  ["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0]
                  ["matchFields"][0]["values"][0] for pod in pods)


def test_every_linux_node_gets_a_pod(pods):
    assert served_nodes(pods) == ["dedicated", "short-of-memory", "worker"]


def test_the_pods_have_the_priority_that_a_kubelet_spares(pods):
    assert {pod["spec"]["priority"] for pod in pods} == {2_000_001_000}


def test_only_the_monitoring_namespace_is_let_in(cluster, pods):
    for name in "monitoring", "shop":
        cluster.kubectl("create", "namespace", name)
    policy, = (each["spec"] for each in get(cluster, "networkpolicies"))
    (rule,), pod = policy["ingress"], pods[0]["spec"]
    (peer,), (recorder,) = rule["from"], pod["containers"]
    assert served_nodes(matching(cluster, "pods", policy["podSelector"])) == served_nodes(pods)
    assert [each["metadata"]["name"] for each in
            matching(cluster, "namespaces", peer["namespaceSelector"])] == ["monitoring"]
    assert f"--metrics=0.0.0.0:{rule['ports'][0]['port']}" in recorder["args"]
    assert policy["policyTypes"] == ["Ingress"], "uploads must get out"
    assert not pod.get("hostNetwork") and not any("hostPort" in each for each in recorder["ports"])
    probes = [probe for name, probe in recorder.items() if name.endswith("Probe")]
    assert probes and all("exec" in probe for probe in probes), "a probe needs the network"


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


def test_the_chart_is_installed_upgraded_and_uninstalled(cluster):
    def pods_with(flag, count):
        def found():
            pods = get(cluster, "pods", namespace="sre")
            return [flag in pod["spec"]["containers"][0]["args"] for pod in pods] == [
                True] * count and pods

        return wait_until(found, f"{count} pods have {flag}", seconds=120)

    def objects():
        return {each["kind"]: each for each in get(
            cluster, "daemonsets,networkpolicies,resourcequotas,serviceaccounts",
            "--selector=app.kubernetes.io/instance=prod", namespace="sre")}

    release = "prod", CHART, "--namespace=sre"
    cluster.kubectl("create", "namespace", "sre")
    cluster.kubectl("label", "namespace", "sre", "pod-security.kubernetes.io/enforce=privileged")
    notes = cluster.helm("install", *release).stdout
    assert "kubectl -n sre rollout status daemonset/prod-lookback" in notes
    assert served_nodes(pods_with("--all", 3)) == ["dedicated", "short-of-memory", "worker"]

    rendered = cluster.helm("template", *release, values=EVERYTHING).stdout
    cluster.kubectl("apply", *STRICTLY, "--server-side", "--field-manager=helm", "--dry-run=server",
                    "-f", "-", input=rendered)
    cluster.helm("upgrade", *release, values=EVERYTHING)
    (pod, other), made = pods_with("--history=30min", 2), objects()
    assert served_nodes([pod, other]) == ["short-of-memory", "worker"], "a GPU is not tolerated"
    account, policy = made["ServiceAccount"]["metadata"], made["NetworkPolicy"]["spec"]
    assert pod["spec"]["serviceAccountName"] == account["name"]
    assert "eks.amazonaws.com/role-arn" in account["annotations"]
    assert policy["podSelector"]["matchLabels"].items() < pod["metadata"]["labels"].items()
    assert policy["ingress"][0]["ports"][0]["port"] == 9000 and "prometheus" in str(policy)
    assert [each["metadata"]["labels"]["team"] for each in (pod, *made.values())] == ["sre"] * 5

    cluster.helm("upgrade", *release, "--reset-then-reuse-values", "--set", "settings.history=1h")
    pods_with("--history=1h", 2)
    cluster.helm("uninstall", "prod", "--namespace=sre")
    assert not objects()


def test_the_chart_takes_over_from_the_manifest(cluster, pods):
    """It comes last, since it changes what the others look at."""
    before, = get(cluster, "daemonsets")
    cluster.helm("install", "lookback", CHART, "--namespace=lookback", "--take-ownership",
                 "--force-conflicts", "--set", "image.repository=registry.example.com/lookback")
    after, = get(cluster, "daemonsets")
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["spec"]["template"]["spec"]["containers"][0]["image"].startswith("registry.")
