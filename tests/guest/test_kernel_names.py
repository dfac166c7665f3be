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
    assert any(re.match("null_queue_rq", name) for name in found["nullb0"])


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
