"""export --format otlp, judged by the official decoder."""
import json

import pytest
from support.composer import MS, SECOND, WALL_START, Composer
from support.otlp import decode, nanoseconds, samples
from support.tools import lookback

TRACE, SPAN = "00112233445566778899aabbccddeeff", "f0000000000000b7"
SOURCE, PYTHON, JAVA = 4, 1 << 4, 2 << 4


def exported(directory, *arguments):
    result = lookback("export", *arguments, "-f", "otlp", "-o", directory / "out")
    return decode((directory / "out").read_bytes()), result.stderr


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    it = Composer(host="node-7", arch="x86_64")
    shop = it.container("shop", 1, runtime_id="ab" * 32, runtime="containerd", pod="shop-1",
                        pod_namespace="prod", image="registry:5000/shop:2.5@sha256:0f")
    # Not UTF-8, and longer than a label may be.
    nested = it.container("shop", 2, owner=it.container("guest\udcff", 3), cgroup="/" + "é" * 1500)
    web = it.task(10, "web", shop, tid=11, process_name="python3")
    stack = [
        it.row("frame", function="main", offset=0x1234, source_file="main.c", line=3,
               module=it.row("module", path="/bin/app", build_id="c0ffee")),
        it.row("frame", function="Cart.total", line=42, flags=PYTHON,
               module=it.row("module", path="/app/cart.py", kind=SOURCE)),
        it.row("frame", function="Native.call", flags=JAVA,
               module=it.row("module", path="Native.java", kind=SOURCE)),
        it.frame("do_read", kernel=True, offset=2**64 - 4096)]
    it.samples(5, web, *stack, weight=10 * MS)
    it.samples(3, web, *stack, weight=20 * MS, time=SECOND)
    it.samples(2, web, "main", "traced", weight=10 * MS, time=2 * SECOND)
    it.samples(1, web, "main", "no span id", weight=10 * MS, time=3 * SECOND)
    it.samples(4, it.task(20, "\udcfe\x1b", nested), "main", "bad\udcff", weight=10 * MS)
    it.samples(1, it.task(1, "init"), weight=10 * MS)
    it.event("mark", 2 * SECOND, duration=500 * MS, task=web, kind="span", name="checkout",
             trace_id=TRACE, span_id=SPAN)
    it.event("mark", 3 * SECOND, duration=MS, task=web, kind="span", trace_id=TRACE)
    for time, duration in (-SECOND, 1500 * MS), (2100 * MS, 200 * MS):
        it.event("wait", time, duration=duration, task=web, stack=it.stack("main", "read"),
                 state="io", target_kind="file")
    it.gap(5 * SECOND, MS, "ring overrun", lost="wait")
    return it.save(tmp_path_factory.mktemp("otlp") / "host.lbk")


@pytest.fixture(scope="module")
def profiles(snapshot):
    return exported(snapshot.parent, snapshot, "--stream", "cpu,wait")[0]


def test_a_container_is_a_resource(profiles):
    host = {"host.name": "node-7", "host.arch": "amd64", "os.type": "linux"}
    assert {each["resource"]["service.name"]: each["resource"] for each in profiles} == {
        "(host)": {**host, "service.name": "(host)"},
        "guest\\xff/shop": {**host, "service.name": "guest\\xff/shop", "container.name": "shop",
                            "lookback.cgroup": "/" + "é" * 1023},
        "shop": {**host, "service.name": "shop", "container.name": "shop",
                 "container.id": "ab" * 32, "container.runtime.name": "containerd",
                 "container.image.name": "registry:5000/shop", "container.image.tags": ["2.5"],
                 "container.image.repo_digests": ["registry:5000/shop:2.5@sha256:0f"],
                 "k8s.namespace.name": "prod", "k8s.pod.name": "shop-1",
                 "k8s.container.name": "shop", "lookback.cgroup": "/shop"}}


def test_the_types_are_those_that_pyroscope_knows(profiles):
    assert [(each["type"], each["period_type"], each["period"], each["time"], each["duration"])
            for each in profiles if each["resource"]["service.name"] == "shop"] == [
        ("samples/count", "cpu/nanoseconds", 10 * MS, WALL_START, 10 * SECOND),
        ("samples/count", "cpu/nanoseconds", 20 * MS, WALL_START, 10 * SECOND),
        ("off_cpu/nanoseconds", False, 0, WALL_START, 10 * SECOND)]


def test_the_sums_are_the_reports(snapshot, profiles):
    def report(stream, column):
        return sorted(row[column] for row in json.loads(lookback(
            "report", snapshot, "--stream", stream, "--by", "container", "-f", "json").stdout))

    assert sorted(nanoseconds(profiles, "samples/count").values()) == report("cpu", "self_weight")
    assert sum(each["value"] for each in samples(profiles, "samples/count")) == sum(
        report("cpu", "self_samples")) == 16
    assert [*nanoseconds(profiles, "off_cpu/nanoseconds").values()] == report(
        "wait", "total") == [700 * MS]


def test_a_frame_has_its_type_and_place(profiles):
    sample = next(each for each in samples(profiles) if "do_read" in each["stack"])
    blank = {"line": 0, "file": "", "binary": "", "address": 0}
    assert sample["frames"] == [
        {**blank, "function": "do_read", "binary": "[kernel]", "address": 2**64 - 4096,
         "profile.frame.type": "kernel"},
        {**blank, "function": "Native.call", "file": "Native.java", "profile.frame.type": "jvm"},
        {**blank, "function": "Cart.total", "file": "/app/cart.py", "line": 42,
         "profile.frame.type": "cpython"},
        {"function": "main", "file": "main.c", "line": 3, "binary": "/bin/app", "address": 0x1234,
         "profile.frame.type": "native", "process.executable.build_id.gnu": "c0ffee"}]
    assert {"process.pid": 10, "thread.id": 11, "thread.name": "web",
            "process.executable.name": "python3"}.items() <= sample.items()
    assert ["bad\\xff", "main"] in [each["stack"] for each in samples(profiles)]
    assert {(each["lookback.wait.state"], each["lookback.wait.target_kind"])
            for each in samples(profiles, "off_cpu/nanoseconds")} == {("io", "file")}


def test_what_a_traced_span_did_links_to_it(profiles):
    assert {(each["stack"][0], each["value"], each["trace_id"], each["span_id"])
            for each in samples(profiles) if each["trace_id"]} == {
        ("traced", 2, TRACE, SPAN), ("no span id", 1, TRACE, "0" * 16),
        ("read", 200 * MS, TRACE, SPAN)}


def test_a_loss_is_told_to_the_user_and_the_receiver(snapshot, tmp_path):
    found, message = exported(tmp_path, snapshot, "--stream", "cpu,wait")
    assert "ring overrun" in message
    assert {(each["type"], each.get("lookback.gaps")) for each in found} == {
        ("samples/count", None), ("off_cpu/nanoseconds", 1)}


def test_nothing_is_a_request_too(snapshot, tmp_path):
    assert exported(tmp_path, snapshot, "--stream", "fault")[0] == []


def test_each_host_has_its_resources(tmp_path):
    for host in "a", "b":
        it = Composer(host=host, boot_id=host)
        it.samples(2, it.task(10, "web", it.container("shop", 1)), "main")
        it.save(tmp_path / f"{host}.lbk")
    found = exported(tmp_path, tmp_path / "a.lbk", tmp_path / "b.lbk", tmp_path / "a.lbk")[0]
    assert sorted((each["resource"]["host.name"], samples([each])[0]["value"])
                  for each in found) == [("a", 2), ("b", 2)]


def test_cycles_have_no_period(tmp_path):
    it = Composer(cpu_unit="cycles")
    for weight in 1000, 1234:
        it.samples(1, it.task(10, "web"), "main", weight=weight, time=weight)
    (profile,), _ = exported(tmp_path, it.save(tmp_path / "a.lbk"))
    assert (profile["type"], profile["samples"][0]["value"]) == ("cpu/cycles", 2234)
