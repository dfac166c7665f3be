"""Thinning, and what readers make of its results, on composed and simulated recordings."""
import collections
import json
import random
import subprocess

import pytest

from support.composer import ABSENT, MS, SECOND, START
from support.failing_calls import Failures, check_each, names_cause, sample
from support.scene import PERIOD, Scene
from support.tools import BUILD, lookback

SECONDS = 120


def thin(size, target, *sources):
    with open(target, "wb") as file:
        subprocess.run([BUILD / "bench/thin", str(int(size)), *sources], stdout=file, check=True)
    return target


def events(path, stream, *options):
    return [json.loads(line) for line in
            lookback("events", path, "--stream", stream, *options).stdout.splitlines()]


def as_json(*arguments):
    return json.loads(lookback(*arguments, "--format", "json").stdout)


def folded(*arguments):
    lines = lookback("report", *arguments, "--format", "folded").stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def sums(rows, key):
    totals = collections.Counter()
    for row in rows:
        totals[key(row)] += row["weight"]
    return totals


def at(second):
    return str(START + int(second * SECOND))


def between(rows, since, until):
    return [row for row in rows if since * SECOND <= row["time"] - START < until * SECOND]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """`loud` runs on four CPUs, bursts at 60 s, stalls at 80 s and crashes at 100 s."""
    scene, chance = Scene(SECONDS, triggers=at(30)), random.Random(1)
    loud = [scene.thread("loud", 10, 10 + cpu) for cpu in range(4)]
    for cpu, task in enumerate(loud):
        for time in range(0, SECONDS * SECOND - MS, PERIOD):
            chore = f"chore_{min(chance.randrange(30), chance.randrange(30))}"
            bursts = cpu == 0 and 60 * SECOND <= time < 62 * SECOND
            scene.event("cpu", time + chance.randrange(MS), task=task, cpu=cpu, weight=PERIOD,
                        stack=scene.stack("main", "compact" if bursts else chore))
    idler = scene.thread("loud", 10, 20)
    for time in range(0, SECONDS * SECOND, 40 * MS):
        length = chance.randrange(10 * MS, 39 * MS)
        scene.event("wait", time, task=idler, duration=length, weight=length,
                    stack=scene.stack("main", scene.libc("epoll_wait")))
        scene.event("mark", time, task=idler, duration=length, name="request", kind="span")
    scene.wait(scene.thread("loud", 10, 21), 80, 80.7, "main", "load", scene.libc("read"))
    scene.span(idler, "request", 90, 91)
    scene.event("event", 100 * SECOND, task=loud[0], name="crash", value=11, weight=1)
    scene.gap(110 * SECOND, MS, "ring full", lost="mark", count=3)
    steps = [chance.randrange(10**6, 2 * 10**6) for _ in range(SECONDS)]
    for number in range(40):
        scene.counter("loud", f"io.count_{number}",
                      [(i, sum(steps[0 if i < 45 else 45:i])) for i in range(SECONDS)])
    scene.counter("loud", "memory.anon",
                  [(i, 10**9 + 2 * 10**6 * (i == 17) + steps[i]) for i in range(SECONDS)])
    scene.run(scene.thread("quiet", 50), 0, SECONDS, share=0.02, cpu=4)
    # Each of its waits is at a stack of its own, and so looks rare.
    sly = scene.thread("sly", 60)
    for number in range(4000):
        scene.wait(sly, number * 0.03, number * 0.03 + 0.02, "main", f"f{chance.random()}")
    directory = tmp_path_factory.mktemp("thinning")
    whole = scene.save(directory / "whole.lbk")
    size = whole.stat().st_size // 4
    return whole, thin(size, directory / "thinned.lbk", whole), size


def test_the_size_is_about_what_was_asked(host):
    assert 0.7 < host[1].stat().st_size / host[2] < 1.15


def test_each_function_is_off_by_less_than_a_sample_after_each_thinning(host, tmp_path):
    whole, once, size = host
    truth = sums(events(whole, "cpu", "--container", "loud"), lambda row: row["stack"][0])
    slack = 0
    for path in once, thin(size * 0.7, tmp_path / "twice.lbk", once):
        samples = events(path, "cpu", "--container", "loud")
        heaviest = max(row["weight"] for row in samples)
        assert heaviest > max(slack, 4 * PERIOD)
        slack += heaviest
        found = sums(samples, lambda row: row["stack"][0])
        # Now and then two functions share a place in a table, and both are less exact.
        assert sum(abs(found[name] - truth[name]) > slack for name in truth) <= 4
        assert found.total() == pytest.approx(truth.total(), rel=0.02)
        assert abs(found["compact"] - truth["compact"]) < heaviest / 2


def test_sampled_waits_keep_their_sum_and_number(host):
    whole, thinned = (events(path, "wait", "--tid", "20") for path in host[:2])
    assert len(thinned) < len(whole) / 2
    assert sum(row["weight"] for row in thinned) == pytest.approx(
        sum(row["weight"] for row in whole), rel=0.02)
    assert sum(row["count"] for row in thinned) == pytest.approx(len(whole), rel=0.1)


def test_what_is_rare_stays_whole(host):
    whole, thinned, _ = host
    for stream, *options in [("event",), ("wait", "--tid", "21"), ("cpu", "--container", "quiet")]:
        assert events(thinned, stream, *options) == events(whole, stream, *options) != []
    assert between(events(thinned, "mark"), 90, 90.001)[-1]["duration"] == SECOND
    assert [gap["count"] for gap in events(thinned, "gap") if gap["reason"] == "ring full"] == [3]


def test_the_seconds_around_a_change_are_whole_though_the_total_is_level(host):
    before, after = (between(events(path, "cpu"), 59, 62.5) for path in host[:2])
    assert after == before


def test_so_are_those_around_a_trigger(tmp_path):
    scene = Scene(SECONDS, triggers=at(30))
    scene.run(scene.thread("shop", 10), 0, SECONDS)
    whole = scene.save(tmp_path / "whole.lbk")
    thinned = thin(whole.stat().st_size / 2, tmp_path / "thinned.lbk", whole)
    before, after = events(whole, "cpu"), events(thinned, "cpu")
    assert between(after, 28, 31) == between(before, 28, 31) and len(after) < len(before) / 2


@pytest.mark.parametrize("trigger, since, until", [(-0.25, 0, 0.75), (300.5, 298.5, 300)])
def test_so_are_those_around_a_trigger_in_the_next_file_or_the_last(tmp_path, trigger, since,
                                                                    until):
    scene = Scene(300)
    scene.run(scene.thread("shop", 10), 0, 300, "serve")
    whole = scene.save(tmp_path / "whole.lbk")
    neighbour = Scene(1, triggers=at(trigger)).save(tmp_path / "neighbour.lbk")
    thinned = thin(whole.stat().st_size - 1, tmp_path / "thinned.lbk", whole, "--", neighbour)
    before, after = events(whole, "cpu"), events(thinned, "cpu")
    assert between(after, since, until) == between(before, since, until)
    assert len(after) < len(before) * 0.9


@pytest.fixture(scope="module")
def storm(tmp_path_factory):
    """Its scripts fail all the time, its server now and then, and its flushes have no bytes."""
    scene, chance = Scene(600), random.Random(1)
    task = scene.thread("shop", 10)
    for number in range(6000):
        time = number * 100 * MS + chance.randrange(MS)
        is_flush = chance.random() < 0.1
        scene.event("disk", time, task=task, device="sda", direction=1,
                    weight=0 if is_flush else chance.randrange(2**20, 2**24),
                    operations=chance.randrange(100, 200) if is_flush else 10,
                    latency=chance.randrange(MS, 2 * MS) * (100 if is_flush else 1), longest=MS)
        scene.event("process", time, task=task, weight=1, kind=1, signal=ABSENT,
                    name="grep" if number % 300 else "server", status=1 + number % 2,
                    parent=chance.randrange(2**20))
    for number in range(10):
        scene.event("lifecycle", number * 60 * SECOND, task=task, kind=0)
    directory = tmp_path_factory.mktemp("storm")
    whole = scene.save(directory / "whole.lbk")
    return whole, thin(whole.stat().st_size / 10, directory / "thinned.lbk", whole)


def test_a_flood_of_failures_costs_no_rare_one_and_keeps_its_count(storm):
    whole, thinned = (events(path, "process") for path in storm)
    assert len(thinned) < len(whole) / 3
    assert [row for row in thinned if row["name"] == "server"] == \
        [row for row in whole if row["name"] == "server"] != []
    assert sums(thinned, lambda row: row["status"]) == \
        pytest.approx(sums(whole, lambda row: row["status"]), rel=0.02)
    assert events(storm[1], "lifecycle") == events(storm[0], "lifecycle") != []


def test_a_disk_keeps_its_operations_and_latency_as_well_as_its_bytes(storm, tmp_path):
    # Beside the exits, too few of its events would stay to judge by.
    lookback("extract", storm[0], "--stream", "disk", "-o", alone := tmp_path / "disk.lbk")
    whole = events(alone, "disk")
    thinned = events(thin(alone.stat().st_size / 4, tmp_path / "thinned.lbk", alone), "disk")
    assert len(thinned) < len(whole) / 3
    for column in "weight", "operations", "latency":
        assert sum(row[column] for row in thinned) == pytest.approx(
            sum(row[column] for row in whole), rel=0.25)


def test_spans_cannot_stand_for_others_so_their_loss_is_counted(host):
    lost = [gap["count"] for gap in events(host[1], "gap") if gap["reason"] == "thinned"]
    assert lost and len(events(host[1], "mark")) + sum(lost) == len(events(host[0], "mark"))


def test_looking_rare_gains_a_tenant_nothing(host, tmp_path):
    def size_of(name):
        lookback("extract", host[1], "--container", name, "-o", tmp_path / name)
        return (tmp_path / name).stat().st_size
    assert size_of("sly") < 1.25 * size_of("loud")
    assert sum(row["weight"] for row in events(host[1], "wait", "--container", "sly")) == \
        pytest.approx(80 * SECOND, rel=0.2)


def test_counters_keep_their_rises_across_a_reset_and_levels_their_peak(host):
    def summary(path):
        series = collections.defaultdict(list)
        for row in events(path, "counter", "--container", "loud"):
            series[row["name"]].append(row["value"])
        values = series["io.count_0"]
        return (len(values), sum(max(b - a, 0) for a, b in zip(values, values[1:])),
                max(series["memory.anon"]))
    whole, thinned = summary(host[0]), summary(host[1])
    assert thinned[1:] == whole[1:] and thinned[0] < whole[0] * 0.7


def test_readers_and_extracts_tell_the_resolution(host, tmp_path):
    whole, thinned, _ = host
    heaviest = max(row["weight"] for row in events(thinned, "cpu"))
    told = as_json("info", thinned)["thinned"]
    assert told["one_in"] == round(heaviest / PERIOD) and as_json("info", whole)["thinned"] is None
    words = f"1 in {told['one_in']} CPU samples"
    assert words in lookback("info", thinned).stdout
    assert words in lookback("explain", thinned, "--format", "json").stdout
    for command in ["report", thinned], ["events", thinned], ["diff", whole, thinned]:
        assert words in lookback(*command).stderr
    lookback("view", thinned, "-o", tmp_path / "page.html")
    assert words in (tmp_path / "page.html").read_text()
    lookback("extract", thinned, "--container", "loud", "-o", tmp_path / "loud.lbk")
    assert as_json("info", tmp_path / "loud.lbk")["thinned"] == told


def test_folded_stacks_count_what_samples_stand_for(host):
    assert sum(folded(host[1]).values()) == pytest.approx(sum(folded(host[0]).values()), rel=0.02)


def test_a_whole_stretch_is_no_change_but_what_happened_in_it_is(host):
    def findings(second):
        found = as_json("explain", host[1], "--at", at(second), "--container", "loud")["findings"]
        return [finding["function"] for finding in found if finding["kind"] == "cpu"]
    assert findings(61) == ["compact"]
    assert findings(58.2) == findings(29) == findings(15) == []


def test_diff_takes_nothing_for_new_that_thinning_hid(tmp_path):
    scenes = Scene(4, frequency_range="1 to 99"), Scene(4)
    for scene, period in zip(scenes, (SECOND, PERIOD)):
        scene.run(scene.thread("shop", 10), 0, 4, "serve", period=period)
    scenes[1].run(scenes[1].thread("shop", 10), 0, 4, "tidy", share=0.2)
    rows = as_json("diff", *(scene.save(tmp_path / f"{i}.lbk") for i, scene in enumerate(scenes)))
    assert [row["significant"] for row in rows if row["function"] == "tidy"] == [False]


@pytest.mark.parametrize("cut", [[], ["--since", at(50), "--until", at(70)],
                                 ["--container", "loud"]])
def test_time_that_a_fuller_file_has_too_counts_once(host, tmp_path, cut):
    whole, thinned, _ = host
    lookback("extract", whole, *cut, "-o", tmp_path / "cut.lbk")
    assert folded(thinned, tmp_path / "cut.lbk") == folded(tmp_path / "cut.lbk", thinned) == \
        folded(thinned)


@pytest.mark.parametrize("cut", [["--container", "loud"], ["--tid", "11"]])
def test_a_part_of_a_thinned_file_hides_nothing(host, tmp_path, cut):
    whole, thinned, _ = host
    lookback("extract", thinned, *cut, "-o", tmp_path / "cut.lbk")
    assert folded(whole, tmp_path / "cut.lbk") == folded(whole)
    assert folded(thinned, tmp_path / "cut.lbk") == folded(thinned)


def test_a_tenants_thinned_and_whole_extracts_count_once(host, tmp_path):
    def cut(name, source, *options):
        lookback("extract", source, "--container", *options, "-o", tmp_path / name)
        return tmp_path / name
    whole, thinned = cut("whole", host[0], "loud"), cut("thinned", host[1], "loud")
    assert folded(whole, thinned) == folded(thinned)
    quiet = cut("quiet", host[0], "quiet")
    assert sum(folded(quiet, thinned).values()) == \
        sum(folded(quiet).values()) + sum(folded(thinned).values())
    thread = cut("thread", host[1], "loud", "--tid", "11")
    assert folded(whole, thread, "--tid", "12") == folded(whole, "--tid", "12")


def test_damage_costs_only_itself_and_becomes_a_gap(host, tmp_path):
    content = bytearray(host[0].read_bytes())
    content[len(content) // 4] ^= 1
    (tmp_path / "damaged.lbk").write_bytes(content)
    thinned = thin(host[2], tmp_path / "thinned.lbk", tmp_path / "damaged.lbk")
    assert "copied from a damaged file" in {gap["reason"] for gap in events(thinned, "gap")}
    assert len(events(thinned, "event")) == 1


def test_whichever_call_fails_the_sums_are_right_or_it_says_so(tmp_path):
    scene, failures = Scene(120, triggers=at(5)), Failures(tmp_path)
    task = scene.thread("shop", 10)
    scene.run(task, 0, 120)
    scene.queue(task, 0, 10)
    scene.counter("shop", "cpu.usage_ns", [(i, i) for i in range(30)])
    whole, thinned = scene.save(tmp_path / "whole.lbk"), tmp_path / "thinned.lbk"

    def check(site):
        result = subprocess.run([BUILD / "bench/thin", str(whole.stat().st_size - 1), whole],
                                capture_output=True, env=failures.environment(site))
        if result.returncode:
            assert result.returncode == 1 and names_cause(site, result.stderr.decode()), result
            return
        thinned.write_bytes(result.stdout)
        if sum(folded(thinned).values()) != pytest.approx(120 * 99, rel=0.1):
            assert events(thinned, "gap"), "samples were lost in silence"

    check(None)
    check_each(sample(failures.met(), 40), check, BUILD / "bench/thin")


def test_censuses_stay_or_go_whole_and_the_last_stays(tmp_path):
    scene = Scene(3000)
    task = scene.thread("shop", 10)
    for time in range(0, 2900, 30):
        for number in range(100):
            scene.event("memory", time * SECOND, task=task, stack=scene.stack(f"f{number}"),
                        weight=scene.chance.randrange(1, 2**30))
    whole = scene.save(tmp_path / "whole.lbk")
    thinned = thin(whole.stat().st_size / 4, tmp_path / "thinned.lbk", whole)
    count = next(row["events"] for row in as_json("info", thinned)["streams"]
                 if row["stream"] == "memory")
    assert count % 100 == 0 and 100 <= count < 4000
    last = [events(path, "memory", "--since", at(2880)) for path in (thinned, whole)]
    assert last[0] == last[1] != []


def test_no_process_outlives_its_end_however_far_censuses_are_thinned(tmp_path):
    scene = Scene(600)
    for pid in range(10, 110):
        task = scene.thread("shop", pid)
        for number in range(30):
            scene.event("memory", pid * SECOND, task=task, stack=scene.stack(f"f{number}"),
                        weight=scene.chance.randrange(1, 2**30))
        scene.event("memory", pid * SECOND + MS, task=task)
    whole = scene.save(tmp_path / "whole.lbk")
    thinned = thin(whole.stat().st_size / 4, tmp_path / "thinned.lbk", whole)
    assert events(thinned, "memory", "--since", at(120)) == []
    assert events(thinned, "memory", "--until", at(50)) != []


def test_a_simulated_archive_explains_its_incidents(tmp_path):
    shape = "cpus=4 containers=13 seconds=180 whole=40 sealed=20 incident=30"
    figures = json.loads(subprocess.run(
        [BUILD / "bench/simulated_day", tmp_path, *shape.split(), "bytes=2000000"],
        check=True, capture_output=True).stdout)
    assert figures["one_in"] > 2
    for incident, cause in ("burst", "rebuild_index"), ("stall", "reserve_stock"):
        found = as_json("explain", tmp_path / "archive", "--at", f"@{figures[incident] + 1}")
        assert found["findings"][0]["function"] == cause
    # What was ongoing at each seal is in two of the files, and counts once.
    sealed = sorted((tmp_path / "archive").glob("*whole*"))
    joined = thin(ABSENT, tmp_path / "joined.lbk", *sealed)
    assert len(sealed) > 1 and as_json("info", joined)["thinned"] is None
    assert folded(joined, "--stream", "wait") == folded(*sealed, "--stream", "wait")
