"""What perf lost may have been a record of a mapping, a name or a BPF program."""
import json
import os
import signal
import struct
import subprocess
import time

import pytest

from support import perf_data as made
from support.tools import LOOKBACK, events, lookback, running, wait_until

TRACKING = 1 << 8 | 1 << 9 | 1 << 13
APP, FIXED, LIBC, PLUGIN = 0x561200000000, 0x400000, 0x7f3400100000, 0x7f3400000000
BPF = 0xffffffffc0000000
X86 = made.record(80, struct.pack("<QI", 6, 8) + made.padded("x86_64"))


def lost(time, cpu=0):
    return made.side_record(2, struct.pack("<QQ", 0, 5), time, cpu=cpu)


def start(app=APP, libc=LIBC):
    return [made.comm(7, "app", 1), made.mmap(7, app, 0x1000, "/no/app", 2),
            made.mmap(7, libc + 0x1000, 0x1000, "/no/libneeded.so", 3),
            made.mmap(7, libc, 0x1000, "/no/libc.so.6", 4),
            made.mmap(7, PLUGIN, 0x1000, "/no/plugin.so", 5)]


def read(directory, *records, flags=TRACKING, piped=False):
    """Each sample's thread, and the file or BPF program that it was in."""
    data = made.pipe(X86, *records, flags=flags)
    (directory / "made.data").write_bytes(data)
    result = subprocess.run([LOOKBACK, "events", "-" if piped else directory / "made.data",
                             "--stream", "cpu"], input=data, capture_output=True, check=True)
    return [(sample["comm"] or "", sample["stack"][0].split("+")[0])
            for sample in map(json.loads, result.stdout.splitlines())]


@pytest.mark.parametrize("piped", [False, True])
def test_only_what_no_record_can_change_outlasts_a_loss(tmp_path, piped):
    assert read(
        tmp_path, *start(), made.sample(7, PLUGIN, 10), lost(20),
        *(made.sample(7, address, 30) for address in (APP, LIBC + 0x1000, LIBC, PLUGIN)),
        made.comm(7, "anew", 40, misc=0), made.mmap(7, PLUGIN, 0x1000, "/no/other.so", 41),
        made.sample(7, PLUGIN, 42), piped=piped,
    ) == [("app", "plugin.so"), ("", "app"), ("", "libneeded.so"), ("", "libc.so.6"),
          ("", "[unknown]"), ("anew", "other.so")]


def test_a_loss_begins_before_its_record(tmp_path):
    assert read(tmp_path, *start(), made.sample(7, PLUGIN, 10), made.sample(7, PLUGIN, 11, cpu=1),
                made.mmap(7, PLUGIN, 0x1000, "/no/other.so", 12), made.sample(7, PLUGIN, 13, cpu=1),
                lost(20)) == [("app", "plugin.so"), ("", "[unknown]"), ("", "[unknown]")]


def test_a_program_at_a_fixed_address_is_believed_once_an_exec_is_ruled_out(tmp_path):
    found = read(tmp_path, *start(app=FIXED), made.sample(7, FIXED, 10), lost(20),
                 *(made.sample(7, address, 30) for address in (FIXED, LIBC, FIXED)))
    assert [file for _, file in found] == ["app", "[unknown]", "libc.so.6", "app"]


def test_without_randomisation_an_address_proves_nothing(tmp_path):
    app, libc = 0x555555554000, 0x7ffff7e00000
    assert read(tmp_path, *start(app, libc), lost(20), made.sample(7, app, 30),
                made.sample(7, libc, 31)) == [("", "[unknown]")] * 2


def test_a_bpf_program_may_have_been_replaced(tmp_path):
    found = read(tmp_path, made.kernel_symbol(BPF, 64, "bpf_old", 1),
                 made.sample(7, BPF, 10, misc=made.KERNEL), lost(20),
                 made.sample(7, BPF, 30, misc=made.KERNEL))
    assert [name for _, name in found] == ["bpf_old", "[kernel]"]


def test_events_that_make_only_samples_lose_only_samples(tmp_path):
    assert read(tmp_path, *start(), lost(20), made.sample(7, PLUGIN, 30), flags=0) == [
        ("app", "plugin.so")]


def test_a_recording_of_tasks_does_not_tell_that_a_bpf_program_stayed(tmp_path):
    attributes = bytearray(made.attributes())
    struct.pack_into("<Q", attributes, 24, made.IP | made.TID | made.TIME)

    def symbol(address, name, time):
        return made.record(17, struct.pack("<QIHH", address, 64, 1, 0) + made.padded(name) +
                           struct.pack("<iiQ", 7, 7, time))

    (tmp_path / "made.data").write_bytes(b"".join([
        made.pipe()[:16], made.record(64, bytes(attributes)),
        symbol(BPF, "bpf_found", 0), symbol(BPF + 64, "bpf_own", 1),
        *(made.record(9, struct.pack("<QiiQ", address, 7, 7, 2), made.KERNEL)
          for address in (BPF, BPF + 64))]))
    assert [sample["stack"] for sample in events(tmp_path / "made.data")] == [
        [f"[kernel]+{BPF:#x}"], ["bpf_own"]]


def record_with_a_stall(directory, script, event):
    """perf stands still until `script` has made the file `done`."""
    command = made.record_command("-m", "2", "-F", "4000", "-o", "perf.data", event=event)
    cpu = str(min(os.sched_getaffinity(0)))
    with running(*command, "--", "taskset", "-c", cpu, "sh", "-c",
                 f"touch ready; read line; {script}", cwd=directory, stdin=subprocess.PIPE,
                 env=made.private_cache(directory), bufsize=0) as perf:
        wait_until((directory / "ready").exists, "the shell runs")
        time.sleep(0.2)
        perf.send_signal(signal.SIGSTOP)
        perf.stdin.write(b"\n")
        wait_until((directory / "done").exists, "the ring is full")
        perf.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        perf.stdin.close()
        assert perf.wait(60) == 0
    assert events(directory / "perf.data", "gap")
    return directory / "perf.data"


BURN = "i=0; while [ $((i += 1)) -lt 200000 ]; do :; done"


@pytest.mark.parametrize("event", ["cpu-clock", "dummy,cpu-clock"])
def test_perf_loses_an_exec(tmp_path, event):
    recording = record_with_a_stall(
        tmp_path, f"{BURN}; exec bash -c ': >done; read line; {BURN}'", event)
    result = lookback("events", recording, "--stream", "cpu")
    assert not json.loads(result.stdout.splitlines()[-1])["comm"]
    assert "perf lost records" in result.stderr


def test_perf_shows_that_it_lost_only_samples(tmp_path):
    recording = record_with_a_stall(tmp_path, f"{BURN}; : >done; read line; {BURN}",
                                    "dummy,cpu-clock")
    if "LOST_SAMPLES" not in made.perf("report", "--stats", "-i", recording):
        pytest.skip("this kernel or perf does not count losses by event")
    result = lookback("events", recording, "--stream", "cpu")
    assert json.loads(result.stdout.splitlines()[-1])["comm"] == "sh"
    assert "perf lost records" not in result.stderr
