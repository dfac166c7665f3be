"""One event on each CPU sees every task, so its program alone keeps the others out."""
import pytest

from support.tools import events, program

pytestmark = pytest.mark.timing


@pytest.mark.parametrize("scope", ["cgroup", "command"])
def test_a_task_outside_the_scope_leaves_nothing(guest, scope):
    work = program("tenant.c", "-static")
    record = {
        "cgroup": """mkdir -p /sys/fs/cgroup/sampled
                     start_recorder --cgroup /sys/fs/cgroup/sampled $flags
                     in_cgroup sampled/deeper ./inside 400
                     stop_recorder out.lbk""",
        "command": "lookback run $flags -o out.lbk -- ./inside 400",
    }[scope]
    result = guest.run(f"""
        cp {work} inside; cp {work} outside
        flags="--waits off --faults 2"
        while :; do ./outside 50; done >/dev/null &
        stranger=$!
        {record}
        kill $stranger
    """)
    samples, faults = (events(result.files / "out.lbk", stream) for stream in ("cpu", "fault"))
    assert "outside" not in {event["comm"] for event in samples + faults}
    served = [sample for sample in samples if "serve" in sample["stack"]]
    assert len(served) >= 20
    assert {sample["stack"][-1] for sample in served} == {"_start"}
    touched = [fault for fault in faults if fault["comm"] == "inside"]
    assert touched and all(fault["page_size"] for fault in touched)
