"""The image, run by podman as docs/reference/deployment.md says."""
import json
import re
from pathlib import Path

import pytest

from support.names import assert_names
from support.podman import start_orders
from support.tools import BUILD, ROOT, events

pytestmark = [pytest.mark.timing, pytest.mark.xdist_group("guest")]


def newer_seccomp_profile():
    """Debian's, with the rule for perf_event_open that containers/common has from 0.60."""
    profile = json.loads(Path("/usr/share/containers/seccomp.json").read_text())
    for rule in profile["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name != "perf_event_open"]
    profile["syscalls"].append({"names": ["perf_event_open"], "action": "SCMP_ACT_ALLOW",
                                "includes": {"caps": ["CAP_PERFMON"]}})
    return json.dumps(profile)


@pytest.fixture(scope="module")
def recorded(host):
    reference = (ROOT / "docs/reference/deployment.md").read_text()
    commands = re.search(r"```sh\n(podman load.*?)```", reference, re.DOTALL)[1]
    start, snap = commands.replace("build/", f"{BUILD}/").strip().rsplit("\n", 1)
    return host.run(f"""
        lookback() {{ {BUILD}/lookback-static "$@"; }}
        echo '{newer_seccomp_profile()}' >/etc/containers/seccomp.json
        trap 'rm /etc/containers/seccomp.json' EXIT
        {start}
        patience=180
        wait_until test -S /var/lib/lookback/control
        {start_orders()}
        snap() {{ work "$orders" && {snap} && has_names /var/lib/lookback/snapshots/incident.lbk; }}
        wait_until snap
        wait_until /busybox wget -O metrics http://127.0.0.1:9464/metrics
        kill -KILL "$orders"
        podman stop --time 60 lookback
        podman wait lookback >status
        podman logs lookback 2>log
        mv /var/lib/lookback/snapshots/incident.lbk .
        rm -r /var/lib/lookback
    """, seconds=500)


def test_it_records_another_container_by_name(recorded):
    samples = events(recorded / "incident.lbk", "cpu", "--container", "orders")
    assert_names({sample["comm"] for sample in samples if "serve" in sample["stack"]}, {"db"})


def test_it_lacks_nothing_and_stops_cleanly(recorded):
    assert "lookback: recording the whole host" in recorded.read("log")
    assert not re.search("CAP_|cannot|without", recorded.read("log"))
    assert recorded.read("status") == "0\n"


def test_it_serves_metrics(recorded):
    assert "\nlookback_" in recorded.read("metrics")
