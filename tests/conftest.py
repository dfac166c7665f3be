import os
import signal

import pytest

pytest.register_assert_rewrite("support")

from support.cgroups import CgroupTree, unified_mount  # noqa: E402

pytest_plugins = ["support.retries"]

# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cgroups():
    if os.geteuid() != 0 or not unified_mount():
        pytest.skip("needs root and cgroup v2")
    with CgroupTree() as tree:
        yield tree
