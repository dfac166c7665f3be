"""report and export on several snapshots, and on directories of them."""
import json
import os
import re
import resource
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.composer import ABSENT, MS, SECOND, START, WALL_START, Composer
from support.recorder import Recorder
from support.tools import LOOKBACK, events, lookback, need, needs_root, program, wait_until

UTC = {**os.environ, "TZ": "UTC"}


def report(*arguments, **options):
    return json.loads(lookback("report", *arguments, "--format", "json", **options).stdout)


def samples_by(key, *arguments, **options):
    rows = report(*arguments, "--by", key, **options)
    assert len({row[key] for row in rows}) == len(rows)
    return {row[key]: row["self_samples"] for row in rows if row["self_samples"]}


def window(since, until, host="node-1", wall=WALL_START):
    """An empty snapshot of these seconds of a recorder that started at `wall`."""
    it = Composer(host=host, wall=wall)
    it.lines[0] = f"covered {START + since * SECOND} {START + until * SECOND}"
    return it


def snap(path, since, until, **recorder):
    """Each second, web has two samples and db has one."""
    it = window(since, until, **recorder)
    web = it.task(10, "nginx", it.container("web", 71, image="nginx:1"), cgroup="/web")
    db = it.task(20, "postgres", it.container("db", 72, image="postgres:15"), cgroup="/db")
    copy = it.frame("copy", kernel=True, offset=0xffffffff81000010)
    for second in range(since, until):
        it.samples(2, web, "main", copy, time=second * SECOND)
        it.samples(1, db, "main", "sort", time=second * SECOND)
    path.parent.mkdir(parents=True, exist_ok=True)
    return it.save(path)


def extract(source, name, *filters):
    lookback("extract", source, *filters, "-o", source.with_name(name))
    return source.with_name(name)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """node-1 covers 23:59:55 to 00:00:15. node-2 has the same monotonic times an hour later."""
    top = tmp_path_factory.mktemp("fleet")
    for since, until in (0, 10), (5, 15), (8, 20):
        snap(top / f"node-1/2026-03-01/{since}.lbk", since, until)
    snap(top / "node-2/2026-03-02/0.lbk", 0, 10, host="node-2", wall=WALL_START + 3600 * SECOND)
    return top


def test_a_directory_by_host_and_by_image(fleet):
    assert samples_by("host", fleet) == {"node-1": 60, "node-2": 30}
    assert samples_by("image", fleet) == {"nginx:1": 60, "postgres:15": 30}
    result = lookback("report", fleet, env=UTC)
    assert result.stdout.startswith("90 cpu samples, from 4 files of 2 hosts, "
                                    "2026-03-01T23:59:55.0+00:00 to 2026-03-02T01:00:05.0+00:00")
    assert "IMAGE" in result.stdout
    assert result.stderr == "lookback: the files overlap: 36 repeated events were left out\n"
    assert re.search("shop matches nothing in this set of 4 files, which has (db|web), ",
                     lookback("report", fleet, "--container", "shop").stderr)


@pytest.mark.parametrize("times, expected", [
    (["--since", "-4s"], {"node-2": 12}),
    (["--until", "+6.5s"], {"node-1": 21}),
    (["--since", "00:00:10", "--until", "00:59:56.5"], {"node-1": 15, "node-2": 6}),
    (["--since", "2026-03-02T01:00:04Z"], {"node-2": 3}),
    (["--since", "1772413204"], {"node-2": 3}),
    (["--since", "1772413204000"], {"node-2": 3}),
    (["--since", "Mar  2 01:00:04"], {"node-2": 3}),
])
def test_a_time_is_one_instant_for_every_host(fleet, times, expected):
    assert samples_by("host", fleet, *times, env=UTC) == expected


def test_times_that_fit_no_single_instant(fleet, tmp_path):
    assert "other hosts" in lookback("report", fleet, "--since", START, status=2).stderr
    assert samples_by("host", fleet / "node-1", "--since", START + 19 * SECOND) == {"node-1": 3}
    # 00:30 is covered only on the earlier day, but has to follow --since.
    snap(tmp_path / "first.lbk", 0, 10)
    snap(tmp_path / "second.lbk", 86400, 86407)
    assert samples_by("host", tmp_path, "--since", "00:00", "--until", "00:30",
                      env=UTC) == {"node-1": 6}


def test_copies_and_extracts_add_only_what_is_new(tmp_path):
    early, late = snap(tmp_path / "early.lbk", 0, 10), snap(tmp_path / "late.lbk", 5, 15)
    tenant = extract(late, "tenant.lbk", "--container", "db")
    thread = extract(late, "thread.lbk", "--pid", 10, "--since", "+2s")
    assert samples_by("container", early, early) == {"web": 20, "db": 10}
    assert samples_by("container", tenant, thread, late) == {"web": 20, "db": 10}
    assert samples_by("container", tenant, early) == {"web": 20, "db": 15}
    assert samples_by("container", thread, early) == {"web": 30, "db": 10}
    assert samples_by("container", thread, tenant) == {"web": 16, "db": 10}
    # The extract names no host and renumbers its containers; its source knows better.
    assert samples_by("host", tenant, early) == {"node-1": 35}
    assert {row["instance"] for row in report(tenant, early, "--by", "container")} == {71, 72}
    with open(late, "rb") as piped:
        assert samples_by("host", early, "-", stdin=piped) == {"node-1": 45}


def test_look_alikes_are_matched_one_to_one(tmp_path):
    for name, count in ("a", 2), ("b", 5), ("c", 3):
        it = window(0, 10)
        for _ in range(count):
            it.samples(1, it.task(-1, ""), "main")
        it.samples(1, it.task(ord(name), name), "main")
        it.save(tmp_path / f"{name}.lbk")
    assert samples_by("host", tmp_path) == {"node-1": 5 + 3}


def test_a_step_of_the_wall_clock_keeps_a_recorder_whole(tmp_path):
    step = f"clock {START + 6 * SECOND} {WALL_START + 100 * SECOND}"
    for name, since, until in ("a", 0, 5), ("b", 7, 12), ("c", 3, 9):
        it = window(since, until, wall=WALL_START if since < 6 else None)
        it.lines += [step] * (until > 6)
        for second in range(since, until):
            it.samples(1, it.task(1, "app"), "main", time=second * SECOND)
        it.save(tmp_path / f"{name}.lbk")
    assert samples_by("host", tmp_path) == {"node-1": 12}


def test_folded_counts_allow_for_each_hosts_rate(tmp_path):
    for rate in 25, 100:
        it = Composer(host=f"at-{rate}", frequency=str(rate))
        it.samples(rate, it.task(1, "app"), "main", weight=SECOND // rate)
        it.save(tmp_path / f"{rate}.lbk")
    assert lookback("report", tmp_path, "--by", "host", "--format", "folded").stdout == (
        "at-100;main 100\nat-25;main 100\n")


def test_two_recorders_of_one_host_are_warned_of(tmp_path):
    snap(tmp_path / "a.lbk", 0, 10)
    snap(tmp_path / "b.lbk", 0, 10, wall=WALL_START + 1)
    result = lookback("report", tmp_path)
    assert result.stdout.startswith("60 cpu samples")
    assert "are from different recorders" in result.stderr


def test_a_name_that_came_late_holds_in_earlier_files(tmp_path):
    for since, name in (0, "cafe01"), (10, "web"):
        it = window(since, since + 10)
        box = it.container(name, 5, cgroup="/c", runtime_id="cafe0123")
        it.samples(3, it.task(1, "app", box), "main", time=since * SECOND)
        it.save(tmp_path / f"{since}.lbk")
    assert samples_by("container", tmp_path, "--container", "web") == {"web": 6}


def test_what_was_ongoing_counts_once_and_whole(tmp_path):
    for name, since, until, end in ("early", 0, 10, 10), ("late", 5, 15, 12):
        it = window(since, until)
        lasting = {"task": it.task(1, "app"), "duration": (end - 2) * SECOND, "cpu": since,
                   "ongoing": end == until}
        it.event("wait", 2 * SECOND, state="io", stack=it.stack("main", "fsync"), **lasting)
        it.event("mark", 2 * SECOND, kind="span", name="save", **lasting)
        it.save(tmp_path / f"{name}.lbk")
    # This one covers less than the early file, and still has the better version.
    part = extract(tmp_path / "late.lbk", "part.lbk", "--until", "+1s")
    for files, covered in ([tmp_path], 10), ([tmp_path / "early.lbk", part], 8):
        [wait] = report(*files, "--stream", "wait")
        assert (wait["count"], wait["ongoing"]) == (1, 0)
        assert (wait["longest"], wait["total"]) == (10 * SECOND, covered * SECOND)
        [span] = report(*files, "--stream", "mark")
        assert (span["count"], span["ongoing"], span["total"]) == (1, 0, 10 * SECOND)


def test_a_wait_whose_start_was_revised_is_still_one(tmp_path):
    for name, until, waits in ("a", 5, [(0, 4), (4, 5)]), ("b", 9, [(1, 4), (6, 7)]):
        it = window(0, until)
        for start, end in waits:
            it.event("wait", start * SECOND, task=it.task(1, "app"),
                     duration=(end - start) * SECOND)
        it.save(tmp_path / f"{name}.lbk")
    [row] = report(tmp_path, "--stream", "wait", "--view", "profile")
    assert (row["self_samples"], row["self_weight"]) == (3, 5 * SECOND)


def test_gaps_count_once_in_one_warning(tmp_path):
    for name, host, gaps in ("a", "x", [6]), ("b", "x", [6, 8]), ("c", "x", [2]), ("d", "y", [6]):
        it = window(0, 10, host=host, wall=WALL_START + (host == "y") * SECOND)
        it.samples(1, it.task(1, "app", it.container("web", 9)), "main")
        for second in gaps:
            it.gap(second * SECOND, MS, "ring full", lost="cpu", count=10, cpu=1)
        it.save(tmp_path / f"{name}.lbk")
    extract(tmp_path / "b.lbk", "0.lbk", "--container", "web")
    rows = report(tmp_path, "--stream", "gap")
    assert [(row["host"], (row["time"] - START) // SECOND, row["count"]) for row in rows] == [
        ("x", 2, 10), ("x", 6, 10), ("y", 6, 10), ("x", 8, 10)]
    assert re.search(r"and 3 more files lost 40 cpu events in 4 gaps from 2026.*: ring full",
                     lookback("report", tmp_path).stderr)


def test_counters_run_on_across_files_but_not_across_holes(tmp_path):
    for host, since, until in ("x", 0, 10), ("x", 5, 20), ("x", 50, 60), ("y", 0, 10):
        it = window(since, until, host=host)
        for second in range(since, until + 1):
            it.event("counter", second * SECOND, source="rdma", name="sent", value=second * 7,
                     port=ABSENT)
        it.save(tmp_path / f"{host}{since}.lbk")
    assert [(row["host"], row["readings"], row["first"], row["last"], row["increase"],
             row["per_second"]) for row in report(tmp_path, "--stream", "counter")] == [
        ("x", 32, 0, 420, 210, 7), ("y", 11, 0, 70, 70, 7)]


def test_a_mapping_is_shown_as_last_seen(tmp_path):
    for host, since, megabytes in ("x", 0, 8), ("x", 5, 16), ("y", 0, 4):
        it = window(since, since + 10, host=host)
        it.event("region", (since + 9) * SECOND, task=it.task(1, "app"), address=1 << 30,
                 size=64 << 20, mapping="[heap]", basis=1, small_bytes=megabytes << 20)
        it.save(tmp_path / f"{host}{since}.lbk")
    assert [(row["host"], row["small_bytes"] >> 20)
            for row in report(tmp_path, "--huge-pages")] == [("x", 16), ("y", 4)]


def test_what_else_a_directory_holds(tmp_path):
    assert "no snapshot to read" in lookback("report", tmp_path, status=1).stderr
    snap(tmp_path / "a.LBK", 0, 1)
    snap(tmp_path / "deep/er/renamed", 1, 2)
    whole = snap(tmp_path / ".lookback-staged", 2, 3).read_bytes()
    (tmp_path / "b.lbk.part").write_bytes(whole[:-20])
    (tmp_path / "notes.txt").write_text("not a recording")
    (tmp_path / "deep/circle").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.lbk")
    lookback("export", tmp_path / "a.LBK", "--format", "perf", "-o", tmp_path / "perf.data")
    result = lookback("report", tmp_path)
    assert result.stdout.startswith("6 cpu samples, from 2 files, ")
    assert sorted(re.findall(r"skipped \S+/([\w.]+)", result.stderr)) == ["b.lbk.part", "perf.data"]

    (tmp_path / "cut.lbk").write_bytes(whole[:-20])
    (tmp_path / "empty.lbk").touch()
    result = lookback("report", tmp_path, status=1)
    assert result.stdout.startswith("9 cpu samples, from 3 files, ")
    assert "cut.lbk: the snapshot is cut short" in result.stderr
    assert "cut.lbk is damaged" in result.stderr and "empty.lbk: it is empty" in result.stderr
    assert not lookback("report", tmp_path / "a.LBK", tmp_path / "empty.lbk", status=1).stdout


@pytest.mark.parametrize("removed, said", [("a", "1 file could not be read"), ("*", "none can")])
def test_files_that_go_while_they_are_being_read(tmp_path, removed, said):
    """A recorder's quota removes old snapshots. Opening the output holds lookback up meanwhile."""
    for number, name in enumerate("ab"):
        snap(tmp_path / f"dir/{name}.lbk", number, number + 1)
    os.mkfifo(tmp_path / "out")
    with subprocess.Popen([LOOKBACK, "export", tmp_path / "dir", "-f", "speedscope", "-o",
                           tmp_path / "out"], stderr=subprocess.PIPE, text=True) as export:
        wait_until(lambda: Path(f"/proc/{export.pid}/wchan").read_text() in
                   ("wait_for_partner", "fifo_open"), "it has listed the files")
        for path in tmp_path.glob(f"dir/{removed}.lbk"):
            path.unlink()
        (tmp_path / "out").read_bytes()
        assert said in export.stderr.read()
    assert export.returncode == 1


def test_more_files_than_descriptors(tmp_path):
    first = snap(tmp_path / "0.lbk", 0, 10)
    for number in range(1, 100):
        shutil.copy(first, tmp_path / f"{number}.lbk")
    assert samples_by("host", tmp_path, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (16, 16))) == {"node-1": 30}


@pytest.mark.timing
@needs_root
def test_real_snapshots_add_up_to_the_last(tmp_path):
    """A child burns while its shell waits for it, and every snapshot holds all before it."""
    with subprocess.Popen(["sh", "-c", f"read go; {program('burn.c')} 600; read stop"],
                          stdin=subprocess.PIPE, bufsize=0) as shell:
        with Recorder(tmp_path, "--pid", shell.pid) as recorder:
            shell.stdin.write(b"\n")
            counts = set()
            wait_until(lambda: counts.add(len(events(recorder.snap(), "cpu")))
                       or len(counts) > 2, "three snapshots differ")
            last = recorder.snap()

    for stream, field in ("cpu", "self_samples"), ("wait", "count"):
        together = report(*tmp_path.glob("snap-*.lbk"), "--stream", stream, "--by", "process")
        counted = sum(event.get("count", 1) for event in events(last, stream))
        assert sum(row[field] for row in together) == counted > 0


def exported(format, *arguments):
    return subprocess.run([LOOKBACK, "export", *arguments, "--format", format, "-o", "-"],
                          capture_output=True, check=True, env=UTC).stdout


def test_pprof_has_hosts_and_images(fleet, tmp_path):
    def pprof(view, *flags):
        (tmp_path / "out").write_bytes(exported("pprof", fleet, *flags))
        return subprocess.run([need("go"), "tool", "pprof", "-sample_index=samples", view,
                               tmp_path / "out"], capture_output=True, text=True, check=True).stdout

    def tags(*flags):
        found = re.findall(r"([\d.]+) \(.*%\): (.*)", pprof("-tags", *flags))
        return {value: float(count) for count, value in found}

    expected = {"node-1": 60, "node-2": 30, "nginx:1": 60, "postgres:15": 30}
    assert tags().items() > expected.items()
    assert tags("--by", "host,image") == expected
    assert re.search(r" 60 +copy\s+main\s+nginx:1\n-", pprof("-traces", "--by", "image"))


def test_speedscope_has_a_profile_for_each_group(fleet):
    def totals(*flags):
        return {profile["name"]: profile["weights"]
                for profile in json.loads(exported("speedscope", fleet, *flags))["profiles"]}

    assert {name: sum(weights) for name, weights in totals().items()} == {
        "node-1, cpu": 60000, "node-2, cpu": 30000}
    assert totals("--by", "image") == {"nginx:1, cpu": [60000], "postgres:15, cpu": [30000]}
    assert list(totals("--pid", "999").values()) == [[]]


def test_a_trace_puts_hosts_on_one_clock(fleet):
    trace = json.loads(exported("trace", fleet))
    names = {event["pid"]: event["args"]["name"] for event in trace["traceEvents"]
             if event.get("name") == "process_name"}

    def seconds(process):
        return [event["ts"] / 1e6 for event in trace["traceEvents"]
                if event.get("name") == "sample" and names[event["pid"]] == process]

    assert trace["otherData"]["start"] == "2026-03-01T23:59:55.000000000+00:00"
    assert seconds("node-1: db") == list(range(20))
    assert seconds("node-2: db") == list(range(3600, 3610))


def test_perf_takes_one_recorder(fleet, tmp_path):
    (tmp_path / "perf.data").write_bytes(exported("perf", fleet / "node-1"))
    assert Counter(event["pid"] for event in events(tmp_path / "perf.data")) == {10: 40, 20: 20}


@pytest.mark.parametrize("flags, cause", [
    (["--format", "perf"], "from 2 recorders"),
    (["--format", "trace", "--by", "host"], "--by does not apply"),
    (["--format", "pprof", "--by", "function"], "takes no function"),
])
def test_exports_that_make_no_sense_are_refused(fleet, tmp_path, flags, cause):
    assert cause in lookback("export", fleet, *flags, "-o", tmp_path / "out", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_an_export_never_replaces_one_of_its_files(fleet):
    assert "being read" in lookback("export", fleet, "--format", "pprof", "-o",
                                    fleet / "node-1/2026-03-01/5.lbk", status=2).stderr


def test_a_tenants_export_counts_each_event_and_container_once(tmp_path):
    for since, until in (0, 4), (2, 6), (20, 24):
        snap(tmp_path / f"{since}.lbk", since, until)
    result = lookback("export", tmp_path, "--container", "web", "--since", "+1s", "--by",
                      "container", "-f", "speedscope", "-o", "-")
    assert [(profile["name"], profile["endValue"])
            for profile in json.loads(result.stdout)["profiles"]] == [("web, cpu", 18 * 1000)]
    assert "node-" not in result.stdout and "sort" not in result.stdout
