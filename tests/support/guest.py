"""A QEMU guest that stays up and runs shell scripts as root.

It has no network, and sees this machine's /usr, the source tree, the build and the compiled test
programs read-only at their usual paths. tests/guest/init is its other half.
"""
import contextlib
import re
import shutil
import socket
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import tools
from support.crashes import sign_in
from support.tools import BUILD, LOOKBACK, ROOT, need

BOOT_SECONDS = 180
# For faults of the emulator alone. Any other crash of the guest fails the test.
RETRIES = 2
# With the last two, memory is copied by an instruction that QEMU emulates a byte at a time.
CPU = "max,la57=off,erms=off,fsrm=off"
# What programs from /usr need of /etc.
HOST_SETTINGS = ("alternatives", "ld.so.cache", "libibverbs.d", "containers/policy.json")
KERNEL_ARGUMENTS = ("console=ttyS0", "quiet", "panic=-1", "oops=panic", "mitigations=off",
                    "cryptomgr.notests", "no_timer_check", "tsc=reliable", "init_on_alloc=0",
                    # A script can hide a crash, but the kernel's log then tells of it.
                    "print-fatal-signals=1",
                    # A stuck kernel says where, and soon.
                    "softlockup_panic=1", "softlockup_all_cpu_backtrace=1", "watchdog_thresh=15")


class GuestLost(Exception):
    """The guest stopped, or stopped answering."""


class EmulationFault(GuestLost):
    """QEMU 7 ran, on one CPU, a stale breakpoint that the kernel had patched out on another."""


@dataclass
class Result:
    """What a script printed. `result / "a.lbk"` is a file that it left in its directory."""
    status: int
    stdout: str
    stderr: str
    files: Path

    def __truediv__(self, name):
        return self.files / name

    def read(self, name):
        return (self.files / name).read_text()


class Guest:
    """Boots at the first script, and again after a script that it did not survive.

    `disk` is an image, which it sees as /dev/vda. To that, stop() is a power cut.
    """

    def __init__(self, kernel, directory, arguments=(), setup="", disk=None):
        self.kernel = kernel
        self.directory = directory
        self.arguments = arguments
        self.setup = setup
        self.disk = disk
        self.jobs = directory / "jobs"
        self.jobs.mkdir()
        self.qemu = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
            self.line.close()
            self.qemu = None

    def run(self, script, status=0, seconds=180, may_crash=False):
        """Runs a bash script after tests/guest/prelude.sh, in an empty directory.

        Checks its exit status, unless that is None. Its processes and cgroups are then removed,
        and it must undo whatever else it changed. Unless `may_crash`, a crash of lookback fails it.
        """
        for _ in range(RETRIES):
            with contextlib.suppress(EmulationFault):
                return self._run(script, status, seconds, may_crash)
        return self._run(script, status, seconds, may_crash)

    def _run(self, script, status, seconds, may_crash=False):
        if not self.qemu:
            self._boot()
        job = Path(tempfile.mkdtemp(dir=self.jobs))
        (job / "script").write_text(f". /prelude.sh\n{textwrap.dedent(script)}\n")
        self.line.sendall(f"{job.name}\n".encode())
        answer = self._receive(seconds, job / "stderr")
        stdout, stderr, dmesg = ((job / name).read_text(errors="replace")
                                 for name in ("stdout", "stderr", "dmesg"))
        assert not sign_in(stderr), stderr
        assert may_crash or not sign_in(dmesg), f"{dmesg}\n{stderr}"
        assert status in (None, int(answer)), f"exit status {answer}\n{stdout}\n{stderr}"
        return Result(int(answer), stdout, stderr, job / "files")

    def _receive(self, seconds, log):
        self.line.settimeout(seconds)
        answer = b""
        try:
            while not answer.endswith(b"\n"):
                answer += self.line.recv(64) or self._give_up("stopped", log)
        except OSError as error:
            self._give_up(f"gave no answer ({error})", log)
        return answer.decode().strip()

    def _give_up(self, what, log):
        self.stop()
        logs = [path.read_text(errors="replace")
                for path in (log, self.directory / "console") if path.exists()]
        kind = EmulationFault if re.search(r"\bint3: 0000 \[#1\]", "".join(logs)) else GuestLost
        raise kind("\n".join((f"the guest {what}", *(text[-16000:] for text in logs))))

    def _shares(self):
        """Each shared directory, its place in the guest, and whether the guest may write to it."""
        same_place = dict.fromkeys(map(Path, ("/usr", ROOT, BUILD.resolve(), tools._built.name)))
        return [*((path, path, False) for path in same_place),
                (self.kernel.modules, "/kernel/lib/modules", False), (self.jobs, "/jobs", True)]

    def _make_initramfs(self):
        tree = self.directory / "initramfs"
        shutil.rmtree(tree, ignore_errors=True)
        for directory in ("modules", "image/etc/containers", "image/opt/bin"):
            (tree / directory).mkdir(parents=True)
        modules = self.kernel.module_images("virtio_pci", "virtio_blk", "9pnet_virtio", "9p")
        for index, module in enumerate(modules):
            (tree / f"modules/{index:02}.ko").write_bytes(module)
        for name in HOST_SETTINGS:
            if Path("/etc", name).exists():
                subprocess.run(["cp", "-a", f"/etc/{name}", tree / "image/etc" / name], check=True)
        shutil.copy(need("busybox"), tree / "busybox")
        shutil.copy(ROOT / "tests/guest/init", tree)
        shutil.copy(ROOT / "tests/guest/prelude.sh", tree / "image")
        (tree / "image/opt/bin/lookback").symlink_to(LOOKBACK.resolve())
        (tree / "shares").write_text("".join(
            f"share{index} {'cache=none' if writable else 'ro,cache=loose'} {place}\n"
            for index, (_, place, writable) in enumerate(self._shares())))
        archive = self.directory / "initramfs.cpio"
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        subprocess.run([need("cpio"), "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", archive],
                       input=names, text=True, cwd=tree, check=True)
        return archive

    def _command(self, line_fd):
        # setpriv ends QEMU along with us, however we end.
        command = [
            need("setpriv"), "--pdeathsig", "KILL", need("qemu-system-x86_64"), "-nodefaults",
            "-accel", "tcg", "-cpu", CPU, "-smp", "2", "-m", "1024", "-display", "none",
            "-no-reboot", "-kernel", self.kernel.image, "-initrd", self._make_initramfs(),
            "-append", " ".join((*KERNEL_ARGUMENTS, *self.arguments)),
            "-serial", f"file:{self.directory}/console",
            "-chardev", f"socket,id=line,fd={line_fd}", "-serial", "chardev:line"]
        for index, (path, _, writable) in enumerate(self._shares()):
            command += ["-virtfs", f"local,path={str(path).replace(',', ',,')},"
                        f"mount_tag=share{index},security_model=none,multidevs=remap,"
                        f"readonly={'off' if writable else 'on'}"]
        if self.disk:
            command += ["-drive", f"file={str(self.disk).replace(',', ',,')},format=raw,if=virtio"]
        return command

    def _boot(self):
        log = self.directory / "qemu.log"
        self.line, theirs = socket.socketpair()
        with theirs, log.open("w") as output:
            self.qemu = subprocess.Popen(self._command(theirs.fileno()), pass_fds=[theirs.fileno()],
                                         stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        assert self._receive(BOOT_SECONDS, log) == "ready"
        if self.setup:
            self._run(self.setup, 0, BOOT_SECONDS)
