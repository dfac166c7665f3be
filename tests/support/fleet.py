"""What the tests of uploads and of metrics share."""
import contextlib
import os
import subprocess
from pathlib import Path

from support.recorder import Recorder
from support.storage import WRITER
from support.tools import program, wait_until


def credentials_file(directory, keys=WRITER, more=""):
    """Replaces it in one step, as whatever rotates keys would."""
    (directory / "next").write_text(
        f"[default]\naws_access_key_id = {keys[0]}\naws_secret_access_key = {keys[1]}\n{more}")
    os.replace(directory / "next", directory / "credentials")
    return directory / "credentials"


class Host(Recorder):
    """A recorder of one cgroup tree, where each crash is saved at once."""

    def __init__(self, parent, cgroups, *flags, upload=None, **options):
        if upload:
            flags += ("--upload", upload, "--upload-credentials", Path(parent) / "credentials")
            if not flags[-1].exists():
                credentials_file(Path(parent))
        super().__init__(parent, "--cgroup", cgroups.root, "--waits", "off", "--after", 0,
                         "--cooldown", 0, "--history-size", "4MiB", *flags, **options)
        self.cgroups = cgroups

    def crash(self, container="web"):
        subprocess.run(self.cgroups.container(container, program("burn.c"), 1, "segv"),
                       cwd=self.parent)
        self.settle()

    def uploads(self, **expected):
        """What status says of them, once it says that."""
        def matching():
            found.update(self.status()["uploads"])
            return expected.items() <= found.items()

        found = {}
        try:
            wait_until(matching, f"uploads are {expected}")
        except AssertionError as failure:
            raise AssertionError(f"{failure}: {found}\n{self.log}") from None
        return found

    def companions(self):
        return [pid for pid in children(self.process) if not is_parser(pid)]


def children(process):
    tasks = Path(f"/proc/{process.pid}/task")
    return [int(pid) for path in tasks.glob("*/children") for pid in path.read_text().split()]


def is_parser(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text() == "lookback-parser\n"
    return False


def privileges(pid):
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").open())
    return set(fields["Uid"].split()), int(fields["CapPrm"], 16), int(fields["NoNewPrivs"])


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True
