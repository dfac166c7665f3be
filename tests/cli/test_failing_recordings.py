"""Whichever call fails, the recorder goes on and reports the loss, or stops and says why."""
import contextlib
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cgroups import docker_id, write_docker_state
from support.failing_calls import Failures, check_each, names_cause, sample
from support.fleet import credentials_file
from support.marks import scene
from support.names import checking_names
from support.recorder import Recorder, info
from support.storage import StandIn
from support.tools import LOOKBACK, ROOT, events, lookback, program, running, share, wait_until

EARLIER = b"an earlier file"
OLD_HISTORY = ROOT / "tests/data/version1.history"


def fresh(directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(0o700)
    return directory


def earlier_file(directory):
    out = fresh(directory) / "out.lbk"
    out.write_bytes(EARLIER)
    return out


def with_old_history(directory):
    shutil.copy(OLD_HISTORY, fresh(directory) / "history")
    return directory


def assert_whole_or_says_why(snapshot, site, container=None):
    """The snapshot has what burn did, by name, or itself tells of a loss."""
    everything = events(snapshot)
    samples = [event for event in everything if event["stream"] == "cpu"]
    if len(samples) >= 20 and share(samples, lambda s: (
            s["comm"] == "burn" and {"burn", "main"} <= set(s["stack"])
            and container in (None, s["container"]))) > 0.5:
        return
    assert (any(event["stream"] == "gap" for event in everything)
            or any(names_cause(site, note) for note in info(snapshot)["notes"])), (
        "a silent loss", len(samples), samples and [samples[len(samples) // 2].get(field) for field
                                                    in ("comm", "container", "stack")])


@pytest.mark.timing
@pytest.mark.parametrize("count", [1, 10**9], ids=["once", "from then on"])
def test_run(tmp_path, count):
    failures = Failures(tmp_path)

    def run(site=None, count=1):
        out = earlier_file(tmp_path / "out")
        environment = {**failures.environment(site, count), "TMPDIR": str(out.parent)}
        result = lookback("run", "-F", 2000, "-o", out, "--", program("burn.c"), 30,
                          env=environment, status=None, timeout=30)
        assert result.returncode in (0, 1), (result.returncode, result.stderr)
        if result.returncode == 0:
            assert_whole_or_says_why(out, site)
        else:
            assert names_cause(site, result.stderr), result.stderr
            assert out.read_bytes() == EARLIER, "the earlier file is lost"
        for other in set(out.parent.iterdir()) - {out}:
            assert other.name.endswith("-rescued.lbk") and str(other) in result.stderr
            assert_whole_or_says_why(other, site)

    run()
    sites = failures.met()
    chosen = sample(sites, 3, risky=("write",) if count == 1 else ())
    check_each(chosen, lambda site: run(site, count))


@pytest.fixture
def old_events(tmp_path):
    lookback("recover", "--dir", with_old_history(tmp_path / "old"), "-o", tmp_path / "old.lbk")
    return events(tmp_path / "old.lbk")


@pytest.mark.timing
def test_record(tmp_path, cgroups, old_events):
    failures, log = Failures(tmp_path), tmp_path / "log"

    def session(process, directory, site):
        wait_until(lambda: "lookback: recording" in log.read_text() or process.poll() is not None,
                   "the recorder starts")
        if process.poll() is not None:
            assert process.returncode == 1 and names_cause(site, log.read_text()), (
                process.returncode, log.read_text())
            return
        subprocess.run(cgroups.container("web", program("burn.c"), 30), check=True)
        out = earlier_file(tmp_path / "out")
        first = lookback("snap", "--dir", directory, "-o", out, status=None)
        if first.returncode:
            assert names_cause(site, first.stderr) and out.read_bytes() == EARLIER, first.stderr
            lookback("snap", "--dir", directory, "-o", out)
        assert_whole_or_says_why(out, site, "web")
        process.send_signal(signal.SIGUSR2)
        wait_until(lambda: "-signal.lbk" in log.read_text() or "cannot save" in log.read_text(),
                   "the signal is answered")
        process.terminate()
        assert process.wait(30) == 0, log.read_text()

    def record(site=None):
        directory = with_old_history(tmp_path / "recorder")
        with log.open("w") as stderr, subprocess.Popen(
                [LOOKBACK, "record", "--cgroup", cgroups.root, "--dir", directory, "-F", "2000",
                 "--history-size", "1M"], stderr=stderr, env=failures.environment(site)) as process:
            try:
                session(process, directory, site)
            finally:
                process.kill()
        assert "Sanitizer" not in log.read_text(), log.read_text()
        saved = {path.name: events(path) for path in directory.glob("snapshots/*")}
        kept = [path.read_bytes() for path in directory.glob("history*")]
        assert old_events in saved.values() or OLD_HISTORY.read_bytes() in kept, (
            "the earlier history is lost", log.read_text())

    record()
    check_each(sample(failures.met(), 4, risky=("write", "read")), record)


@pytest.mark.timing
def test_a_runtimes_names_a_jits_names_marks_and_waits(tmp_path, cgroups):
    failures, identity = Failures(tmp_path), docker_id()
    write_docker_state(tmp_path, identity, "a-name-of-some-length")
    script = 'echo 10000000 1000 generated >/tmp/perf-$$.map; "$1" once; exec "$0" 30'
    command = cgroups.container(f"docker/{identity}", "env", "LOOKBACK_MARKS_WAIT_MS=500",
                                "sh", "-c", script, program("languages/jit.c"), *scene())

    def is_idle(pid):
        return " (jit) S " in Path(f"/proc/{pid}/stat").read_text()

    def check(snapshot, site):
        everything = events(snapshot)
        named = {(event["container"], event["image"]) for event in everything
                 if event.get("comm") == "jit"}
        with checking_names():
            assert named <= {("a-name-of-some-length", "shop:7"), (identity[:12], None),
                             (None, None), ("a-name-of-some-length", None)}, site
        lacking = {"a-name-of-some-length", "shop:7", "cpu generated", "wait main", "once"}
        lacking -= {name for names in named for name in names}
        for event in everything:
            lacking -= {event.get("name"),
                        *(f"{event['stream']} {frame}" for frame in event.get("stack") or ())}
        assert not lacking or site and (
            any(event["stream"] == "gap" for event in everything)
            or any(names_cause(site, note) for note in info(snapshot)["notes"])), lacking

    def record(site=None, with_tenant=True):
        with Recorder(fresh(tmp_path / "host"), "--cgroup", cgroups.root, "-F", 2000, "--waits",
                      "1ms", "--runtime-root", f"docker={tmp_path}", "--history-size", "1M",
                      env=failures.environment(site)) as host:
            if not with_tenant:
                return host.snap()
            with running(*command, stdin=subprocess.PIPE) as tenant:
                try:
                    wait_until(lambda: is_idle(tenant.pid), "the JIT has run")
                    host.ask("snap", "-o", tmp_path / "host/first.lbk", status=None)
                    check(host.snap(), site)
                finally:
                    Path(f"/tmp/perf-{tenant.pid}.map").unlink(missing_ok=True)

    record(with_tenant=False)
    elsewhere = set(failures.met())
    record()
    check_each(sample([site for site in failures.met() if site not in elsewhere], 4,
                      risky=("read",)), record)


@pytest.mark.timing
def test_triggers_uploads_and_metrics(tmp_path, cgroups):
    failures = Failures(tmp_path)

    def session(host, server, site):
        def is_told():
            return site and names_cause(site, host.log)

        def crash(name):
            subprocess.run(cgroups.container(name, program("burn.c"), 1, "segv"), cwd=tmp_path)

        def arrived(name):
            return any(f"-crash-{name}" in request.path for request in server.requests)

        def serves():
            with contextlib.suppress(OSError):
                return "lookback_" in host.scrape()

        crash("first")
        wait_until(lambda: arrived("first") or is_told(), "the crash is uploaded", 10)
        wait_until(lambda: serves() or is_told(), "metrics are served", 10)
        if not arrived("first") and "are off" not in host.log:
            crash("second")
            wait_until(lambda: arrived("first") or arrived("second"), "uploads go on", 10)
        saved = [path.read_bytes() for path in host.snapshots()]
        assert all(request.body in saved for request in server.requests), "a broken upload"

    def record(site=None, in_a_fleet=True):
        with StandIn() as server:
            flags = ["--upload", server.url, "--upload-credentials", credentials_file(tmp_path),
                     "--metrics", 0] * in_a_fleet
            host = Recorder(fresh(tmp_path / "host"), "--cgroup", cgroups.root, "--waits", "off",
                            "--after", 0, "--history-size", "1M", *flags,
                            env={**failures.environment(site), "no_proxy": "*"}, may_refuse=True)
            with host:
                if host.process.poll() is not None:
                    assert host.process.returncode == 1 and names_cause(site, host.log), host.log
                elif in_a_fleet:
                    session(host, server, site)

    record(in_a_fleet=False)
    elsewhere = set(failures.met())
    record()
    check_each(sample([site for site in failures.met() if site not in elsewhere], 6, risky=()),
               record)


def assert_saves_or_says_why(tmp_path, arguments, is_right):
    failures = Failures(tmp_path)

    def save(site=None):
        out = earlier_file(tmp_path / "out")
        result = lookback(*arguments, "-o", out, env=failures.environment(site), status=None)
        assert result.returncode in (0, 1) and list(out.parent.iterdir()) == [out], result
        if result.returncode:
            assert names_cause(site, result.stderr) and out.read_bytes() == EARLIER, result.stderr
        else:
            assert is_right(out) or "warning" in result.stderr and (
                names_cause(site, result.stderr) or "was damaged" in result.stderr), result.stderr

    save()
    check_each(sample(failures.met(), 20), save)


def test_recover(tmp_path, old_events):
    directory = with_old_history(tmp_path / "recorder")
    assert_saves_or_says_why(tmp_path, ["recover", "--dir", directory],
                             lambda out: out.read_bytes() == (tmp_path / "old.lbk").read_bytes())
    assert (directory / "history").read_bytes() == OLD_HISTORY.read_bytes()


def test_snap(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 2000) as recorder:
        subprocess.run(cgroups.container("web", program("burn.c"), 30), check=True)
        samples = events(recorder.snap(), "cpu")
        assert samples
        assert_saves_or_says_why(tmp_path, ["snap", "--dir", recorder.directory],
                                 lambda out: events(out, "cpu") == samples)
