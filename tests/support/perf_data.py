"""perf.data files: real ones from Debian's perf, and made-up ones with just what a test wants."""
import os
import struct
import subprocess

from support.tools import need

IP, TID, TIME, CALLCHAIN, CPU, PERIOD, STACK_USER = 1, 2, 4, 0x20, 0x80, 0x100, 0x2000
SAMPLE_ID_ALL, WRITE_BACKWARD = 1 << 18, 1 << 27
KERNEL, USER, EXEC = 1, 2, 1 << 13
ROUND = struct.pack("<IHH", 68, 0, 8)


def private_cache(directory):
    """An environment in which perf's build-id cache is the test's own."""
    return {**os.environ, "HOME": str(directory), "PERF_BUILDID_DIR": f"{directory}/.debug"}


def perf(*arguments, env=None, text=True):
    result = subprocess.run([need("perf"), *map(str, arguments)], capture_output=True, env=env,
                            text=text, timeout=120, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stderr
    return result.stdout if text else result


def record_command(*flags, event="cpu-clock"):
    # Without BPF events perf has no second thread, which takes a second to stop.
    return [need("perf"), "record", "-q", "--no-bpf-event", "-e", event, *map(str, flags)]


def perf_record(path, *command, flags=("-g",), event="cpu-clock", env=None):
    perf(*record_command(*flags, event=event)[1:], "-o", path, "--", *command,
         env=env or private_cache(path.parent))
    return path


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def side_record(kind, body, time, pid=1, misc=0, cpu=0):
    return record(kind, body + struct.pack("<iiQQ", pid, pid, time, cpu), misc)


def comm(pid, name, time, misc=EXEC):
    return side_record(3, struct.pack("<ii", pid, pid) + padded(name), time, pid, misc)


def fork(pid, parent, time):
    return side_record(7, struct.pack("<iiiiQ", pid, parent, pid, parent, time), time, parent)


def mmap(pid, start, size, path, time, offset=0, misc=USER):
    return side_record(1, struct.pack("<iiQQQ", pid, pid, start, size, offset) + padded(path),
                       time, pid, misc)


def sample(pid, address, time, cpu=0, misc=USER, stack=b""):
    copy = struct.pack("<Q", len(stack)) + (stack + struct.pack("<Q", len(stack)) if stack else b"")
    return record(9, struct.pack("<QiiQQQ", address, pid, pid, time, cpu, 1000) + copy, misc)


def chained(pid, user, time, kernel=(), cpu=0, period=1000):
    """A sample for pipe(last=CALLCHAIN). The addresses are innermost first."""
    chain = [*([-128, *kernel] if kernel else []), -512, *user]
    return record(9, struct.pack(f"<QiiQQQQ{len(chain)}Q", (kernel or user)[0], pid, pid, time, cpu,
                                 period, len(chain), *(entry % 2**64 for entry in chain)),
                  KERNEL if kernel else USER)


def kernel_symbol(start, size, name, time):
    return side_record(17, struct.pack("<QIHH", start, size, 1, 0) + padded(name), time)


def build_id(path, hex_id, misc=USER):
    identity = bytes.fromhex(hex_id)
    return record(67, struct.pack("<i20sI", -1, identity, len(identity)) + padded(path),
                  misc | 1 << 15)


def attributes(flags=0, last=STACK_USER):
    return struct.pack("<IIQQQQQ", 1, 128, 0, 1000, IP | TID | TIME | CPU | PERIOD | last, 0,
                       SAMPLE_ID_ALL | flags).ljust(128, b"\0")


def pipe(*records, flags=0, last=STACK_USER):
    """A cpu-clock recording in the pipe format."""
    return (b"PERFILE2" + struct.pack("<Q", 16) + record(64, attributes(flags, last)) +
            b"".join(records))


def file(records):
    """The same in the file format, without features."""
    event = attributes() + bytes(16)
    header = struct.pack("<6Q", 104, len(event), 104, len(event), 104 + len(event), len(records))
    return (b"PERFILE2" + header).ljust(104, b"\0") + event + records
