"""Marks on the older kernels, where memfds and /proc differ."""
import pytest

from support.marks import scene
from support.names import assert_names
from support.tools import events

pytestmark = pytest.mark.timing


def test_marks_of_a_killed_container_with_namespaces_of_its_own(guest):
    marks = scene()[0]
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/scope
        start_recorder --cgroup /sys/fs/cgroup/scope
        export LOOKBACK_MARKS_WAIT_MS=10000
        in_container scope/web unshare --pid --time --monotonic=86400 --fork \\
            sh -c '{marks} threads 3; {marks} killed 20000; true'
        stop_recorder out.lbk
    """)
    found = events(result / "out.lbk", "mark")
    assert_names({mark["container"] for mark in found}, {"web"})
    assert [mark["value"] for mark in found[-1000:]] == list(range(19000, 20000))
    born = [mark for mark in found if mark["name"] == "born"]
    assert len(born) == 3 and all(mark["tid"] > mark["pid"] > mark["value"] for mark in born)
