"""Every command has the same idea of which frames are the application's."""
import json

import pytest

from support.composer import SECOND, Composer
from support.tools import lookback


@pytest.mark.parametrize("inner", [("memset", "/lib/libc.so.6"), ("fill", "/lib/libjemalloc.so.2"),
                                   ("runtime.mallocgc", "/bin/app"), ("memset", "/bin/app")])
def test_a_first_touch_a_wait_and_a_crash_name_the_same_function(tmp_path, inner):
    composer = Composer()
    task = composer.task(10, "server")
    frames = "main", "grow_cache", composer.frame(*inner), composer.frame("trap", kernel=True)
    composer.samples(9, task, *frames, stream="fault", page_size=4096, mapping="[heap]")
    composer.event("wait", 0, task=task, stack=composer.stack(*frames), duration=SECOND, state="io")
    composer.event("event", 5 * SECOND, task=task, stack=composer.stack(*frames), name="crash",
                   value=11)
    snapshot = composer.save(tmp_path / "a.lbk")

    def output(*arguments):
        return json.loads(lookback(*arguments, snapshot, "--format", "json").stdout)

    assert output("report", "--huge-pages")[0]["first_touched_by"] == "grow_cache"
    assert output("report", "--stream", "wait")[0]["function"] == "grow_cache"
    assert output("explain")["findings"][0]["function"] == "grow_cache"


def test_first_touches_belong_to_the_program_that_a_pid_has_become(tmp_path):
    composer = Composer()
    lives = {"unshare": 0, "node": composer.container("api", 1)}
    for count, (name, container) in enumerate(lives.items(), 1):
        composer.samples(9 * count, composer.task(10, name, container), f"in_{name}",
                         stream="fault", page_size=4096, mapping="//anon", time=count * SECOND)
    rows = json.loads(lookback("report", "--huge-pages", composer.save(tmp_path / "a.lbk"),
                               "--format", "json").stdout)
    assert [(row["container"], row["process"], row["first_touched_by"]) for row in rows] == [
        ("api", "node", "in_node"), (None, "unshare", "in_unshare")]
