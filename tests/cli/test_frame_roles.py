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
