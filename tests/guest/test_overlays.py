"""Programs on overlayfs, whose device and inode in a record need not be those of stat()."""
from collections import defaultdict

import pytest

from support.names import checking_names
from support.tools import events, program

pytestmark = pytest.mark.timing

# A shell in each root runs /NAME to its end while the recorder is stopped, and stays.
SCENE = """
    overlay() {
        mkdir "$1" "$1.upper" "$1.work"
        mount -t overlay -o "upperdir=$1.upper,workdir=$1.work,$2" overlay "$1"
    }
    run_unseen() {
        mkfifo "$1.done"
        in_container "shop/$1" chroot "$1" /busybox sh -c \\
            "/$1 300; echo; exec /busybox sleep 600" >"$1.done" &
        read -r <"$1.done"
    }
    mkdir -p /sys/fs/cgroup/shop lower apart
    trap 'kill -KILL $(jobs -p) || :; umount -l */ 2>/dev/null || :' EXIT
    mount -t tmpfs tmpfs apart
    cp /busybox lower
    start_recorder --cgroup /sys/fs/cgroup/shop --waits off --faults off --stacks fp --trigger off
    kill -STOP "$recorder"
"""
END = """
    kill -CONT "$recorder"
    stop_recorder out.lbk
"""


def burn(work):
    return program("burn.c", "-static", f"-DWORK={work}")


def functions(snapshot):
    found = defaultdict(set)
    for sample in events(snapshot, "cpu"):
        found[sample["comm"]].update(sample["stack"])
    return found


def test_short_processes_have_names(guest):
    names = ["plain", "copied", "metacopy", "apart_plain", "apart_xino", "apart_copied"]
    script = SCENE + f"""
        for name in plain copied metacopy; do cp {burn("work")} lower/$name; done
        for name in plain xino copied; do cp {burn("work")} apart/apart_$name; done
        overlay plain lowerdir=lower
        overlay copied lowerdir=lower
        overlay metacopy lowerdir=lower,metacopy=on
        overlay apart_plain lowerdir=lower:apart,xino=off
        overlay apart_xino lowerdir=lower:apart,xino=on
        overlay apart_copied lowerdir=lower:apart,xino=off
        chmod 700 copied/copied metacopy/metacopy apart_copied/apart_copied
    """
    if guest.kernel.series != "6.1":
        names.append("composefs")
        script += f"""
        cp {burn("work")} apart/object
        truncate -r apart/object lower/composefs
        chmod +x lower/composefs
        python3 -Sc 'import os
for name, value in ("metacopy", b""), ("redirect", b"/object"):
    os.setxattr("lower/composefs", "trusted.overlay." + name, value)'
        overlay composefs lowerdir=lower::apart,metacopy=on
        """
    result = guest.run(script + f"for name in {' '.join(names)}; do run_unseen $name; done" + END)
    found = functions(result / "out.lbk")
    assert [name for name in names if "work" not in found[name]] == []


def test_another_file_at_the_path_gives_no_names(guest):
    # They are older than the mapping, and the last even has the inode number of the real one.
    result = guest.run(SCENE + f"""
        cp {burn("work")} lower/replaced
        cp {burn("impostor")} lower/new
        overlay replaced lowerdir=lower
        run_unseen replaced
        mv replaced/new replaced/replaced

        mkdir real false
        mount -t tmpfs tmpfs real
        mount -t tmpfs tmpfs false
        cp {burn("work")} real/nested
        cp {burn("impostor")} false/nested
        [ "$(stat -c %i real/nested)" = "$(stat -c %i false/nested)" ]
        overlay nested lowerdir=lower:false,xino=off
        mkdir nested/inner inner.upper inner.work
        mount -t overlay -o lowerdir=real,upperdir=inner.upper,workdir=inner.work,xino=off \\
            overlay nested/inner
        mkfifo nested.done
        in_container shop/nested chroot nested /busybox sh -c \\
            "/busybox chroot /inner /nested 300; echo; exec /busybox sleep 600" >nested.done &
        read -r <nested.done
    """ + END)
    found = functions(result / "out.lbk")
    for name in "replaced", "nested":
        with checking_names():
            assert "impostor" not in found[name]
        assert found[name]
