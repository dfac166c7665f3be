"""A real control plane on loopback, and the manifest and chart that it is given."""
import contextlib
import functools
import json
import secrets
import socket
import subprocess

import yaml

from support.tools import ROOT, need, need_conda, wait_until

MANIFESTS = ROOT / "packaging/kubernetes"
CHART = ROOT / "packaging/helm/lookback"
# The chart with all turned on.
EVERYTHING = {
    "image": {"repository": "registry.example.com:5000/lookback", "digest": "sha256:" + "0" * 64,
              "pullPolicy": "Always"},
    "imagePullSecrets": [{"name": "registry"}],
    "settings": {"history": "30min", "history-size": "4MiB", "waits": False, "arguments": True,
                 "quota": 100_000_000, "trigger": ["throttling:10%@checkout", "oom"], "keep": None},
    "upload": {"url": "https://s3.example.com/incidents", "region": "eu-west-1", "tables": True,
               "credentialsSecret": {"name": "keys"}},
    "push": {"url": "http://collector.example.com:4318", "interval": "15s",
             "headersSecret": {"name": "otlp"}, "resourceAttributes": {"k8s.cluster.name": "a b"},
             "env": {"OTEL_EXPORTER_OTLP_TIMEOUT": 5000, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}},
    "metrics": {"port": 9000, "networkPolicy": {"namespace": "prometheus"}},
    "resources": {"limits": {"memory": "2Gi"}},
    "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/a"}},
    "tolerations": [{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
        "nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}]}}},
    "maxUnavailable": 2,
    "commonLabels": {"team": "sre"},
    "podLabels": {"app.kubernetes.io/name": "another"},
    "podAnnotations": {"note": "yes"},
    "extraEnv": [{"name": "no_proxy", "value": "*"}],
    "extraVolumes": [{"name": "authorities", "configMap": {"name": "authorities"}}],
    "extraVolumeMounts": [{"name": "authorities", "mountPath": "/etc/authorities"}],
}
# As on GKE.
CRITICAL_PODS_NEED_A_QUOTA = {
    "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
    "plugins": [{"name": "ResourceQuota", "configuration": {
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [
            {"scopeName": "PriorityClass", "operator": "In",
             "values": ["system-node-critical"]}]}]}}]}


def kubernetes_program(name):
    return need_conda(name, "kubernetes-server", "kubernetes-client", "etcd")


@functools.cache
def _helm_program():
    return need_conda("helm", "kubernetes-helm")


def helm(*arguments, values=None, check=True):
    result = subprocess.run([_helm_program(), *arguments, *(["--values=-"] if values else [])],
                            input=json.dumps(values), capture_output=True, text=True, timeout=120)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def pod_template():
    documents = yaml.safe_load_all((MANIFESTS / "lookback.yaml").read_text())
    return next(each for each in documents if each["kind"] == "DaemonSet")["spec"]["template"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class ControlPlane(contextlib.ExitStack):
    """etcd, kube-apiserver, and the controllers that turn a DaemonSet into pods."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.config = directory / "kubeconfig"
        self.servers = []

    def start(self):
        store, peers, port = (free_port() for _ in range(3))
        key, tokens = self.directory / "accounts.key", self.directory / "tokens.csv"
        token = secrets.token_hex()
        subprocess.run([need("openssl"), "ecparam", "-name", "prime256v1", "-genkey", "-noout",
                        "-out", key], check=True)
        tokens.write_text(f"{token},operator,1,system:masters\n")
        self._write_config(port, token)
        (self.directory / "admission.json").write_text(json.dumps(CRITICAL_PODS_NEED_A_QUOTA))
        self._serve("etcd", f"--data-dir={self.directory}/etcd",
                    f"--listen-client-urls=http://127.0.0.1:{store}",
                    f"--advertise-client-urls=http://127.0.0.1:{store}",
                    f"--listen-peer-urls=http://127.0.0.1:{peers}")
        self._serve("kube-apiserver", f"--etcd-servers=http://127.0.0.1:{store}",
                    "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
                    f"--secure-port={port}", "--endpoint-reconciler-type=none",
                    f"--cert-dir={self.directory}", f"--token-auth-file={tokens}",
                    f"--admission-control-config-file={self.directory}/admission.json",
                    "--authorization-mode=RBAC", "--service-account-issuer=lookback-test",
                    f"--service-account-key-file={key}",
                    f"--service-account-signing-key-file={key}")
        wait_until(self._is_ready, "the API server is ready", seconds=180)
        self._serve("kube-controller-manager", f"--kubeconfig={self.config}", "--secure-port=0",
                    "--leader-elect=false", "--controllers=daemonset,resourcequota,serviceaccount")

    def kubectl(self, *arguments, check=True, **options):
        result = subprocess.run(
            [kubernetes_program("kubectl"), f"--kubeconfig={self.config}",
             f"--cache-dir={self.directory}/cache", *arguments],
            capture_output=True, text=True, timeout=120, **options)
        assert not check or result.returncode == 0, result.stderr
        return result

    def helm(self, *arguments, **options):
        return helm(f"--kubeconfig={self.config}", *arguments, **options)

    def _is_ready(self):
        for server, log in self.servers:
            assert server.poll() is None, log.read_text()[-4000:]
        return ((self.directory / "apiserver.crt").exists()
                and self.kubectl("get", "--raw", "/readyz", check=False).returncode == 0)

    def _serve(self, name, *flags):
        log = self.directory / f"{name}.log"
        with log.open("w") as output:
            server = subprocess.Popen([kubernetes_program(name), *flags], stdout=output,
                                      stderr=output)
        self.servers.append((server, log))
        self.callback(server.wait)
        self.callback(server.kill)

    def _write_config(self, port, token):
        cluster = {"server": f"https://127.0.0.1:{port}",
                   "certificate-authority": str(self.directory / "apiserver.crt")}
        self.config.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
