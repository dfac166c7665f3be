"""diff, on composed recordings with seeded noise."""
import csv
import json

import pytest

from support.composer import SECOND
from support.scene import Scene
from support.tools import lookback


def shop(seconds=10, seed=1, pid=10, **options):
    scene = Scene(seconds, seed)
    task = scene.thread("shop", pid)
    scene.run(task, 0, seconds, **{"share": 0.5, **options})
    return scene, task


@pytest.fixture
def files(tmp_path):
    return lambda *scenes: [scene.save(tmp_path / f"{i}.lbk") for i, scene in enumerate(scenes)]


def diff(*arguments):
    return json.loads(lookback("diff", *arguments, "--format", "json").stdout)


def marked(rows):
    return [row["function"] for row in rows if row["significant"] or row["total_significant"]]


def test_marks_only_what_changed_and_matches_containers_by_name(files):
    after = Scene(20, seed=2)
    after.thread("another", 5)
    task = after.thread("shop", 77)
    after.run(task, 0, 20, share=0.5)
    after.run(task, 0, 5, "compact_logs")
    paths = files(shop()[0], after)
    rows = diff(*paths)
    assert [row["function"] for row in rows if row["significant"]] == ["compact_logs"]
    assert (rows[0]["container"], rows[0]["before_per_second"]) == ("shop", 0)
    assert rows[0]["after_per_second"] == pytest.approx(SECOND / 4, rel=0.01)
    assert diff(*reversed(paths))[0]["change_per_second"] == -rows[0]["change_per_second"]
    assert [row["process"] for row in diff(*paths, "--by", "process")] == ["shop"]
    table = lookback("diff", *paths).stdout.splitlines()
    assert table[4].split() == "0.0 ms 250.5 ms +250.5 ms * +250.5 ms * shop compact_logs".split()
    first = next(csv.DictReader(lookback("diff", *paths, "--format", "csv").stdout.splitlines()))
    assert (first["function"], first["after_samples"]) == ("compact_logs", "496")


@pytest.mark.parametrize("after", [{"seconds": 30}, {"period": SECOND // 999}])
def test_length_and_frequency_make_no_difference(files, after):
    paths = files(shop()[0], shop(seed=2, **after)[0])
    assert len(diff(*paths)) == 6 and marked(diff(*paths)) == []
    assert "No change exceeds noise" in lookback("diff", *paths).stdout


def test_time_in_a_gap_was_not_recorded(files):
    after, _ = shop(share=1, away=[(2, 8)])
    after.gap(2 * SECOND, 6 * SECOND, "paused")
    [row] = diff(*files(shop(share=1)[0], after), "--by", "container")
    assert row["after_per_second"] == pytest.approx(SECOND, rel=0.01) and not row["significant"]


def test_what_both_do_in_bursts_is_noise(files):
    (before, first), (after, second) = shop(), shop(seed=2)
    for start in 1, 6:
        before.run(first, start, start + 0.6, "collect_garbage")
    for start in 1, 3, 5, 7, 9:
        after.run(second, start, start + 0.6, "collect_garbage")
    assert "collect_garbage" not in marked(diff(*files(before, after)))


def test_two_windows_of_one_file_and_a_filter(files):
    scene, task = shop()
    scene.run(task, 6, 10, "encode", scene.libc("memcpy"))
    scene.run(scene.thread("db", 20), 0, 5, "vacuum")
    windows = [*files(scene), "--before", "..+5s", "--after", "-4s.."]
    assert "vacuum" in marked(diff(*windows))
    rows = {row["function"]: row for row in diff(*windows, "--container", "shop")}
    assert "vacuum" not in rows and rows["memcpy"]["significant"]
    assert rows["encode"]["total_significant"] and not rows["encode"]["significant"]


def functions_in_table(*arguments):
    return [line.split()[-1] for line in lookback("diff", *arguments).stdout.splitlines()[4:]]


def test_the_table_has_the_applications_functions_that_changed(files):
    scene, task = shop()
    scene.run(task, 5, 10, "encode", scene.libc("memcpy"), scene.kernel("clear_page"))
    for start in range(500, 1000, 4):
        scene.wait(task, start / 100, start / 100 + 0.02, "save", scene.libc("fsync"),
                   scene.kernel("ext4_sync_file"), scene.kernel("__schedule"))
    windows = [*files(scene), "--before", "..+5s", "--after", "+5s..", "--container", "shop"]
    assert functions_in_table(*windows) == ["encode", "main"]
    assert functions_in_table(*windows, "--stream", "wait") == ["save"]
    assert functions_in_table(*windows, "--runtime-frames")[0] == "clear_page"
    assert {"serve", "memcpy"} < set(functions_in_table(*windows, "--limit", 0))
    rows = diff(*windows, "--stream", "wait")
    assert (rows[0]["function"], rows[0]["own_after_samples"]) == ("save", 125)
    assert [row["function"] for row in rows if row["significant"]] == ["__schedule"]


def test_one_long_wait_is_shown_though_it_may_be_chance(files):
    after, task = shop()
    after.wait(task, 6, 8, "save", after.libc("flock"))
    assert functions_in_table(*files(shop()[0], after), "--stream", "wait") == ["save"]


def test_waits_are_compared_by_their_time(files):
    after, task = shop()
    after.queue(task, 0, 10)
    [row] = diff(*files(shop()[0], after), "--stream", "wait", "--by", "container", "--pid", "10")
    assert row["change_per_second"] == pytest.approx(SECOND / 2, rel=0.01) and row["significant"]


@pytest.mark.parametrize("flags, status, message", [
    ([], 2, "AFTER is missing"),
    (["--before", "+1s", "--after", "+2s.."], 2, "is not a window"),
    (["--before", "..", "--after", "..", "--stream", "counter"], 2, "one --stream"),
    (["--before", "+1h..", "--after", ".."], 1, "no recorded time"),
])
def test_wrong_requests(files, flags, status, message):
    assert message in lookback("diff", *files(shop()[0]), *flags, status=status).stderr
