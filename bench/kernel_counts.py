"""What the kernel itself counts in a cgroup, to check a recorder's samples against."""
import contextlib
import ctypes
import io
import mmap
import os
import platform
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

# From enum perf_sw_ids.
CPU_CLOCK, MINOR_FAULTS, MAJOR_FAULTS = 0, 5, 6

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
TYPE_SOFTWARE, ATTRIBUTES_SIZE = 1, 64
FLAG_PID_CGROUP, FLAG_FD_CLOEXEC = 4, 8
HEAD_OFFSET, EMPTY_SAMPLE_SIZE = 1024, 8
CPUS = range(os.cpu_count() or 1)


def open_event(event: int, period: int, cgroup: Path, cpu: int) -> io.FileIO:
    attributes = struct.pack("IIQQ", TYPE_SOFTWARE, ATTRIBUTES_SIZE, event, period)
    directory = os.open(cgroup, os.O_RDONLY)
    fd = ctypes.CDLL(None, use_errno=True).syscall(
        PERF_EVENT_OPEN, attributes.ljust(ATTRIBUTES_SIZE, b"\0"), directory, cpu, -1,
        ctypes.c_ulong(FLAG_PID_CGROUP | FLAG_FD_CLOEXEC))
    os.close(directory)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "cannot count the cgroup's events")
    return io.FileIO(fd)


@contextlib.contextmanager
def faults(cgroup: Path) -> Iterator[Callable[[], int]]:
    """Gives a function that reads the number so far."""
    with contextlib.ExitStack() as stack:
        counters = [stack.enter_context(open_event(event, 0, cgroup, cpu))
                    for event in [MINOR_FAULTS, MAJOR_FAULTS] for cpu in CPUS]
        yield lambda: sum(struct.unpack("Q", counter.read(8))[0] for counter in counters)


@contextlib.contextmanager
def cpu_samples(cgroup: Path, frequency: int) -> Iterator[Callable[[], int]]:
    """Likewise, by a second sampling clock whose ring is only measured, never read.

    CPU time will not do: a timer that fires late, as under a hypervisor, skips samples.
    """
    with contextlib.ExitStack() as stack:
        clocks = [stack.enter_context(open_event(CPU_CLOCK, 10**9 // frequency, cgroup, cpu))
                  for cpu in CPUS]
        rings = [stack.enter_context(mmap.mmap(clock.fileno(), 2 * mmap.PAGESIZE,
                                               prot=mmap.PROT_READ)) for clock in clocks]
        yield lambda: sum(int(struct.unpack_from("Q", ring, HEAD_OFFSET)[0])
                          for ring in rings) // EMPTY_SAMPLE_SIZE
