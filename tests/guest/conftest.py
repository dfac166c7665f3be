"""Fixtures that run a test once on each kernel. pytest groups the tests by kernel."""
import os
import platform

import pytest

from support.guest import Guest
from support.kernels import METAPACKAGES, Kernel

LIKE_A_SYSTEMD_HOST = """
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    echo +cpu +io +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
"""


@pytest.fixture(scope="session", params=os.environ.get("KERNELS", "").split() or list(METAPACKAGES))
def kernel(request):
    if platform.machine() != "x86_64":
        pytest.skip("the guest is x86-64 and runs this machine's programs")
    return Kernel(request.param)


@pytest.fixture(scope="session")
def guest(kernel, tmp_path_factory):
    """The guest that all tests share, with cgroup v2 at /sys/fs/cgroup."""
    with Guest(kernel, tmp_path_factory.mktemp("guest"), setup=LIKE_A_SYSTEMD_HOST) as shared:
        yield shared


@pytest.fixture(scope="session")
def boot(kernel, tmp_path_factory):
    """`with boot("KERNEL-ARGUMENT", ...) as guest:` gives a new one, with no cgroups mounted."""
    return lambda *arguments: Guest(kernel, tmp_path_factory.mktemp("guest"), arguments)
