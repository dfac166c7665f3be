"""Code that is loaded into the kernel while lookback records gets its own name, or none."""
import re

import pytest

from support.names import assert_names, checking_names
from support.tools import events, program

pytestmark = pytest.mark.timing


def functions_by_comm(snapshot):
    found = {}
    for sample in events(snapshot, "cpu"):
        found.setdefault(sample["comm"], set()).update(sample["stack"])
    return found


def test_modules_that_come_and_go(guest):
    # Each snapshot makes the recorder catch up. The second module tends to take the first's place.
    result = guest.run("""
        mkdir /sys/fs/cgroup/work
        start_recorder --cgroup /sys/fs/cgroup/work --frequency 499 --stacks fp --waits off
        read_from() {
            # A module has names only from when the recorder has seen it.
            in_cgroup work dd "if=/dev/$1" of=/dev/null bs=4k count=2000 iflag=direct
            lookback snap --dir history -o step.lbk
            ln -s /usr/bin/dd "/tmp/$1"
            in_cgroup work "/tmp/$1" "if=/dev/$1" of=/dev/null bs=4k count=8000 iflag=direct
            lookback snap --dir history -o step.lbk
            rm "/tmp/$1"
        }
        in_cgroup work head -c 4M /dev/urandom >/dev/null
        lookback snap --dir history -o step.lbk
        modprobe brd rd_nr=1 rd_size=32768
        read_from ram0
        rmmod brd
        modprobe null_blk
        read_from nullb0
        rmmod null_blk
        stop_recorder out.lbk
    """)
    found = functions_by_comm(result / "out.lbk")
    with checking_names():
        assert not any(name.startswith("null_") for name in found["ram0"])
        assert not any("brd" in name for name in found["nullb0"])
    assert "brd_submit_bio" in found["ram0"]
    # Its entry point is over at once, and often gets no sample.
    assert any(name.startswith("null_") for name in found["nullb0"])


def test_bpf_programs_loaded_inside_and_outside_the_recording(guest):
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/work
        start_recorder --cgroup /sys/fs/cgroup/work --frequency 199 --stacks fp --waits off
        for name in inside outside later; do ln -sf {program("bpf_spin.c")} /tmp/$name; done
        in_cgroup work /tmp/inside inside 3000
        lookback snap --dir history -o step.lbk
        for name in outside later; do
            /tmp/$name $name 3000 /sys/fs/cgroup/work/cgroup.procs
            lookback snap --dir history -o step.lbk
        done
        stop_recorder out.lbk
    """)
    found = functions_by_comm(result / "out.lbk")
    for comm in "inside", "outside", "later":
        names = {re.sub("^bpf_prog_[0-9a-f]{16}_", "", name) for name in found[comm]}
        assert_names(names & {"inside", "outside", "later"}, {comm})


def test_a_module_came_and_went_before_the_recorder_looked(guest):
    result = guest.run("""
        mkdir /sys/fs/cgroup/work
        start_recorder --cgroup /sys/fs/cgroup/work --frequency 199 --stacks fp --waits off
        kill -STOP "$recorder"
        modprobe brd rd_nr=1 rd_size=32768
        in_cgroup work dd if=/dev/ram0 of=/dev/null bs=4k count=8000 iflag=direct
        rmmod brd
        modprobe null_blk
        kill -CONT "$recorder"
        stop_recorder out.lbk
        rmmod null_blk
    """)
    found = functions_by_comm(result / "out.lbk")["dd"]
    with checking_names():
        assert not any(name.startswith(("null_", "nullb_")) for name in found)
    assert any(name.startswith("[kernel]+0x") for name in found)


# `replace FIRST` ends that process, and has a program called "second" take its program's place.
REPLACE = """
    mkdir /sys/fs/cgroup/work
    spin() {{ exec {program} "$@"; }}
    is_loaded() {{ grep -q "bpf_prog_.*_$1" /proc/kallsyms; }}
    replace() {{
        kill -KILL "$1"
        wait "$1" || true
        sleep 1
        spin second 600000 /sys/fs/cgroup/work/cgroup.procs &
        second=$!
        wait_until is_loaded second
    }}
    finish() {{
        kill -CONT "$recorder"
        lookback snap --dir history -o step.lbk
        sleep 1
        stop_recorder out.lbk
        echo "$second" >second
        kill "$second"
    }}
"""
FLAGS = "--frequency 199 --stacks fp --waits off"


def programs_by_owner(guest, script):
    """The programs that were named in the second's process, and in any other."""
    result = guest.run(REPLACE.format(program=program("bpf_spin.c")) + script)
    second, found = int((result / "second").read_text()), {True: set(), False: set()}
    for sample in events(result / "out.lbk", "cpu"):
        found[sample["pid"] == second].update(
            re.findall(r"bpf_prog_\w{16}_(first|second)|(\[kernel\])", " ".join(sample["stack"])))
    return [{name or "unnamed" for name, _ in found[key]} for key in (True, False)]


def test_a_bpf_program_came_and_went_before_the_recorder_looked(guest):
    in_second, elsewhere = programs_by_owner(guest, f"""
        start_recorder --cgroup /sys/fs/cgroup/work {FLAGS}
        kill -STOP "$recorder"
        spin first 600000 /sys/fs/cgroup/work/cgroup.procs &
        wait_until is_loaded first
        sleep 0.5
        replace $!
        finish
    """)
    with checking_names():
        assert "second" not in elsewhere and "first" not in in_second
    assert "second" in in_second and "unnamed" in elsewhere


START_FIRST = """
    spin first 600000 &
    first=$!
    wait_until is_loaded first
    kill -STOP "$first"
"""


def test_a_bpf_program_is_replaced_where_the_recorder_may_not_ask(guest):
    in_second, _ = programs_by_owner(guest, START_FIRST + f"""
        paranoid=/proc/sys/kernel/perf_event_paranoid
        trap "echo $(<$paranoid) >$paranoid" EXIT
        echo 2 >$paranoid
        setpriv --bounding-set -sys_admin lookback record --dir history \\
            --cgroup /sys/fs/cgroup/work {FLAGS} &
        recorder=$!
        wait_until recorder_is_up_or_dead
        replace "$first"
        finish
    """)
    with checking_names():
        assert "first" not in in_second
    assert in_second == {"unnamed"}


def test_a_bpf_program_is_replaced_while_records_are_lost(guest):
    in_second, _ = programs_by_owner(guest, START_FIRST + f"""
        start_recorder --all {FLAGS}
        kill -STOP "$recorder"
        for ((cpu = 0; cpu < $(nproc); cpu++)); do
            taskset -c "$cpu" dd if=/dev/zero of=/proc/self/comm bs=1 count=20000
        done
        replace "$first"
        finish
    """)
    with checking_names():
        assert "first" not in in_second
    assert "second" in in_second


def test_perf_data_of_another_build_of_a_module(guest):
    result = guest.run(r"""
        modprobe brd rd_nr=1 rd_size=32768
        HOME=$PWD perf record -q --no-bpf-event --buildid-mmap -e cpu-clock -F 499 -g \
            -o same.data dd if=/dev/ram0 of=/dev/null bs=4k count=8000 iflag=direct
        perl -0777 -pe 'BEGIN { $id = substr <STDIN>, 16 } s/\Q$id\E/"x" x length $id/ge' \
            same.data </sys/module/brd/notes/.note.gnu.build-id >other.data
        for name in same other; do lookback report $name.data --format folded >$name.txt; done
        setpriv --bounding-set=-bpf,-sys_admin lookback report same.data --format folded >listed.txt
        mount --bind /dev/null /proc/kallsyms
        lookback report same.data --format folded >asked.txt
        umount /proc/kallsyms
        rmmod brd
    """)
    with checking_names():
        assert "brd_" not in (result / "other.txt").read_text()
    for name in "same", "listed", "asked":
        assert re.search("vfs_read;.*;brd_submit_bio", (result / f"{name}.txt").read_text())
