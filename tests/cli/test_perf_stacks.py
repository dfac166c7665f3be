"""Stacks from perf.data are remembered by their addresses, which must never give a stale one."""
import collections
import json

from support import perf_data as made
from support.tools import lookback

PROGRAM = 0xffffffffc0000000


def read(directory, *records, flags=()):
    """The samples as `events` gives them. `report` takes a shorter way, and must agree."""
    path = directory / "made.data"
    path.write_bytes(made.pipe(*records, last=made.CALLCHAIN))
    samples = [json.loads(line) for line in lookback("events", path, *flags).stdout.splitlines()]
    folded = lookback("report", path, "--format", "folded", "--by", "function", *flags).stdout
    assert {stack: int(count) for stack, count in map(str.split, folded.splitlines())} == (
        collections.Counter(";".join(reversed(sample["stack"])) for sample in samples))
    return samples


def stacks(directory, *records, flags=()):
    return [sample["stack"] for sample in read(directory, *records, flags=flags)]


def test_a_new_mapping_changes_what_the_same_addresses_mean(tmp_path):
    assert stacks(
        tmp_path, made.chained(7, [0x1010, 0x2021], 1),
        made.mmap(7, 0x1000, 0x1000, "/no/first", 2), made.chained(7, [0x1010, 0x2021], 3),
        made.mmap(7, 0x2000, 0x1000, "/no/caller", 4), made.chained(7, [0x1010, 0x2021], 5),
        made.mmap(7, 0x1000, 0x1000, "/no/second", 6), made.chained(7, [0x1010, 0x2021], 7),
    ) == [["[unknown]+0x1010"], ["first+0x10"], ["first+0x10", "caller+0x20"],
          ["second+0x10", "caller+0x20"]]


def test_callers_are_not_lent_to_an_address_in_no_mapping(tmp_path):
    samples = read(tmp_path, made.mmap(7, 0x1000, 0x1000, "/no/app", 1),
                   *(made.chained(7, [leaf, 0x1021], 2 + time)
                     for time, leaf in enumerate([0x1010, 0x9000, 0x1014])))
    assert [sample["stack"] for sample in samples] == [
        ["app+0x10", "app+0x20"], ["[unknown]+0x9000"], ["app+0x14", "app+0x20"]]
    assert samples[0]["stack_end"] == samples[2]["stack_end"] != samples[1]["stack_end"]


def test_a_forked_child_has_its_own_jit_names(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text("5000 40 parent\n")
    (tmp_path / "tmp/perf-8.map").write_text("5000 40 child\n")
    assert stacks(tmp_path, made.mmap(7, 0x5000, 0x1000, "//anon", 1), made.fork(8, 7, 2),
                  made.chained(7, [0x5010], 3), made.chained(8, [0x5010], 4),
                  flags=["--symfs", tmp_path]) == [["parent"], ["child"]]


def test_a_child_without_a_map_has_its_parents_names_in_what_it_inherited(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text("5000 40 parent\n")
    assert stacks(tmp_path, made.mmap(7, 0x5000, 0x1000, "//anon", 1), made.fork(8, 7, 2),
                  made.chained(8, [0x5010], 3), made.mmap(8, 0x5000, 0x1000, "//anon", 4),
                  made.chained(8, [0x5010], 5),
                  flags=["--symfs", tmp_path]) == [["parent"], ["[anon]+0x5010"]]


def test_huge_pages_over_a_library_are_not_taken_for_its_text(tmp_path):
    assert stacks(tmp_path, made.mmap(7, 0x200000, 0x400000, "/no/app", 1),
                  made.mmap(7, 0x800000, 0x400000, "/no/library", 2),
                  made.mmap(7, 0x200000, 0x200000, "//anon", 3),
                  made.mmap(7, 0x800000, 0x200000, "//anon", 4),
                  made.chained(7, [0x200010], 5), made.chained(7, [0x800010], 6),
                  ) == [["app+0x10"], ["[anon]+0x800010"]]


def test_a_new_bpf_program_takes_over_its_addresses(tmp_path):
    kernel = [PROGRAM + 8, PROGRAM + 32]
    assert stacks(
        tmp_path, made.mmap(7, 0x1000, 0x1000, "/no/app", 1),
        made.kernel_symbol(PROGRAM, 64, "bpf_old", 2), made.chained(7, [0x1010], 3, kernel),
        made.kernel_symbol(PROGRAM, 64, "bpf_new", 4), made.chained(7, [0x1010], 5, kernel),
    ) == [["bpf_old", "bpf_old", "app+0x10"], ["bpf_new", "bpf_new", "app+0x10"]]


def test_a_thread_is_renamed_between_two_samples(tmp_path):
    samples = read(tmp_path, made.comm(7, "before", 1, misc=0), made.chained(7, [1], 2),
                   made.comm(7, "after", 3, misc=0), made.chained(7, [1], 4),
                   made.chained(7 + 64, [1], 5))
    assert [(sample["tid"], sample["comm"]) for sample in samples[:2]] == [(7, "before"),
                                                                           (7, "after")]
    assert samples[2]["tid"] == 7 + 64


def test_large_periods_and_cpu_numbers_are_kept(tmp_path):
    values = [(2**32 - 1, 65534), (2**32, 1), (1, 65535), (5, 0)]
    samples = read(tmp_path, *(made.chained(7, [1], 1 + time, period=period, cpu=cpu)
                               for time, (period, cpu) in enumerate(values)))
    assert [(sample["weight"], sample["cpu"]) for sample in samples] == values
