"""What the other guest tests take for granted."""
import pytest

from support.crashes import sign_in

pytestmark = pytest.mark.timing


def test_runs_the_chosen_kernel_and_brings_files_back(guest):
    result = guest.run("modprobe veth; uname -r >release; lookback --version; false; echo on",
                       status=1)
    assert result.read("release").startswith(guest.kernel.series + ".")
    assert result.stdout.startswith("lookback ") and "on" not in result.stdout.split()
    assert "failed: false" in result.stderr


def test_a_crash_that_a_script_hides_fails_it(guest):
    with pytest.raises(AssertionError, match="Comm: lookback") as failure:
        guest.run("""
            sleep 1000 | lookback events - &
            wait_until grep lookback /proc/$!/comm
            { kill -ABRT $! && wait_until test ! -e /proc/$!; } 2>/dev/null
        """)
    assert sign_in(str(failure.value))


def test_a_script_leaves_no_process_or_cgroup_to_the_next(guest):
    pid = guest.run("""
        in_container left/over sleep 1000 &
        wait_until grep . /sys/fs/cgroup/left/over/cgroup.procs
        echo $!
    """).stdout.strip()
    guest.run(f"test ! -e /sys/fs/cgroup/left; wait_until test ! -e /proc/{pid}")
