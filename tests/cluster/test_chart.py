"""What the Helm chart renders, and whether the recorder takes it."""
import gzip
import os
import re
import subprocess

import pytest
import yaml

from support.fleet import credentials_file
from support.kubernetes import CHART, EVERYTHING, MANIFESTS, free_port, helm
from support.recorder import Recorder
from support.storage import StandIn
from support.tools import ROOT, lookback, program, running, wait_until


def render(values):
    text = helm("template", "lookback", CHART, values=values).stdout
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


def recorder_of(objects):
    return objects["DaemonSet"]["spec"]["template"]["spec"]["containers"][0]


def expand(text, variables):
    """As the kubelet does."""
    return re.sub(r"\$\$|\$\((\w+)\)",
                  lambda found: variables.get(found[1], found[0]) if found[1] else "$", text)


def test_it_passes_the_linter():
    helm("lint", "--strict", CHART)
    helm("lint", "--strict", CHART, values=EVERYTHING)


def test_the_plain_manifests_are_current(tmp_path):
    subprocess.run([ROOT / "scripts/update-manifests", tmp_path], check=True)
    assert ({path.name: path.read_text() for path in tmp_path.iterdir()} ==
            {path.name: path.read_text() for path in MANIFESTS.iterdir()}
            ), "run scripts/update-manifests"


def test_it_has_the_programs_version_and_settings():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == lookback("--version").stdout.split()[1]
    schema = yaml.safe_load((CHART / "values.schema.json").read_text())
    keys = re.findall(r"`--([\w-]+)` \|", (ROOT / "docs/reference/settings.md").read_text())
    assert set(schema["properties"]["settings"]["propertyNames"]["enum"]) == {
        key for key in keys
        if not re.fullmatch("all|pid|dir|hostname|metrics|upload.*|push.*", key)}


@pytest.mark.parametrize("values, complaint", [
    ({"tolerances": []}, "tolerances"),
    ({"settings": {"histroy": "1h"}}, "histroy"),
    ({"upload": {"credentialsSecret": {"nmae": "a"}}}, "nmae"),
    ({"upload": {"url": "s3://bucket"}}, "/upload/url"),
    ({"upload": {"tables": True}}, "upload.tables needs upload.url"),
    ({"push": {"env": {"OTEL_EXPORTER_OTLP_HEADERS": "a=b"}}}, "OTEL_EXPORTER_OTLP_HEADERS"),
    ({"push": {"env": {"OTEL_EXPORTER_OTLP_PROFILES_HEADERS": "a=b"}}}, "PROFILES_HEADERS"),
    ({"push": {"url": "https://collector/?key=secret"}}, "/push/url"),
    ({"image": {"tag": 1.10}}, "/image/tag"),
])
def test_a_mistake_is_refused(values, complaint):
    result = helm("template", "lookback", CHART, values=values, check=False)
    assert result.returncode and complaint in result.stderr


def test_values_stay_text():
    text = "a: \"b\" #c 'd' {{ .e }} $(NODE_NAME) $$ \\n é,=+\n- f " + "long " * 30
    objects = render({
        "settings": {"hook": text}, "podAnnotations": {"note": text}, "podLabels": {"a": "no"},
        "stateDirectory": "/" + text.replace("\n", ""), "fullnameOverride": "123",
        "push": {"url": "env", "env": {"OTEL_A": text}, "resourceAttributes": {"a": "b, c=+$(D)"}}})
    pod, node = objects["DaemonSet"]["spec"]["template"], {"NODE_NAME": "node-7"}
    recorder = recorder_of(objects)
    variables = {each["name"]: expand(each.get("value", ""), node) for each in recorder["env"]}
    assert f"--hook={text}" in [expand(word, node) for word in recorder["args"]]
    assert variables["OTEL_A"] == pod["metadata"]["annotations"]["note"] == text
    assert variables["OTEL_RESOURCE_ATTRIBUTES"] == (
        "k8s.node.name=node-7,a=b%2C%20c%3D%2B%24%28D%29")
    assert pod["spec"]["volumes"][1]["hostPath"]["path"] == "/" + text.replace("\n", "")
    assert pod["metadata"]["labels"]["a"] == "no"
    assert {each["metadata"]["name"] for each in objects.values()} == {"123"}


def test_a_key_with_nothing_after_it_is_empty():
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    assert render({key: None for key, value in defaults.items() if value in ({}, [])}) == render({})


def test_metrics_are_open_only_behind_the_policy():
    assert "--metrics=127.0.0.1:9464" in recorder_of(render({"hostNetwork": True}))["args"]
    without = render({"metrics": {"enabled": False}})
    assert not re.search("--metrics|9464|NetworkPolicy", str(without))


def test_the_recorder_takes_what_it_is_given(tmp_path, cgroups):
    with StandIn() as server:
        recorder = recorder_of(render({
            **EVERYTHING,
            "settings": {**EVERYTHING["settings"], "cgroup": str(cgroups.root)},
            "upload": {**EVERYTHING["upload"], "url": server.url},
            "push": {**EVERYTHING["push"], "url": server.origin, "interval": "1s"},
            "metrics": {"address": "127.0.0.1", "port": free_port()}}))
        variables = {"PATH": os.environ["PATH"], "NODE_NAME": "node-7"}
        for each in recorder["env"][1:]:
            variables[each["name"]] = expand(each.get("value", "from=secret"), variables)
        credentials_file(tmp_path)
        # The pod's paths become the test's own.
        command, *flags = (re.sub("/etc/lookback/upload|/proc/1/root", str(tmp_path),
                                  expand(word, variables)) for word in recorder["args"])
        assert command == "record" and "--all" not in flags
        assert {"--arguments", "--waits=off", "--quota=100000000", "--trigger=oom",
                "--upload-tables"} < set(flags)
        with Recorder(tmp_path, *flags, env=variables) as live:
            assert live.status()["uploads"]["url"] == f"{server.url}/node-7"
            assert live.metrics()["history_seconds"] == 1800
            with running(*cgroups.container("web", program("burn.c"), 60)):
                push = wait_until(lambda: [each for each in server.requests
                                           if each.command == "POST"], "a push")[0]
    assert push.headers["from"] == "secret"
    assert re.search(rb"k8s\.node\.name.{4}node-7", gzip.decompress(push.body), re.S)
    assert re.search(rb"k8s\.cluster\.name.{4}a b", gzip.decompress(push.body), re.S)
