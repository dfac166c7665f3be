"""A tenant's extract, page or export holds nothing of anybody else's, in any byte."""
import base64
import gzip
import json
import os
import re
import shlex
import shutil
import stat
import zlib
from collections import Counter

import pytest

from language_programs import compile_c, split_debug_file
from support.composer import ABSENT, MS, SECOND, Composer
from support.names import assert_names, checking_names
from support.perf_data import perf_record
from support.recorder import info
from support.scene import Scene
from support.stored import every_byte
from support.tables import ask, export
from support.tools import events, lookback, program, record, share

KERNEL_TEXT = 0xffffffff81234567


def planted(path):
    return set(re.findall(rb"SECRET[a-z]+Z", every_byte(path)))


def secret(name):
    return f"SECRET{name}Z"


def extract(path, *filters):
    output = path.with_name("extract.lbk")
    lookback("extract", path, *filters, "-o", output)
    return output


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The tenant `shop`, with something planted wherever another's data can be."""
    it = Composer(host=secret("host"), command=secret("command"), later=secret("property"),
                  frequency="99")
    shop = it.container("shop", 5001, image="shop:1")
    own = it.task(10, "server", shop, cgroup="/shop/main")
    helper = it.task(11, "helper", it.container("inner", 5003, cgroup="/shop/in", owner=shop))
    moved = it.task(12, "moved", shop, cgroup="/shopping/" + secret("moved"))
    other = it.container(secret("name"), 5002, image=secret("image"), pod=secret("pod"),
                         runtime_id=secret("id"), pod_namespace=secret("namespace"))
    neighbour = it.task(987654, secret("comm"), other, cgroup=secret("cgroup"))
    operator = it.task(987655, secret("operator"), cgroup="/shop/main")

    kernel = [it.frame(secret("address"), kernel=True, offset=KERNEL_TEXT, flags=1),
              it.frame("bpf_prog_1_" + secret("bpf"), kernel=True),
              it.frame("do_read", kernel=True, offset=KERNEL_TEXT, source_file=secret("source"))]
    stray = it.row("frame", function=secret("stray"), offset=KERNEL_TEXT, flags=1)
    it.samples(30, neighbour, "main", it.frame(secret("function"), binary=secret("binary")))
    it.samples(5, operator, "main")
    it.samples(20, own, "main", stray, *kernel)
    it.samples(3, helper, "main", time=2 * SECOND)
    it.samples(1, moved, "main", time=3 * SECOND)
    for index, waker in enumerate([neighbour, operator, helper]):
        it.samples(1, own, "main", stream="wait", time=index * MS, duration=MS, cause="task",
                   other=waker,
                   other_stack=it.stack("main", "reply" if waker == helper else secret("waking")))
    it.samples(1, neighbour, "main", stream="wait", duration=MS, cause="task", other=own)
    it.samples(1, own, "main", stream="fault", address=0x7000, mapping="[heap]")
    it.samples(1, neighbour, "main", stream="fault", mapping=secret("mapping"))
    it.samples(1, own, "main", stream="event", name="e", value=987654, address=KERNEL_TEXT,
               mapping=secret("kernelmapping"))
    it.event("region", 0, task=neighbour, mapping=secret("region"))
    it.event("mark", 0, task=own, name="order", value=4711)
    it.event("mark", 0, task=neighbour, name=secret("mark"))
    it.event("counter", 0, task=own, source="cgroup", name="cpu.usage_ns", port=ABSENT)
    it.event("counter", 0, task=own, source=secret("latersource"), name="x")
    it.event("counter", 0, task=neighbour, source="cgroup", name=secret("counter"))
    it.event("counter", 0, source="cgroup", name=secret("hostcounter"))
    it.event("counter", 0, source="rdma", device=secret("device"), name=secret("rdma"))
    it.gap(0, MS, "ring overrun", lost="cpu", count=987654, cpu=1)
    it.gap(MS, MS, "too many marks", lost="mark", count=7, task=own)
    it.gap(0, MS, secret("gap"), lost="mark", task=neighbour)
    it.gap(0, MS, "an RDMA device went away", lost="counter")
    it.note(secret("note"))
    it.trigger(SECOND, secret("kind"), secret("trigger"), "shop", secret("triggercgroup"))
    path = it.save(tmp_path_factory.mktemp("extract") / "host.lbk")
    everything = b"".join(bytes.fromhex(word) for line in it.lines for word in line.split()
                          if re.fullmatch("5345(..)+|2f(..)+|6270(..)+", word))
    assert planted(path) == set(re.findall(rb"SECRET[a-z]+Z", everything))
    return path


def test_nothing_planted_reaches_the_tenant(host):
    assert len(planted(host)) > 25
    part = extract(host, "--container", "shop")
    assert planted(part) == set()
    assert b"rdma" not in every_byte(part).lower()
    assert "98765" not in lookback("events", part).stdout
    assert stat.S_IMODE(part.stat().st_mode) == 0o600


OUTPUTS = {"view": ["view"], "trace": ["export", "-f", "trace"], **{
    name: ["export", "-f", name, "--stream", "cpu,wait,fault,event"]
    for name in ("pprof", "perf", "speedscope", "otlp")}}


def output_of(kind, directory, *arguments, **options):
    """Every byte of it, unpacked."""
    lookback(*OUTPUTS[kind], *arguments, "-o", directory / "out", **options)
    data = (directory / "out").read_bytes()
    if kind == "view":
        data += zlib.decompress(base64.b64decode(re.search(b'"columns" value="(.*?)"', data)[1]))
    return gzip.decompress(data) if kind == "pprof" else data


@pytest.mark.parametrize("kind", OUTPUTS)
def test_nothing_planted_reaches_a_page_or_an_export(host, tmp_path, kind):
    source = shutil.copy(host, tmp_path / f"oom-{secret('file')}.lbk")
    debug = tmp_path / secret("debug")
    debug.write_text("not a debug file")
    arguments = [source, "--container", "shop"]
    assert b"SECRET" in output_of(kind, tmp_path, *arguments, "--unredacted")
    for more in [[], ["--debug-dir", debug]] + [[host]] * (kind != "view"):
        data = output_of(kind, tmp_path, *more, *arguments)
        assert b"do_read" in data
        assert not re.findall(rb"SECRET\w*|98765\d", data)
        assert (987654).to_bytes(4, "little") not in data


@pytest.mark.parametrize("flags, is_there", [([], False), (["--unredacted"], True)])
def test_nothing_planted_reaches_the_tables(host, tmp_path, flags, is_there):
    export(tmp_path / "tables", host, "--container", "shop", *flags)
    rows = str(ask(tmp_path / "tables", *(f"FROM {{{path.name}}}"
                                          for path in tmp_path.glob("tables/[a-z]*"))))
    assert "do_read" in rows and bool(re.search(r"SECRET|98765\d", rows)) == is_there


@pytest.mark.parametrize("kind", [kind for kind in OUTPUTS if kind != "view"])
def test_an_export_is_that_of_the_extract(host, tmp_path, kind):
    flags = ["--pid", 10, "--until", "+10ms"]
    assert output_of(kind, tmp_path, host, "--container", "shop", *flags) == output_of(
        kind, tmp_path, extract(host, "--container", "shop"), *flags)


def test_a_damaged_file_is_owned_up_to_but_not_named(host, tmp_path):
    cut = tmp_path / secret("file")
    cut.write_bytes(host.read_bytes()[:-4])
    page = output_of("view", tmp_path, cut, "--container", "shop", status=1)
    assert b"copied from a damaged file" in page and b"SECRET" not in page


def test_the_tenant_hears_that_short_threads_hid_time(tmp_path):
    it = Composer(unsampled="up to 37% of the CPU time")
    it.samples(1, it.task(1, "a", it.container("shop", 1)), "main")
    page = output_of("view", tmp_path, it.save(tmp_path / "host.lbk"), "--container", "shop")
    assert b"threads hid some of the CPU time" in page and b"up to 37%" not in page


@pytest.mark.parametrize("first, second, start, refused", [
    ({}, {}, 5, False), ({}, {}, 1, True), ({}, {"owner": "evil"}, 5, True),
    ({"pod_namespace": "a"}, {"pod_namespace": "a"}, 1, False),
    ({"pod_namespace": "a"}, {"pod_namespace": "b"}, 5, True)])
def test_an_export_takes_restarts_but_no_other_tenant(tmp_path, first, second, start, refused):
    it = Composer()
    if "owner" in second:
        second = {"owner": it.container("evil", 3), "cgroup": "/evil/shop"}
    for pid, fields, time in (1, first, 0), (2, second, start):
        task = it.task(pid, "a", it.container("shop", pid, **fields))
        it.samples(1, task, "main", time=time * SECOND)
        it.samples(1, task, "main", time=(time + 2) * SECOND)
    words = ["export", it.save(tmp_path / "host.lbk"), "-f", "speedscope", "-o", "-", "--container"]

    def profiles(*flags):
        return len(json.loads(lookback(*words, *flags).stdout)["profiles"])

    if refused:
        assert "--container 'shop#2' (" in lookback(*words, "shop", status=1).stderr
    assert profiles("shop", *["--unredacted"] * refused) == 2
    assert profiles("shop#2") == 1


def test_the_tenant_keeps_what_is_its_own(host):
    part = extract(host, "--container", "shop")
    assert Counter(event["stream"] for event in events(part)) == {
        "cpu": 24, "wait": 3, "fault": 1, "event": 1, "mark": 1, "counter": 1, "gap": 2}
    assert events(part, "cpu")[0]["stack"] == ["do_read", "[bpf]", "[kernel]", "[kernel]", "main"]
    assert [(wait["cause"], wait.get("other", {}).get("comm")) for wait in events(part, "wait")] \
        == [("outside", None), ("outside", None), ("task", "helper")]
    assert events(part, "wait")[2]["other"]["stack"] == ["reply", "main"]
    assert [(gap["count"], gap["cpu"]) for gap in events(part, "gap")] == [(None, None), (7, None)]
    assert events(part, "fault")[0]["address"] == "0x7000"
    assert events(part, "event")[0]["address"] == "0x0"
    about = info(part)
    assert [(row["container"], row["instance"], row["owner"]) for row in about["containers"]] == [
        ("shop", 1, None), ("inner", 2, "shop")]
    assert about["properties"] == {"frequency": "99", "extract": "one tenant's"}
    assert about["start_date"] == info(host)["start_date"]


def test_a_nested_container_gets_nothing_of_its_owner(host):
    result = lookback("extract", host, "--container", "inner", "-o", host.with_name("inner.lbk"))
    assert "nested in shop" in result.stderr
    containers = info(host.with_name("inner.lbk"))["containers"]
    assert [row["container"] for row in containers] == ["inner"]


def test_a_nested_container_hears_of_its_whole_tenants_losses(tmp_path):
    it = Composer()
    outer, other = it.container(secret("outer"), 1, cgroup="/node"), it.container("other", 2)
    it.samples(1, it.task(1, "a", it.container("pod", 3, cgroup="/node/pod", owner=outer)), "main")
    for reason, task in [("rate limit", it.task(-1, "", outer)),
                         (secret("thread"), it.task(2, "b", outer)),
                         (secret("neighbour"), it.task(-1, "", other))]:
        it.gap(0, MS, reason, lost="cpu", count=7, task=task)
    host = it.save(tmp_path / "host.lbk")
    assert [gap["reason"] for gap in events(host, "gap", "--container", "pod")] == ["rate limit"]
    part = extract(host, "--container", "pod")
    assert [(gap["reason"], gap["count"]) for gap in events(part, "gap")] == [("rate limit", None)]
    assert not planted(part)


def test_without_a_container_nothing_is_hidden(host):
    whole = extract(host)
    assert events(whole) == events(host) and planted(whole) == planted(host)
    part = extract(host, "--stream", "cpu", "--until", "+0.5s")
    assert {(event["stream"], event.get("lost")) for event in events(part)} == {
        ("cpu", None), ("gap", "cpu")}
    assert (info(part)["duration"], info(part)["trigger"]) == (500 * MS, None)


def test_its_own_trigger_stays_without_the_text(tmp_path):
    it = Composer()
    it.samples(1, it.task(1, "a", it.container("shop", 1)), "main")
    it.trigger(SECOND, "wait", secret("culprit"), "shop", "/shop/main")
    part = extract(it.save(tmp_path / "host.lbk"), "--container", "shop")
    assert info(part)["trigger"]["kind"] == "wait" and not planted(part)


@pytest.mark.parametrize("pattern, pids", [
    ("shop", {1, 3, 4}), ("sho*", {1, 3, 4, 5}), ("abc", {1, 6}), ("shop#1", {1, 5})])
def test_a_name_that_fits_several_is_refused_with_choices_that_work(tmp_path, pattern, pids):
    it = Composer()
    evil = it.container("evil", 2)
    containers = [it.container("shop", 1, runtime_id="abcdef"), evil,
                  it.container("shop", 3, cgroup="/evil/shop", owner=evil),
                  it.container("shop", 4),
                  it.container("shop#1", 5, cgroup="/evil/shop#1", owner=evil),
                  it.container("abc", 6, cgroup="/evil/abc", owner=evil)]
    for pid, container in enumerate(containers, 1):
        it.samples(1, it.task(pid, "a", container), "main", time=pid * SECOND)
    path, output = it.save(tmp_path / "host.lbk"), tmp_path / "out.lbk"
    output.write_text("earlier")

    refusal = lookback("extract", path, "--container", pattern, "-o", output, status=1).stderr
    assert output.read_text() == "earlier"
    chosen = [events(extract(path, "--container", *shlex.split(choice)))
              for choice in re.findall(r"--container (\S+) \(cgroup", refusal)]
    assert sorted(event["pid"] for (event,) in chosen) == sorted(pids)


def test_an_unknown_name_is_refused(host, tmp_path):
    for name in "shpo", "(host)":
        result = lookback("extract", host, "--container", name, "-o", tmp_path / "o", status=1)
        assert "'shop#1'" in result.stderr and not list(tmp_path.iterdir())


def test_a_copy_of_a_damaged_file_says_so(host, tmp_path):
    cut = tmp_path / "cut.lbk"
    cut.write_bytes(host.read_bytes()[:-4])
    lookback("extract", cut, "--container", "shop", "-o", tmp_path / "copy.lbk", status=1)
    assert "damaged" in lookback("report", tmp_path / "copy.lbk").stderr


@pytest.mark.timing
def test_real_neighbours_leave_no_trace(tmp_path, cgroups):
    """One neighbour runs the tenant's very file under another name, and starts first."""
    own = shutil.copy(program("busy_tenant.c"), tmp_path / "server")
    os.link(own, tmp_path / secret("link"))
    other = program("busy_tenant.c", "-DWORK=" + secret("function"), name=secret("binary"))
    script = "{}; {} & {} & {} & wait".format(*map(shlex.join, [
        cgroups.container(secret("twin"), tmp_path / secret("link"), secret("twin")),
        cgroups.container(secret("name"), other, secret("comm")),
        cgroups.container("shop", own),
        [str(other), secret("host")]]))
    host = record(tmp_path, "sh", "-c", script, flags=["--frequency", "999", "--faults", "1"])

    part = extract(host, "--container", "shop")
    assert_names(planted(part), set())
    assert planted(host) >= {secret(name).encode() for name in ("function", "comm", "twin", "host")}
    samples = events(part, "cpu")
    assert [sample["time"] for sample in samples] == [
        sample["time"] for sample in events(host, "cpu", "--container", "shop")]
    assert share(samples, lambda sample: "work" in sample["stack"]) > 0.5
    with checking_names():
        assert not re.search("0xffff[0-9a-f]{12}", lookback("events", part).stdout)
    assert_names({event["container"] for event in events(part) if "container" in event}, {"shop"})


def test_a_debug_file_names_a_stripped_program_at_a_fixed_address(tmp_path, cgroups):
    binary = compile_c(tmp_path / "chain", "-g", "-no-pie")
    split_debug_file(binary, tmp_path / "debug/chain.debug")
    host = record(tmp_path, *cgroups.container("shop", binary, "100"), flags=["-F", "999"])
    binary.unlink()
    samples = events(extract(host, "--container", "shop"), "cpu", "--debug-dir", tmp_path / "debug")
    assert any(sample["stack"][:3] == ["stir", "inner", "middle"] for sample in samples)


def test_the_arguments_of_perf_stay_behind(tmp_path):
    data = tmp_path / "perf.data"
    perf_record(data, "sh", "-c", "true", secret("password"))
    assert planted(data) and not planted(extract(data))
    assert info(extract(data))["properties"]["command"].endswith("perf")


def test_a_page_blames_the_outside(tmp_path):
    scene = Scene()
    victim, culprit = scene.thread("shop", 10), scene.thread(secret("name"), 20, born=4)
    scene.run(victim, 0, 10, "serve", share=0.3)
    scene.run(culprit, 4, 5, secret("function"))
    scene.event("wait", 4 * SECOND, task=victim, stack=scene.stack("main", "serve"),
                duration=900 * MS, state="runnable", cause="task", other=culprit)
    arguments = [scene.save(tmp_path / "host.lbk"), "--container", "shop"]
    assert b"SECRETnameZ" in output_of("view", tmp_path, *arguments, "--unredacted")
    page = output_of("view", tmp_path, *arguments)
    assert b"because of something outside" in page and b"SECRET" not in page


@pytest.mark.parametrize("command", [["extract"], ["view"], ["export", "--format", "trace"]])
@pytest.mark.parametrize("value, reason", [("db1", "only the start of the id of payroll"),
                                           ("shop*", "different tenants")])
def test_a_loose_value_does_not_hand_out_a_neighbour(tmp_path, command, value, reason):
    made = Composer()
    for number, (name, digits) in enumerate([("payroll", "db1"), ("shop-web", "aaa"),
                                             ("shopify", "bbb")], 1):
        container = made.container(name, number, runtime_id=digits + "0" * 61)
        made.samples(1, made.task(number, name, container), "main")
    words = *command, made.save(tmp_path / "a.lbk"), "-o", tmp_path / "out", "--container"
    assert reason in lookback(*words, value, status=1).stderr
    assert not (tmp_path / "out").exists()
    lookback(*words, "db1000000000")
