"""record --push, from the recorder to a receiver on loopback."""
import collections
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.cgroups import CgroupTree
from support.composer import MS, SECOND
from support.fleet import Host, children, has_ended, privileges
from support.marks import build_flags
from support.otlp import ACCEPTED, PATH, nanoseconds, partial_success, received, samples
from support.recorder import Recorder, info
from support.storage import StandIn
from support.tools import events, lookback, needs_root, program, running, wait_until

pytestmark = needs_root
TOKEN = "s3cr3t-t0ken"
CPU, OFF_CPU = "samples/count", "off_cpu/nanoseconds"


def environment(**variables):
    return {**os.environ, "no_proxy": "*",
            **{f"OTEL_{name}": str(value) for name, value in variables.items()}}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A few periods, of which the first meets an outage that echoes the headers."""
    directory, seen = tmp_path_factory.mktemp("push"), []
    hook = directory / "hook"
    hook.write_text(f"#!/bin/sh\ncd {directory}; env >env.new && mv env.new env\n")
    hook.chmod(0o755)
    worker = program("long_span.c", *build_flags("--cflags", "--libs"))

    def answer(request):
        if len(server.requests) > 1:
            return ACCEPTED
        return 503, {"Retry-After": 1, "Content-Type": "text/plain"}, request.headers["X-Key"]

    with StandIn(answer) as server, CgroupTree() as cgroups, Recorder(
            directory, "--cgroup", cgroups.root, "--push", "env", "--push-interval", "1s",
            "--hook", hook, "--after", 0, "--metrics", 0, "--history-size", "4MiB",
            "--history", "3s",
            env=environment(
                EXPORTER_OTLP_ENDPOINT=f"{server.origin}/otlp/", EXPORTER_OTLP_COMPRESSION="GZIP",
                EXPORTER_OTLP_HEADERS=f"Unused={TOKEN}",
                EXPORTER_OTLP_PROFILES_HEADERS=(
                    f"Authorization=Basic%20{TOKEN}==, X-Key = {TOKEN},\n"),
                RESOURCE_ATTRIBUTES='"region=eu%2Cwest, host.name=renamed"\r')) as host, running(
            *cgroups.container("idle", "sleep", 100)):
        subprocess.run(cgroups.container("crash", program("burn.c"), 30, "segv"), cwd=directory)
        subprocess.run(cgroups.container("shop", worker), check=True,
                       env={**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"})
        wait_until(lambda: host.status()["pushes"]["pushed"], "the outage is over")
        wait_until((directory / "env").exists, "the hook has run")
        processes = {Path(f"/proc/{pid}/comm").read_text().strip(): pid
                     for pid in [host.process.pid, *children(host.process)] if not has_ended(pid)}
        seen += [Path(f"/proc/{pid}/{name}").read_text() for name in ("environ", "cmdline")
                 for pid in processes.values()]
        seen += [host.ask("status").stdout, str(host.status()), host.scrape(),
                 (directory / "env").read_text(), str(info(host.snap()))]
        found = SimpleNamespace(status=host.status()["pushes"], metrics=host.metrics(),
                                privileges=privileges(processes["lookback-push"]))
        # It is in the last period only, and the sleeper is still waiting at the stop.
        subprocess.run(cgroups.container("last", program("burn.c"), 50), check=True)
        host.process.terminate()
        host.process.wait(60)
    return SimpleNamespace(**vars(found), host=host, requests=server.requests,
                           seen="".join(seen) + host.log, profiles=received(server.requests[1:]))


def test_each_event_is_pushed_once(run):
    def recorded(stream, column):
        sums = collections.Counter()
        for row in json.loads(run.host.ask("report", "--stream", stream, "--by", "container",
                                           "-f", "json").stdout):
            sums[row["container"] or "(host)"] += row[column]
        return sums

    pushed, waited = nanoseconds(run.profiles, OFF_CPU), recorded("wait", "total")
    assert nanoseconds(run.profiles, CPU) == recorded("cpu", "self_weight")
    assert "last" in nanoseconds(run.profiles, CPU)
    assert pushed["shop"] == waited["shop"] >= 2200 * MS
    assert 2 * SECOND < pushed["idle"] <= waited["idle"]
    assert "dropped" not in run.host.log


@pytest.mark.timing
def test_a_thread_that_is_stuck_is_pushed_before_it_wakes(run):
    last = max(each["time"] for each in run.profiles)
    earlier = [each for each in run.profiles if each["time"] < last]
    assert nanoseconds(earlier, OFF_CPU)["idle"] >= SECOND


def test_periods_follow_each_other(run):
    periods = sorted({(each["time"], each["time"] + each["duration"]) for each in run.profiles})
    assert len(periods) >= 2 and abs(periods[0][0] / SECOND - time.time()) < 600
    assert all(before[1] <= after[0] for before, after in zip(periods, periods[1:]))


def test_a_span_that_outlasts_its_period_is_linked(run):
    for kind in CPU, OFF_CPU:
        assert {(each["trace_id"], each["span_id"]) for each in samples(run.profiles, kind)
                if "in_span" in each["stack"]} == {("ab" + "0" * 29 + "1", "0" * 15 + "2")}


def test_the_variables_are_followed(run):
    request = run.requests[-1]
    assert request.path == "/otlp" + PATH
    assert [request.headers[name] for name in (
        "Content-Type", "Content-Encoding", "Authorization", "X-Key", "Unused")] == [
        "application/x-protobuf", "gzip", f"Basic {TOKEN}==", TOKEN, None]
    assert {(each["resource"]["region"], each["resource"]["host.name"])
            for each in run.profiles} == {("eu,west", "renamed")}


def test_an_outage_is_waited_out(run):
    first, second = run.requests[:2]
    assert first.body == second.body and second.time - first.time >= 1
    assert {"state": "ok", "outages": 1, "dropped": 0}.items() <= run.status.items()
    assert run.metrics['push_requests_total{outcome="outage"}'] == 1
    assert "HTTP 503" in run.host.log and "pushes work again" in run.host.log


def test_no_secret_leaks_and_the_companion_is_confined(run):
    assert all(text in run.seen for text in ("lookback-push", "LOOKBACK_TRIGGER", "OTEL_RESOURCE"))
    assert TOKEN not in run.seen
    assert run.privileges == ({"65534"}, 0, 1)


@pytest.mark.timing
def test_what_is_not_delivered_is_counted(tmp_path):
    """A refusal, a companion that is killed, a partial success, and a stop while nobody answers."""
    def answer(request):
        if len(server.requests) == 2:
            os.kill(next(pid for pid in children(host.process) if "push" in Path(
                f"/proc/{pid}/comm").read_text()), signal.SIGKILL)
        if len(server.requests) > 3:
            wait_until(lambda: host.process.poll() is not None, "the recorder has stopped")
        if len(server.requests) == 1:
            return 400, {"Content-Type": "text/plain"}, "too\x1b old\n"
        return partial_success(1, b"one is too large")

    with StandIn(answer) as server, CgroupTree() as cgroups, Host(
            tmp_path, cgroups, "--push", server.origin + PATH, "--push-interval", "1s",
            "--metrics", 0, env=environment(SERVICE_NAME=" cart\n")) as host, running(
            *cgroups.container("web", "sh", "-c",
                               f"while {program('burn.c')} 30; do sleep 0.1; done")) as work:
        wait_until(lambda: host.metrics()["push_rejected_profiles_total"], "a partial success")
        status, metrics, text = host.status()["pushes"], host.metrics(), host.ask("status").stdout
        wait_until(lambda: len(server.requests) > 3, "the receiver hangs")
        (cgroups.root / "cgroup.kill").write_text("1")
        work.wait()
        host.process.terminate()
        # The request would time out after 10 s.
        assert host.process.wait(8) == 0
    counts = [sum(each["value"] for each in samples(received([request])))
              for request in server.requests]
    assert server.requests[1].body == server.requests[2].body
    assert {request.path for request in server.requests} == {PATH}
    assert {each["resource"]["service.name"] for each in received(server.requests)} == {"cart"}
    assert {"dropped": counts[0], "pushed": counts[2], "rejected_profiles": 1, "refusals": 1,
            "outages": 1}.items() <= status.items()
    assert metrics['push_events_total{outcome="dropped"}'] == counts[0]
    assert f"{counts[2]} pushed, {counts[0]} dropped" in text
    assert " from the pushes: HTTP 400: too\\x1b old\n" in host.log
    assert "the recorder stopped before the receiver took them" in host.log
    told = [int(line.split()[2]) for line in host.log.splitlines() if ": dropped " in line]
    assert told[0] == counts[0]
    assert sum(told) + counts[2] == len(events(host.directory / "archive", "cpu"))


def test_the_variables_alone_push_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener, CgroupTree() as cgroups:
        with Host(tmp_path, cgroups, env=environment(
                EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{listener.getsockname()[1]}")) as host:
            subprocess.run(cgroups.container("web", program("burn.c"), 30), check=True)
            assert host.status()["pushes"] is None
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_what_the_specification_ignores_is_said(tmp_path):
    with StandIn(lambda request: ACCEPTED) as server, CgroupTree() as cgroups:
        with Host(tmp_path, cgroups, "--push", "env", env=environment(
                EXPORTER_OTLP_ENDPOINT=f"{server.origin}/unused", EXPORTER_OTLP_HEADERS="",
                EXPORTER_OTLP_PROFILES_ENDPOINT=f"{server.origin}/as/it/is/\n",
                EXPORTER_OTLP_TIMEOUT="10s", EXPORTER_OTLP_COMPRESSION="zip",
                EXPORTER_OTLP_PROTOCOL="grpc", EXPORTER_OTLP_PROFILES_PROTOCOL="pigeon",
                RESOURCE_ATTRIBUTES="a=1,b")) as host:
            subprocess.run(cgroups.container("web", program("burn.c"), 50), check=True)
    assert host.log.count("is ignored") == 4
    assert [request.path for request in server.requests] == ["/as/it/is/"]
    assert not any("a" in each["resource"] for each in received(server.requests))


@pytest.mark.parametrize("url, variables, cause", [
    ("env", {}, "OTEL_EXPORTER_OTLP_ENDPOINT is not set"),
    ("127.0.0.1:4318", {}, "must begin with https:// or http://"),
    (f"http://me:{TOKEN}@127.0.0.1", {}, "no password"),
    ("env", {"ENDPOINT": f"http://127.0.0.1/?key={TOKEN}"}, "ENDPOINT: the URL may have no"),
    (None, {"PROTOCOL": "grpc"}, "a protocol that lookback lacks"),
    (None, {"HEADERS": f"a=b,Bearer {TOKEN}"}, "item 2 of OTEL_EXPORTER_OTLP_HEADERS"),
    (None, {"HEADERS": f"Authorization: Basic {TOKEN}=="}, "not the name of a header"),
    (None, {"HEADERS": f"a={TOKEN}%0d%0aHost: b"}, "a character that no header may have"),
    (None, {"HEADERS": "content-length=0"}, "Content-Length is for lookback to set"),
    (None, {"HEADERS": "a=" + TOKEN * 2000}, "longer than 16 KiB"),
    (None, {"CLIENT_KEY": f"-----BEGIN KEY-----{TOKEN}"}, "must be the path of a file"),
    (None, {"CLIENT_KEY": __file__}, "needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"),
])
def test_a_bad_setting_is_refused_without_its_secret(tmp_path, url, variables, cause):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        message = lookback(
            "record", "--pid", os.getpid(), "--dir", tmp_path, "--push",
            url or f"http://127.0.0.1:{listener.getsockname()[1]}", status=2, timeout=30,
            env=environment(**{f"EXPORTER_OTLP_{name}": value
                               for name, value in variables.items()})).stderr
    assert cause in message and TOKEN not in message
