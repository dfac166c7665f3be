"""/metrics, as promtool, a real Prometheus and unfriendly clients find it."""
import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest

from support.fleet import Host, has_ended, privileges
from support.rdma import set_counters
from support.storage import STORED, StandIn, free_ports, refusal
from support.tools import ROOT, events, lookback, need, program, wait_until

RULES = ROOT / "packaging/prometheus"


def address(host):
    url = urllib.parse.urlsplit(host.metrics_url)
    return url.hostname, url.port


def request(where, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection(*where, timeout=30)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def descriptors(pid):
    """The kind of each, or its path."""
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(re.sub(r":\[\d+]", "", os.readlink(path)))
    return found


def once(host, name, value):
    """All the metrics, once that one has that value."""
    return wait_until(lambda: (found := host.metrics())[name] == value and found,
                      f"{name} is {value}")


def test_each_alert_has_a_case_that_passes():
    subprocess.run([need("promtool"), "test", "rules", RULES / "alerts_test.yml"], check=True)
    assert set(re.findall(r"alert: (\w+)", (RULES / "alerts.yml").read_text())) == set(
        re.findall(r"- alertname: (\w+)", (RULES / "alerts_test.yml").read_text()))


@pytest.mark.timing
def test_they_count_what_happened_and_name_nobody(tmp_path, cgroups):
    with StandIn(lambda put: refusal(403, "No") if "-globex." in put.path else STORED) as server, \
            Host(tmp_path, cgroups, "--metrics", 0, "--cooldown", "1h", "-F", 499,
                 "--push", server.origin, upload=server.url) as host:
        assert address(host)[0] == "127.0.0.1"
        for name in "acme", "acme", "globex":
            host.crash(name)
        subprocess.run(cgroups.container("acme", program("burn.c"), 50), check=True)
        host.uploads(uploaded=1, state="refused")
        host.ask("pause")
        once(host, "paused", 1)
        host.ask("resume")
        found, status, text = once(host, "paused", 0), host.status(), host.scrape()
    assert {name: value for name, value in found.items() if "trigg" in name and value} == {
        'triggers_total{kind="crash",outcome="saved"}': 2,
        'triggers_total{kind="crash",outcome="suppressed"}': 1}
    assert found['events_total{stream="cpu"}'] == status["streams"]["cpu"]["events"] > 0
    assert found['gaps_total{stream="all"}'] == 1
    assert found["sampling_frequency_hertz"] == found["configured_frequency_hertz"] == 499
    assert abs(found["start_time_seconds"] - time.time()) < 600
    assert found["upload_queue_bytes"] == host.snapshots("*-globex.*")[0].stat().st_size
    assert [found[f"upload_{name}"] for name in (
        "queue_snapshots", "refused", 'attempts_total{outcome="stored"}',
        'attempts_total{outcome="refused"}', "lost_snapshots_total")] == [1, 1, 1, 1, 0]
    assert not re.search(f"acme|globex|burn|{cgroups.name}|incidents|127\\.0", text)

    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)
    names = set(re.findall(r"# TYPE (\w+)", text))
    reference = (ROOT / "docs/reference/metrics.md").read_text()
    assert names == set(re.findall(r"`(lookback_\w+)", reference))
    assert names >= set(re.findall(r"lookback_\w+", (RULES / "alerts.yml").read_text()))


@pytest.mark.timing
def test_nothing_moves_with_an_rdma_counter(tmp_path, cgroups):
    def without_clocks():
        return {name: value for name, value in host.metrics().items()
                if name not in ("history_covered_seconds", "loop_silent_seconds",
                                "archive_covered_seconds", "archive_whole_seconds")}

    def raise_counter(value):
        count = len(host.status()["triggers"])
        set_counters(tmp_path, {counter: value})
        wait_until(lambda: host.snap() and len(host.status()["triggers"]) > count, "it triggers")

    counter = "mlx5_0/ports/1/hw_counters/packet_seq_err"
    set_counters(tmp_path, {counter: 40})
    with StandIn(lambda _: refusal(403, "No") if server.requests[1:] else STORED) as server, Host(
            tmp_path, cgroups, "--metrics", 0, "--sysfs", tmp_path, "--quota", 1,
            upload=server.url) as host:
        wait_until(lambda: "rdma" in str(events(host.snap(), "counter")), "the counter is read")
        before = without_clocks()
        for value, uploads in (47, {"uploaded": 1}), (60, {"refusals": 1}), (99, {"lost": 1}):
            raise_counter(value)
            host.uploads(**uploads)
            time.sleep(1.1)  # a level must have fallen before it is reached again
            host.snap()
        os.rename(tmp_path / "class/infiniband/mlx5_0", tmp_path / "unplugged")
        wait_until(lambda: any("RDMA" in gap["reason"] for gap in events(host.snap(), "gap")),
                   "the device is missed")
        covered = host.status()["covered"] // 10**9
        wait_until(lambda: host.metrics()["history_covered_seconds"] > covered, "they are fresh")
        assert without_clocks() == before
        assert not re.search("rdma|mlx|packet_seq", host.scrape(), re.IGNORECASE)


@pytest.mark.timing
def test_prometheus_sees_a_stuck_loop_and_what_that_lost(tmp_path, cgroups):
    def api(path):
        with contextlib.suppress(OSError):
            status, body = request(("127.0.0.1", port), f"/api/v1/{path}")
            return json.loads(body)["data"] if status == 200 else None

    def holds(expression):
        return (api("query?" + urllib.parse.urlencode({"query": expression})) or {}).get("result")

    [port] = free_ports(1)
    with Host(tmp_path, cgroups, "--metrics", 0, "-F", 5000,
              "--ring-budget", f"{os.cpu_count()}MiB") as host:
        (tmp_path / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES / "alerts.yml")],
            "scrape_configs": [{"job_name": "lookback",
                                "static_configs": [{"targets": ["%s:%d" % address(host)]}]}]}))
        prometheus = subprocess.Popen(
            [need("prometheus"), f"--config.file={tmp_path}/prometheus.yml", "--log.level=error",
             f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address=127.0.0.1:{port}"])
        try:
            host.process.send_signal(signal.SIGSTOP)
            subprocess.run(cgroups.container("web", program("burn.c"), 500), check=True)
            wait_until(lambda: holds("lookback_loop_silent_seconds >= 2 and up == 1"),
                       "the stall shows", 90)
            host.process.send_signal(signal.SIGCONT)
            wait_until(lambda: holds("lookback_loop_silent_seconds == 0"), "it has passed")
            wait_until(lambda: holds('lookback_lost_events_total{stream="cpu"} > 0'), "a loss")
            host.crash()
            wait_until(lambda: holds('ALERTS{alertname="LookbackSnapshotSaved",kind="crash"}'),
                       "the alert fires")
            assert {rule["health"] for rule in api("rules")["groups"][0]["rules"]} == {"ok"}
        finally:
            prometheus.kill()
            prometheus.wait()


@pytest.mark.timing
def test_slow_clients_cost_the_recorder_nothing_and_keep_no_scraper_out(tmp_path, cgroups):
    def sockets(pid):
        return descriptors(pid).count("socket")

    with Host(tmp_path, cgroups, "--metrics", "localhost:0") as host, \
            contextlib.ExitStack() as clients:
        [server] = host.companions()
        before = sockets(host.process.pid)
        for _ in range(200):
            client = clients.enter_context(socket.create_connection(address(host), 30))
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\nX-Slow: ")
        assert request(address(host), "/metrics")[0] == 200
        client.sendall(b"still here\r\n\r\n")  # so the scraper did not wait for it to time out
        assert client.recv(15) == b"HTTP/1.1 200 OK"
        assert sockets(host.process.pid) == before and sockets(server) < 100
        assert set(descriptors(server)) == {"socket", "anon_inode:[eventpoll]", str(host.log_path)}
        assert not Path(f"/proc/{server}/environ").read_bytes().strip(b"\0")
        assert privileges(server) == ({"65534"}, 0, 1)
        host.crash()
        assert host.snapshots()
        assert request(address(host), "/")[0] == 404
        assert request(address(host), "/metrics", "POST")[0] == 405
        assert request(address(host), "/metrics?x=1", "HEAD") == (200, "")


@pytest.mark.timing
def test_the_server_is_restarted_and_ends_with_the_recorder(tmp_path, cgroups):
    with Host(tmp_path, cgroups, "--metrics", ":0") as host:
        os.kill(host.companions()[0], signal.SIGKILL)
        assert host.metrics()["paused"] == 0
        [server], (ip, port) = host.companions(), address(host)
        taken = lookback("record", "--cgroup", cgroups.root, "--dir", tmp_path / "other",
                         "--metrics", port, status=1)
        assert f"cannot listen on 127.0.0.1:{port}: address already in use" in taken.stderr.lower()
        assert "had died" in host.log
        host.kill()
    with Host(tmp_path, cgroups, "--metrics", f"{ip}:{port}") as host:
        assert host.metrics()["paused"] == 0 and has_ended(server)


def test_another_address_is_taken_at_its_word(tmp_path, cgroups):
    with Host(tmp_path, cgroups, "--metrics", "127.0.0.2:0") as host:
        assert address(host)[0] == "127.0.0.2" and host.metrics()["paused"] == 0
        assert "upload" not in host.scrape()


@pytest.mark.parametrize("text", ["", "65536", "127.0.0.1", "example:80", "[:80", "[]:80", "[::1]"])
def test_a_bad_address_is_refused(text):
    said = lookback("record", "--metrics", text, status=2).stderr
    assert "is not PORT or IP-ADDRESS:PORT" in said
