"""What the recorder hears of processes with BPF, and what a flood of that costs whom."""
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.names import assert_names
from support.recorder import Recorder, info
from support.tools import LOOKBACK, events, gaps, needs_root, program, record, wait_until

pytestmark = needs_root


def comm_of(process):
    return Path(f"/proc/{process.pid}/comm").read_text().strip()


@pytest.mark.timing
def test_data_that_is_made_executable_has_its_files_names(tmp_path):
    snapshot = record(tmp_path, program("lifecycle.c", "-pie"), "protect", flags=["-F", "999"])
    assert "process records" not in info(snapshot)["properties"]
    assert any(sample["stack"][:1] == ["made_executable"] for sample in events(snapshot, "cpu"))
    assert not gaps(snapshot)


def test_a_new_namespace_counts_without_an_exec(tmp_path, cgroups):
    snapshot = record(tmp_path, *cgroups.enter("job", program("lifecycle.c"), "unshare"),
                      flags=["-F", "999"])
    cids = [{sample["cid"] for sample in events(snapshot, "cpu") if name in sample["stack"]}
            for name in ("in_parent", "in_child")]
    assert [len(each) for each in cids] == [1, 1] and cids[0] != cids[1]


def test_a_new_namespace_counts_for_a_thread_that_only_sleeps(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 1, "--faults", "off",
                  "--trigger", "none") as recorder:
        job = subprocess.Popen(cgroups.enter("job", program("lifecycle.c"), "unshare-and-sleep"),
                               stdin=subprocess.PIPE)
        wait_until(lambda: any(wait["ongoing"] for wait in events(recorder.snap(), "wait"))
                   and comm_of(job) == "lifecycle", "it waits for its input")
        job.stdin.close()
        asleep = wait_until(lambda: [wait for wait in events(recorder.snap(), "wait")
                                     if any("pause" in name for name in wait["stack"])],
                            "it pauses")
        job.kill()
        job.wait()
    assert [wait["container"] for wait in asleep] == ["job"]


def test_cgroups_are_in_the_scope_however_deep(tmp_path, cgroups):
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 999) as recorder:
        subprocess.run(cgroups.enter("/".join("d" * 40), program("burn.c"), 100), check=True)
        assert any("main" in sample["stack"] for sample in events(recorder.snap(), "cpu"))


def test_a_thread_has_its_name_to_the_end_of_its_exit(tmp_path):
    snapshot = record(tmp_path, program("lifecycle.c"), "brief-threads", flags=["-F", "4999"])
    assert {sample["comm"] for sample in events(snapshot, "cpu")
            if "do_exit" in sample["stack"] and sample["pid"] > 0} == {"lifecycle"}


def test_an_orphan_stays_in_the_scope_and_a_stranger_out(tmp_path):
    orphan, stranger = (program("burn.c", f"-DWORK={name}", name=name)
                        for name in ("orphan", "stranger"))
    with subprocess.Popen(["sh", "-c", f"sleep 0.3; exec {stranger} 300"]):
        snapshot = record(tmp_path, "sh", "-c", f"( (sleep 0.1; exec {orphan} 100) & ) | cat",
                          flags=["-F", "999"])
    assert_names({name for sample in events(snapshot, "cpu") for name in sample["stack"]}
                 & {"orphan", "stranger"}, {"orphan"})


def test_a_flood_of_mappings_costs_only_its_own_container(tmp_path, cgroups):
    after, neighbour = (program("burn.c", f"-DWORK={name}", name=name)
                        for name in ("after", "neighbour"))
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 199) as recorder:
        busy = subprocess.Popen(cgroups.container("busy", program("lifecycle.c"), "flood", after,
                                                  5000), stdin=subprocess.PIPE)
        wait_until(lambda: comm_of(busy) == "lifecycle", "the flooder starts")
        recorder.snap()
        recorder.process.send_signal(signal.SIGSTOP)
        busy.stdin.close()
        wait_until(lambda: comm_of(busy) == "after", "it has flooded")
        quiet = subprocess.Popen(cgroups.container("quiet", neighbour, 5000))
        wait_until(lambda: comm_of(quiet) == "neighbour", "the neighbour starts")
        subprocess.run(["sleep", "0.2"], check=True)
        recorder.process.send_signal(signal.SIGCONT)
        wait_until(lambda: any("after" in s["stack"] for s in events(recorder.snap(), "cpu")),
                   "the flooder has names again")
        snapshot = recorder.snap()
        for process in busy, quiet:
            process.kill()
            process.wait()
    [gap] = [gap for gap in events(snapshot, "gap") if "process records" in gap["reason"]]
    assert (gap["container"], gap["reason"]) == ("busy", "process records lost")
    during = [s for s in events(snapshot, "cpu") if 0 <= s["time"] - gap["time"] < gap["duration"]]
    assert_names({s["comm"] for s in during if "neighbour" in s["stack"]}, {"neighbour"})
    assert_names([s for s in during if s["container"] == "busy" and "main" in s["stack"]], [])


@pytest.mark.timing
def test_a_program_that_is_held_already_wakes_nobody(tmp_path):
    app = shlex.quote(shutil.which("true"))
    count = "awk '/^voluntary/ { print $2 }' /proc/$PPID/status"
    output = subprocess.run(
        [LOOKBACK, "run", "--faults", "off", "-o", tmp_path / "a.lbk", "sh", "-c",
         f"{count}; for i in $(seq 300); do {app}; done; {count}"],
        check=True, text=True, capture_output=True).stdout
    before, after = map(int, output.split())
    assert after - before < 100
