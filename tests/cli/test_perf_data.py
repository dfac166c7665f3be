"""Reading perf.data: public files, real recordings, and bad ones."""
import collections
import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import perf_data as made
from support.names import assert_names, checking_names
from support.perf_data import perf, perf_record, private_cache, record_command
from support.tools import (LOOKBACK, SHARED_DATA, lookback, need, needs_root, program, share,
                           wait_until)

PUBLIC = SHARED_DATA / "perf-data"
ANSWERS = json.loads((PUBLIC / "answers.json").read_text()) if PUBLIC.is_dir() else {}
CHAIN = ["inner", "middle", "outer", "main"]
DWARF = ("--call-graph", "dwarf", "-F", 1000, "-m", 256)
needs_public_files = pytest.mark.skipif(not ANSWERS, reason=f"{PUBLIC} is absent")


def chain(*flags):
    """Its variants differ in the hot function's name, and are otherwise laid out alike."""
    return program("languages/chain.c", "-fno-omit-frame-pointer", *flags)


def impostor():
    return chain("-Dinner=other", "-Wl,--build-id=uuid")


def read(path, *flags, **options):
    """The samples, the gaps and the warnings."""
    options.setdefault("env", private_cache(Path(path).parent))
    result = lookback("events", path, *flags, **options)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    return ([event for event in events if event["stream"] != "gap"],
            [event for event in events if event["stream"] == "gap"], result.stderr)


def read_piped(path, **options):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return read("-", stdin=cat.stdout, env=private_cache(path.parent), **options)


def written(directory, contents):
    (directory / "made.data").write_bytes(contents)
    return directory / "made.data"


def functions(samples):
    return {name for sample in samples for name in sample["stack"]}


def in_chain(sample):
    return sample["stack"][:4] == CHAIN


def count(samples, key):
    return dict(collections.Counter(str(sample[key]) for sample in samples))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return perf_record(tmp_path_factory.mktemp("perf") / "perf.data", chain(), 100)


@needs_public_files
@pytest.mark.parametrize("name", ANSWERS)
def test_public_files_give_their_answers(name):
    answer = ANSWERS[name]
    samples, gaps, _ = read(PUBLIC / name)
    assert len(samples) == answer["samples"]
    assert sum(sample["weight"] for sample in samples) == answer["period_sum"]
    assert count(samples, "pid") == answer["samples_by_pid"]
    for key in "cgroup", "page_size":
        if f"samples_by_{key}" in answer:
            assert count(samples, key) == answer[f"samples_by_{key}"]
    losses = [gap["time"] for gap in gaps if gap["reason"] == "ring full"]
    assert all(sample["comm"] for sample in samples if sample["time"] <= min(losses, default=2**64))
    # None of their binaries is here. Only BPF programs are named by the records themselves.
    assert not [name for name in functions(samples) if not re.search(r"\+0x|^bpf_prog_", name)]


@needs_public_files
def test_streams_containers_and_gaps_of_public_files():
    samples, gaps, _ = read(PUBLIC / "quipper-lost_samples-4.4.data")
    assert count(samples, "stream") == {"cpu": 97, "event": 94}
    assert [gap["count"] for gap in gaps] == [1, 1]
    _, gaps, _ = read(PUBLIC / "quipper-hw_and_sw-3.4.data")
    assert count(gaps, "reason") == {"throttled by the kernel": 27}
    assert count(read(PUBLIC / "guest-faults.data")[0], "stream") == {"fault": 318}
    assert set(count(read(PUBLIC / "guest-overwrite.data")[0], "container")) == {"None", "r1", "c1"}


@pytest.mark.timing
def test_samples_are_those_that_perf_shows(recording):
    samples, _, warnings = read(recording)
    shown = perf("script", "-i", recording, "-F", "tid,time,period", "--ns").splitlines()
    assert [f"{each['tid']} {each['time'] // 10**9}.{each['time'] % 10**9:09}: {each['weight']}"
            for each in samples] == [" ".join(line.split()) for line in shown]
    assert share(samples, in_chain) > 0.7
    assert "no names" not in warnings


def test_every_command_reads_it(recording, tmp_path):
    samples, _, _ = read(recording)
    assert json.loads(lookback("info", recording, "--format", "json").stdout)
    assert "main;outer;middle;inner " in lookback("report", recording, "--format", "folded").stdout
    lookback("extract", recording, "-o", tmp_path / "copy.lbk", env=private_cache(recording.parent))
    assert read(tmp_path / "copy.lbk")[0] == samples
    assert read_piped(recording)[0] == samples


@pytest.mark.timing
@pytest.mark.parametrize("flags", [(), ("-z",), ("--overwrite",), ("--buildid-mmap",)], ids=str)
def test_unwinds_stack_copies(flags, tmp_path):
    data = perf_record(tmp_path / "perf.data", program("languages/chain.c"), 80,
                       flags=DWARF + flags + ("--tail-synthesize",) * ("--overwrite" in flags))
    samples, _, _ = read(data)
    assert share(samples, lambda sample: in_chain(sample) and sample["stack_end"] == "root") > 0.6


@pytest.mark.timing
def test_reads_perf_as_it_records(tmp_path):
    command = [*record_command(*DWARF, "-z"), "-o", "-", "--", program("languages/chain.c"), "80"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=private_cache(tmp_path)) as recorder:
        samples, _, _ = read("-", stdin=recorder.stdout, env=private_cache(tmp_path))
    assert share(samples, in_chain) > 0.6


@pytest.mark.timing
def test_events_go_to_their_streams(tmp_path):
    data = perf_record(tmp_path / "perf.data", chain(), 30, flags=("-d", "--data-page-size"),
                       event="task-clock,minor-faults/period=1/,cs/period=1/")
    samples, _, _ = read(data)
    faults = [sample for sample in samples if sample["stream"] == "fault"]
    assert {"cpu", "fault"} <= set(count(samples, "stream"))
    assert all(fault["name"].startswith("minor-faults") for fault in faults)
    assert share(faults, lambda fault: fault["page_size"] == os.sysconf("SC_PAGESIZE")) > 0.8
    assert "[stack]" in count(faults, "mapping")


@pytest.mark.timing
def test_a_replaced_binary_gives_no_names_unless_the_original_is_found(tmp_path):
    binary = Path(shutil.copy(chain(), tmp_path / "app"))
    data = perf_record(tmp_path / "perf.data", binary, 50)
    binary.unlink()
    shutil.copy(impostor(), binary)
    assert "inner" in functions(read(data)[0]), "perf's cache has it"

    shutil.rmtree(tmp_path / ".debug")
    samples, _, warnings = read(data)
    assert_names(functions(samples) & {"inner", "other", "main"}, set())
    assert f"no names for {binary}: the file there does not match the recorded build id" in warnings
    with checking_names():
        assert "other" not in functions(read(data, "--symfs", "/")[0])

    kept = tmp_path / "symfs" / binary.relative_to("/")
    kept.parent.mkdir(parents=True)
    shutil.copy(chain(), kept)
    assert share(read(data, "--symfs", tmp_path / "symfs")[0], in_chain) > 0.6


@pytest.mark.parametrize("replace", [shutil.copy, shutil.copy2, shutil.move])
def test_without_build_ids_only_the_very_file_is_used(replace, tmp_path):
    binary = Path(shutil.copy(chain(), tmp_path / "app"))
    other = shutil.copy(impostor(), tmp_path / "other")
    data = perf_record(tmp_path / "perf.data", binary, 30, flags=("-g", "--no-buildid"))
    assert "inner" in functions(read(data)[0])

    wait_until(lambda: tmp_path.touch() or tmp_path.stat().st_mtime > data.stat().st_mtime,
               "the clock of file times has moved on")
    replace(other, binary)
    samples, _, warnings = read(data)
    assert not functions(samples) & {"inner", "other", "main"}
    assert f"no names for {binary}" in warnings
    shutil.copy(chain(), binary)
    assert "inner" in functions(read(data, "--symfs", "/")[0])


@needs_root
@pytest.mark.parametrize("flags", [(), ("--buildid-mmap",)], ids=str)
def test_two_containers_with_different_binaries_at_one_path(flags, tmp_path):
    path = shutil.copy(chain("-Dinner=hosts", "-Wl,--build-id=uuid"), tmp_path / "app")
    script = "; ".join(
        f"{need('unshare')} -m sh -c 'mount --bind {binary} {path} && exec {path} 40'"
        for binary in (chain(), impostor()))
    data = perf_record(tmp_path / "perf.data", "sh", "-c", script, flags=("-g", *flags))
    symfs = tmp_path / "symfs"
    symfs.mkdir()
    shutil.copy(impostor(), symfs / "app")
    for extra in (), ("--symfs", symfs):
        samples, _, warnings = read(data, "--comm", "app", *extra)
        first = [sample for sample in samples if sample["pid"] == samples[0]["pid"]]
        second = [sample for sample in samples if sample["pid"] != samples[0]["pid"]]
        assert second and not functions(first) & {"other", "hosts"}
        assert not functions(second) & {"inner", "hosts"}
        assert f"no names for {path}" in warnings
    assert ("other" in functions(second)) == bool(flags)


@pytest.mark.timing
def test_a_killed_perf_leaves_a_readable_file(tmp_path):
    data = tmp_path / "perf.data"
    command = [*record_command(*DWARF[:4], "-m", 16), "-o", data, "--", chain(), "60000"]
    with subprocess.Popen(command, start_new_session=True, env=private_cache(tmp_path)) as recorder:
        try:
            wait_until(lambda: data.exists() and data.stat().st_size > 500_000, "perf has written")
        finally:
            os.killpg(recorder.pid, signal.SIGKILL)
    os.truncate(data, data.stat().st_size - 100)
    samples, _, warnings = read(data)
    assert "perf record was killed" in warnings
    assert len(samples) > 30 and share(samples, in_chain) > 0.5


@pytest.fixture(scope="module")
def kernel():
    lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    addresses = {line[2]: int(line[0], 16) for line in lines}
    if not addresses.get("_text"):
        pytest.skip("this kernel's addresses are hidden")
    return addresses, perf("buildid-list", "-k").strip()


@pytest.mark.parametrize("shift", [0, 0x1200000])
@pytest.mark.parametrize("build", ["same", "other", "unrecorded"])
def test_kallsyms_serves_only_its_own_kernel(kernel, build, shift, tmp_path):
    addresses, running = kernel
    start = addresses["_text"] + shift
    table = {"same": running, "other": "ab" * 20}.get(build)
    samples, _, warnings = read(written(tmp_path, made.pipe(
        made.build_id("[kernel.kallsyms]", table, made.KERNEL) if table else b"",
        made.mmap(-1, start, 0x1234567, "[kernel.kallsyms]_text", 0, start, made.KERNEL),
        made.sample(7, addresses["schedule"] + shift + 4, 100, misc=made.KERNEL))))
    assert (samples[0]["stack"] == ["schedule"]) == (build == "same")
    assert samples[0]["stack"][0].startswith("[kernel]+0x") == (build != "same")
    assert ("kernel frames have no names" in warnings) == (build != "same")


@needs_root
def test_the_kernel_gives_the_names_that_kallsyms_has(kernel, tmp_path):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("under a seccomp filter, the kernel is not asked")
    addresses, running = kernel
    aliases = collections.defaultdict(set)
    for address, kind, name, *owner in map(str.split, open("/proc/kallsyms")):
        if not owner and not name.startswith(("__pfx_", "__cfi_", "$")):
            aliases[int(address, 16)] |= {name} if kind in "tTwW" else set()
    starts = [start for index, (start, names) in enumerate(aliases.items())
              if len(names) != 1 or index % 100 == 0][:5000]
    start = addresses["_text"]
    data = written(tmp_path, made.pipe(
        made.build_id("[kernel.kallsyms]", running, made.KERNEL),
        made.mmap(-1, start, 0x1234567, "[kernel.kallsyms]_text", 0, start, made.KERNEL),
        *(made.sample(7, address, 100, misc=made.KERNEL) for address in starts)))

    def names_under(*prefix):
        output = subprocess.check_output([*prefix, LOOKBACK, "events", data],
                                         env=private_cache(tmp_path))
        return [json.loads(line)["stack"][0] for line in output.splitlines()]

    asked = names_under("unshare", "--mount", "sh", "-c",
                        'mount --bind /dev/null /proc/kallsyms && exec "$@"', "sh")
    listed = names_under("setpriv", "--bounding-set=-bpf,-sys_admin")
    assert len(asked) == len(listed) == len(starts)
    for address, by_kernel, by_list in zip(starts, asked, listed):
        names = aliases[address]
        if len(names) < 2 or by_list.startswith(("__x64_sys_", "__x86_return_thunk")):
            assert by_kernel == by_list
        else:
            assert by_kernel in names or by_kernel.startswith("[kernel]+0x")
    assert sum(not name.startswith("[kernel]+0x") for name in asked) > 100


def test_another_kernels_vdso_has_no_names(tmp_path):
    start = 0x7f0000000000
    samples, _, warnings = read(written(tmp_path, made.pipe(
        made.build_id("[vdso]", "cd" * 20), made.mmap(7, start, 0x2000, "[vdso]", 1),
        *(made.sample(7, start + offset, 100) for offset in range(0, 0x2000, 16)))))
    assert all(name.startswith("[vdso]+0x") for name in functions(samples))
    assert "no names for [vdso]" in warnings


def test_jit_maps_come_from_symfs(tmp_path):
    data = written(tmp_path, made.pipe(made.mmap(7, 0x5000, 0x1000, "//anon", 1),
                                       made.sample(7, 0x5010, 100)))
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text("5000 40 JS:*render\n")
    assert read(data)[0][0]["stack"] == ["[anon]+0x5010"]
    assert read(data, "--symfs", tmp_path)[0][0]["stack"] == ["JS:*render"]


def two_programs():
    """One CPU's records, which a process needs, and another's, which are written first."""
    context = [made.comm(7, "first", 10), made.mmap(7, 0x1000, 0x1000, "/no/first", 11),
               made.comm(7, "second", 30), made.mmap(7, 0x1000, 0x1000, "/no/second", 31)]
    return context, [made.sample(7, 0x1010, 20, 1), made.sample(7, 0x1010, 40, 1)]


@pytest.mark.parametrize("layout", ["next round", "no rounds", "backward"])
def test_records_are_put_in_order(layout, tmp_path):
    context, samples = two_programs()
    contents = {
        "next round": made.pipe(*samples, made.ROUND, *context, made.ROUND),
        "no rounds": made.pipe(*samples, *context),
        "backward": made.pipe(*samples[::-1], made.ROUND, made.ROUND, *context[::-1],
                              flags=made.WRITE_BACKWARD),
    }[layout]
    assert [(each["comm"], each["stack"]) for each in read(written(tmp_path, contents))[0]] == [
        ("first", ["first+0x10"]), ("second", ["second+0x10"])]


def test_each_loss_is_counted_once(tmp_path):
    _, gaps, warnings = read(written(tmp_path, made.pipe(
        made.sample(7, 1, 100, cpu=1), made.sample(7, 1, 150),
        made.side_record(2, struct.pack("<QQ", 0, 5), 200, cpu=1), made.sample(7, 1, 300),
        made.side_record(13, struct.pack("<Q", 8), 0))))
    assert [(gap["time"], gap["duration"], gap["count"]) for gap in gaps] == [(100, 100, 5),
                                                                              (300, 0, 3)]
    assert "lost" in warnings


@pytest.mark.parametrize("piped", [False, True])
def test_memory_does_not_grow_with_the_stack_bytes(piped, tmp_path):
    """200 MB without a round, and the mapping that they all need comes last."""
    data = written(tmp_path, made.pipe())
    with data.open("ab") as file:
        for index in range(3200):
            file.write(made.sample(7, 0x1000 + index, 10_000 - index, stack=bytes(64_000)))
        file.write(made.mmap(7, 0x1000, 0x1000, "/no/app", 1))
    source = 'cat "$0" | "$@"' if piped else '"$@" <"$0"'
    result = subprocess.run(
        ["sh", "-c", source, data, need("time"), "-f", "%M",
         LOOKBACK, "events", "-"], capture_output=True, text=True, check=True,
        env={**os.environ, "TMPDIR": str(tmp_path)})
    data.unlink()
    assert [json.loads(line)["stack"] for line in result.stdout.splitlines()] == [
        [f"app+{index:#x}"] for index in reversed(range(3200))]
    assert int(result.stderr.split()[-1]) < 100_000
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("layout", ["pipe", "file"])
def test_stack_bytes_are_never_legible_in_a_temporary_file(layout, tmp_path):
    records = b"".join(made.sample(7, 0x1000 + index, 1000 - index, stack=b"password" * 8000)
                       for index in range(600)) + made.mmap(7, 0x1000, 0x1000, "/no/app", 1)
    with subprocess.Popen([LOOKBACK, "events", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "TMPDIR": str(tmp_path)}) as reader:
        reader.stdin.write(made.pipe(records) if layout == "pipe" else made.file(records))
        reader.stdin.flush()
        kept, = (link.read_bytes() for link in Path(f"/proc/{reader.pid}/fd").iterdir()
                 if link.readlink().parent == tmp_path)
        output, _ = reader.communicate()
    assert len(kept) > 2**20 and b"password" not in kept
    assert [json.loads(line)["stack"] for line in output.splitlines()] == [
        [f"app+{index:#x}"] for index in reversed(range(600))]


def test_a_cut_file_is_an_error_with_the_offset(recording, tmp_path):
    whole = recording.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    for length in 12, 60, start - 8, start + size // 2, start + size + 8, len(whole) - 8:
        result = lookback("report", written(tmp_path, whole[:length]), status=1)
        assert f"cut short at offset {length}" in result.stderr and not result.stdout


def test_a_cut_pipe_gives_what_it_holds_and_fails(tmp_path):
    contents = made.pipe(made.sample(7, 1, 100), made.sample(7, 1, 200))[:-9]
    samples, _, warnings = read(written(tmp_path, contents), status=1)
    assert len(samples) == 1 and f"cut short at offset {len(contents)}" in warnings


@pytest.mark.parametrize("bad", [
    bytes(8), struct.pack("<IHH", 9, 0, 4), made.record(9, bytes(16)), made.record(10, b"x" * 16),
    made.record(81, b"not zstd"), made.record(83, struct.pack("<Q", 999)),
], ids=["zeroes", "size", "sample", "mmap", "compressed", "compressed2"])
def test_a_corrupt_record_is_an_error_with_the_offset(bad, tmp_path):
    good = made.pipe(made.sample(7, 1, 100))
    result = lookback("events", written(tmp_path, good + bad + made.sample(7, 1, 200)), status=1)
    assert f"corrupt at offset {len(good)}" in result.stderr


def test_a_decompression_bomb_is_refused(tmp_path):
    """Run-length blocks of 128 KiB, inside a payload that claims to go on for ever."""
    payload = made.record(71, struct.pack("<Q", 2**60))
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + (len(payload) << 3).to_bytes(3, "little") + payload
    blocks = ((2**17 << 3 | 2).to_bytes(3, "little") + b"\0") * 16_000
    contents = made.pipe(made.record(81, frame), *[made.record(81, blocks)] * 100)
    assert "2,000 times" in lookback("info", written(tmp_path, contents), status=1).stderr


def test_damage_anywhere_is_survived(recording, tmp_path):
    whole, dice = recording.read_bytes(), random.Random(1)
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[dice.randrange(dice.choice([600, len(whole)]))] = dice.randrange(256)
        result = lookback("info", written(tmp_path, damaged), status=None, errors="replace",
                          env=private_cache(recording.parent))
        assert result.returncode in (0, 1)


def test_what_is_not_supported_says_so(recording, tmp_path):
    assert "big-endian" in lookback("info", written(tmp_path, b"2ELIFREP" * 20), status=1).stderr
    assert "--symfs" in lookback("report", recording, "--symfs", tmp_path / "no", status=1).stderr
