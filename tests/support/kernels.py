"""Debian's kernels, unpacked into a cache and never installed."""
import lzma
import os
import re
import subprocess
import tempfile
from pathlib import Path

from support.tools import need

METAPACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lookback/kernels"
# Drivers for hardware that the guest lacks are most of a package, and of depmod's time.
UNUSED = ("sound", "drivers/gpu", "drivers/media", "drivers/iio", "drivers/staging", "drivers/usb",
          "drivers/scsi", "drivers/comedi", "drivers/net/ethernet", "drivers/net/wireless")


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def unpack(series, tree):
    depends = output_of(need("apt-cache"), "depends", METAPACKAGES[series])
    package = re.search(r"linux-image-\d+\.\d+\.\S+", depends)
    assert package, f"apt knows no Linux {series}; run apt-get update"
    output_of("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package[0], cwd=tree)
    excluded = " ".join(f"--exclude='*/kernel/{directory}'" for directory in UNUSED)
    output_of("bash", "-o", "pipefail", "-c",
              f"dpkg-deb --fsys-tarfile *.deb | tar -x {excluded} && rm *.deb", cwd=tree)
    output_of(need("depmod"), "-b", tree, package[0].removeprefix("linux-image-"))


class Kernel:
    """The newest kernel of a series, as of its first use. Delete the cache to get a newer one."""

    def __init__(self, series):
        self.series = series
        self.tree = CACHE / series
        if not self.tree.exists():
            self._fetch()
        self.modules = self.tree / "lib/modules"
        self.release = next(self.modules.iterdir()).name
        self.image = self.tree / f"boot/vmlinuz-{self.release}"

    def _fetch(self):
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            tree = Path(scratch) / "tree"
            tree.mkdir()
            unpack(self.series, tree)
            if not self.tree.exists():
                tree.rename(self.tree)

    def module_images(self, *names):
        """The contents of these modules and of those that they need, in loading order."""
        plan = output_of(need("modprobe"), "--dirname", self.tree, "--set-version", self.release,
                         "--ignore-install", "--show-depends", "--all", *names)
        for path in map(Path, dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE))):
            yield lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
