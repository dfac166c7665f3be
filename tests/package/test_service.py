"""The Debian package's life under systemd. Each fixture goes on from the one before."""
import csv
import io
import re

import pytest

from support.names import assert_names
from support.podman import start_orders
from support.recorder import info
from support.tools import BUILD, events, program

pytestmark = [pytest.mark.timing, pytest.mark.xdist_group("guest")]

HELPERS = f"""
    patience=120
    show() {{ systemctl show --value --property "$1" lookback; }}
    shows() {{ [[ $(show "$1") == $2 ]]; }}
    # The guest has the files of the packages that it depends on, but not their records.
    install_package() {{ dpkg --install --force-depends {BUILD}/deb/lookback_*.deb >&2; }}
"""


@pytest.fixture(scope="module")
def running(host):
    return host.run(f"""
        {HELPERS}
        rm -f /usr/sbin/policy-rc.d
        install_package
        lookback status >&2
        systemctl show lookback >properties
        grep CapEff "/proc/$(show MainPID)/status" >capabilities
        {start_orders()}
        sh -c 'echo 10000000 1000 generated >/tmp/perf-$$.map; exec "$0" 600000' \\
            {program("languages/jit.c", "-static")} &
        snap() {{
            work "$orders" $! && mv "$(lookback snap)" default.lbk && has_names default.lbk &&
                lookback report default.lbk --comm jit | grep -E 'generated|anon'
        }}
        wait_until snap
        kill -KILL "$orders" $!

        # What works in the unit's own sandbox.
        sed 's/^Type=.*/Type=oneshot/; /^Restart=/d; /^Watchdog/d; /^ExecReload/d
             s,^ExecStart=.*,ExecStart=/usr/bin/lookback doctor --format csv,
             /^\\[Service/a StandardOutput=file:/run/doctor' \\
            /lib/systemd/system/lookback.service >/run/systemd/system/doctor.service
        systemctl start doctor
        cp /run/doctor sandboxed.csv
        journalctl --unit lookback >journal
    """, seconds=400)


def test_installing_starts_it_now_and_at_each_boot(running):
    properties = set(running.read("properties").splitlines())
    assert {"ActiveState=active", "UnitFileState=enabled", "Type=notify", "StatusText=recording",
            "WatchdogUSec=30s", f"MemoryMax={2**30}", "OOMScoreAdjust=-900"} <= properties
    assert "Started lookback.service" in running.read("journal")
    assert not re.search(r"lookback.service:\d", running.read("journal")), "a line was ignored"


def test_snap_needs_no_flags_and_has_a_containers_names(running):
    samples = events(running / "default.lbk", "cpu", "--container", "orders")
    assert_names({sample["comm"] for sample in samples if "serve" in sample["stack"]}, {"db"})
    assert not re.search("CAP_|cannot|without", " ".join(info(running / "default.lbk")["notes"]))


def test_it_reads_jit_maps_from_outside_its_own_tmp(running):
    samples = events(running / "default.lbk", "cpu", "--comm", "jit")
    assert ["generated"] in [sample["stack"][:1] for sample in samples]


def test_its_sandbox_and_few_capabilities_cost_no_feature(running):
    rows = csv.DictReader(io.StringIO(running.read("sandboxed.csv")))
    # The guest has no such hardware.
    assert {row["feature"] for row in rows if row["status"] != "ok"} == {"hardware-events", "rdma"}
    capabilities = {"DAC_READ_SEARCH": 2, "KILL": 5, "SETGID": 6, "SETUID": 7, "SYS_PTRACE": 19,
                    "SYS_ADMIN": 21, "SYSLOG": 34}
    assert int(running.read("capabilities").split()[1], 16) == sum(
        1 << bit for bit in capabilities.values())


@pytest.fixture(scope="module")
def reloaded(running, host):
    return host.run(f"""
        {HELPERS}
        show MainPID
        echo 'history = soon' >>/etc/lookback.conf
        systemctl reload lookback || touch refused
        show StatusText >complaint
        sed -i 's/= soon/= 7min/' /etc/lookback.conf
        systemctl reload lookback
        shows StatusText recording
        lookback status --format json >status.json
        show MainPID
    """)


def test_a_reload_takes_a_good_config_and_names_the_fault_in_a_bad_one(reloaded):
    assert len(set(reloaded.stdout.split())) == 1
    assert (reloaded / "refused").exists()
    assert "history: 'soon' is not a duration" in reloaded.read("complaint")
    assert str(420 * 10**9) in reloaded.read("status.json")


@pytest.fixture(scope="module")
def upgraded(reloaded, host):
    return host.run(f"""
        {HELPERS}
        # The metrics' server is the only one here. It refuses them, which is answer enough.
        printf 'push = http://127.0.0.1:9464\\npush-interval = 1s\\n' >>/etc/lookback.conf
        echo 'metrics = 9464' >>/etc/lookback.conf
        show MainPID
        install_package
        show MainPID
        wait_until /busybox wget -O metrics http://127.0.0.1:9464/metrics
        grep ^Uid "/proc/$(/busybox pidof lookback-metrics)/status" >user
        was_answered() {{ lookback status | grep 'refused: HTTP 404'; }}
        wait_until was_answered >/dev/null
        grep ^Uid "/proc/$(/busybox pidof lookback-push)/status" >pusher
        cp /etc/lookback.conf .
        cp /var/lib/lookback/snapshots/*-recovered.*.lbk before-upgrade.lbk
    """)


def test_an_upgrade_restarts_it_and_keeps_the_config_and_the_history(upgraded):
    assert len(set(upgraded.stdout.split()) - {"0"}) == 2
    assert upgraded.read("lookback.conf").endswith("metrics = 9464\n")
    assert "history = 7min\n" in upgraded.read("lookback.conf")
    assert events(upgraded / "before-upgrade.lbk", "cpu", "--container", "orders")


def test_nobody_serves_its_metrics(upgraded):
    assert "\nlookback_" in upgraded.read("metrics")
    assert set(upgraded.read("user").split()[1:]) == {"65534"}


def test_nobody_pushes_its_profiles(upgraded):
    assert set(upgraded.read("pusher").split()[1:]) == {"65534"}


@pytest.fixture(scope="module")
def revived(upgraded, host):
    return host.run(f"""
        {HELPERS}
        fed=$(show WatchdogTimestampMonotonic) stuck=$(show MainPID)
        wait_until shows WatchdogTimestampMonotonic "!($fed)"
        shows MainPID "$stuck"
        kill -STOP "$stuck"
        sleep 20
        wait_until shows MainPID "!($stuck|0)"
        wait_until shows ActiveState active
        lookback snap -o after.lbk
        journalctl --unit lookback >journal
        cp "$(ls /var/lib/lookback/snapshots/*-recovered.*.lbk | tail -1)" before-kill.lbk
    """, seconds=400, may_crash=True)


def test_the_watchdog_ends_a_stuck_recorder_and_its_history_is_saved(revived, upgraded):
    assert "Failed with result 'watchdog'" in revived.read("journal")
    saved = events(revived / "before-kill.lbk", "cpu")
    assert saved[0]["time"] > events(upgraded / "before-upgrade.lbk", "cpu")[-1]["time"]
    assert events(revived / "after.lbk")[-1]["time"] > saved[-1]["time"]


def test_a_purge_stops_it_and_leaves_only_the_snapshots(revived, host):
    result = host.run("""
        ls /var/lib/lookback/snapshots/* >before
        dpkg --purge lookback >&2
        systemctl is-active lookback || true
        find /var/lib/lookback /etc/lookback.conf /usr/bin/lookback ! -type d 2>/dev/null |
            sort >after || true
        rm -r /var/lib/lookback
    """)
    assert result.stdout == "inactive\n"
    assert result.read("after") == result.read("before")
