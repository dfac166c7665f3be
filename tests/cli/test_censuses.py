"""Which census of a process answers for a time."""
import pytest

from support.composer import SECOND, START, WALL_START, Composer
from support.tools import events, lookback


def compose(path, rows, **options):
    it = Composer(host="alpha", **options)
    for second, pid, function, weight in rows:
        it.event("memory", second * SECOND, task=it.task(pid, "app"), weight=weight,
                 stack=it.stack(function))
    return it.save(path)


def held(source, **window):
    flags = [word for key, second in window.items()
             for word in (f"--{key}", START + second * SECOND)]
    return sorted((row["stack"][0], row["weight"]) for row in events(source, "memory", *flags))


@pytest.fixture
def snapshot(tmp_path):
    return compose(tmp_path / "a.lbk", [(1, 7, "load", 10), (1, 7, "cache", 20), (2, 8, "job", 5),
                                        (5, 7, "cache", 50), (6, 8, "job", 0)])


def test_the_last_before_the_end_answers(snapshot):
    assert held(snapshot) == [("cache", 50)]
    assert held(snapshot, until=5) == [("cache", 50), ("job", 5)]
    assert held(snapshot, since=3, until=4) == [("cache", 20), ("job", 5), ("load", 10)]


def test_an_extract_answers_for_each_moment_of_its_time(snapshot, tmp_path):
    lookback("extract", snapshot, "--since", START + 3 * SECOND, "-o", tmp_path / "part.lbk")
    for second in 4, 5, 7:
        assert held(tmp_path / "part.lbk", until=second) == held(snapshot, until=second)


def test_an_earlier_recorders_processes_are_not_added(snapshot, tmp_path):
    compose(tmp_path / "b.lbk", [(1, 9, "later", 3)], wall=WALL_START + 20 * SECOND)
    rows = lookback("report", tmp_path, "--stream", "memory", "-f", "folded").stdout
    assert rows == "later 3\n"
