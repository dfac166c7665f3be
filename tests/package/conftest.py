"""What scripts/test-package has built, and the places where these tests install it."""
import os
import platform
import subprocess

import pytest

from support.guest import Guest
from support.kernels import Kernel
from support.tools import BUILD, need

# podman would need D-Bus to ask systemd for cgroups.
SETUP = """
    printf '%s\\n' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' \\
        >/etc/containers/containers.conf
    printf '%s\\n' '[storage]' 'driver = "vfs"' 'runroot = "/run/containers/storage"' \\
        'graphroot = "/var/lib/containers/storage"' >/etc/containers/storage.conf
    rm /opt/bin/lookback
    wait_until systemctl is-active multi-user.target
"""


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """A guest under systemd, without lookback. Scripts clean up after themselves."""
    if platform.machine() != "x86_64":
        pytest.skip("the guest is x86-64 and runs this machine's programs")
    need("systemctl"), need("podman"), need("conmon")
    kernel = Kernel(os.environ.get("KERNELS", "6.1").split()[0])
    with Guest(kernel, tmp_path_factory.mktemp("guest"), ["service_manager=systemd"],
               SETUP) as guest:
        yield guest


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The /usr/local of a `meson install` into an empty root."""
    root = tmp_path_factory.mktemp("root")
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root], check=True)
    return root / "usr/local"
