"""Of the events in a perf.data file that count one thing, only one is in that stream."""
import collections
import struct

import pytest

from support import perf_data as made
from support.tools import events, lookback, program

IDENTIFIER = 1 << 16
ONLY_KERNEL, ONLY_USER = 1 << 4, 1 << 5
CYCLES, REF_CYCLES, CPU_CLOCK, TASK_CLOCK = (0, 0), (0, 9), (1, 0), (1, 1)
FAULTS, MINOR, MAJOR = (1, 2), (1, 5), (1, 6)
CORE_CYCLES, ATOM_CYCLES = (0, 4 << 32), (0, 8 << 32)


def described(number, kind, config, flags=0, period=1000):
    attributes = struct.pack("<IIQQQQQ", kind, 128, config, period,
                             IDENTIFIER | made.IP | made.TID | made.TIME | made.PERIOD, 0, flags)
    return made.record(64, attributes.ljust(128, b"\0") + struct.pack("<Q", number))


def recording(directory, chosen, command="perf record"):
    """Each event has one sample, unless it has no period."""
    words = command.split()
    feature = struct.pack("<QI", 11, len(words)) + b"".join(
        struct.pack("<I", len(made.padded(word))) + made.padded(word) for word in words)
    (directory / "made.data").write_bytes(b"".join([
        b"PERFILE2", struct.pack("<Q", 16),
        *(described(number, *event) for number, event in enumerate(chosen, 1)),
        made.record(80, feature),
        *(made.record(9, struct.pack("<QQiiQQ", number, 1, 7, 7, number, 1000), made.USER)
          for number, event in enumerate(chosen, 1) if event[3:] != (0,))]))
    return directory / "made.data"


@pytest.mark.parametrize("chosen, streams, in_cycles", [
    ([CPU_CLOCK, TASK_CLOCK], "cpu event", False),
    ([CPU_CLOCK, CYCLES], "cpu event", False),
    ([CYCLES, CPU_CLOCK], "cpu event", True),
    ([CYCLES, REF_CYCLES], "cpu event", True),
    ([CYCLES, (*CYCLES, ONLY_USER)], "cpu event", True),
    ([(*CYCLES, ONLY_USER), (*CYCLES, ONLY_KERNEL)], "cpu cpu", True),
    ([(*CYCLES, ONLY_USER), (*CPU_CLOCK, ONLY_KERNEL)], "cpu event", True),
    ([CORE_CYCLES, ATOM_CYCLES, CORE_CYCLES, CYCLES], "cpu cpu event event", True),
    ([(*CYCLES, 0, 0), CPU_CLOCK], "cpu", False),
    ([(*CPU_CLOCK, ONLY_USER), CPU_CLOCK], "event cpu", False),
    ([MINOR, MAJOR], "fault fault", False),
    ([MINOR, MAJOR, FAULTS], "event event fault", False),
])
def test_a_stream_has_only_events_that_add_up(chosen, streams, in_cycles, tmp_path):
    data = recording(tmp_path, chosen)
    assert [event["stream"] for event in events(data)] == streams.split()
    assert ("is in the event stream" in lookback("info", data).stdout) == ("event" in streams)
    assert ("cpu_unit" in lookback("info", data, "--format", "json").stdout) == in_cycles


@pytest.mark.parametrize("command, streams", [("perf record -a -G a,b", "cpu cpu"),
                                              ("perf record -- ls -G", "cpu event")])
def test_copies_of_an_event_for_several_cgroups_add_up(command, streams, tmp_path):
    data = recording(tmp_path, [CPU_CLOCK, CPU_CLOCK], command)
    assert [event["stream"] for event in events(data)] == streams.split()


@pytest.mark.parametrize("chosen", ["cpu-clock,task-clock", "{cpu-clock,task-clock}"])
def test_two_clocks_of_a_real_perf(chosen, tmp_path):
    data = made.perf_record(tmp_path / "perf.data", program("burn.c"), 50, event=chosen)
    shown = collections.Counter(made.perf("script", "-i", data, "-F", "event").split())
    assert len(events(data, "cpu")) == shown["cpu-clock:"] > 0
    others = [event["name"] for event in events(data, "event")]
    assert others == ["task-clock"] * shown["task-clock:"]
