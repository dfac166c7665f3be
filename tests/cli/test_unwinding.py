"""Whole stacks, recorded live: programs whose every frame is known, then Debian's own."""
import collections
import itertools
import platform
import subprocess
import sys

import pytest

from support.names import assert_names, checking_names
from support.stacks import assert_chain, callers, inside, is_whole, user_samples
from support.tools import ROOT, need, program, record, share

sys.path.insert(0, str(ROOT / "bench"))
import workloads  # noqa: E402

pytestmark = pytest.mark.timing

FREQUENCY = ("--frequency", "2000")
DEPTH = 60
EVERY_SHAPE = ("split", "signalled", "vdso", "plt", "deep", "library", "thread", "clones")
WITH_FRAME_POINTERS = ("-fno-omit-frame-pointer",)

only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def record_shapes(directory, *shapes, build=(), compiler="gcc", flags=(), milliseconds=120):
    executable = program("call_shapes.c", "-fno-builtin", *build, compiler=compiler)
    return user_samples(record(directory, executable, milliseconds, *shapes,
                               flags=(*FREQUENCY, *flags)))


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return record_shapes(tmp_path_factory.mktemp("shapes"), *EVERY_SHAPE)


def test_a_known_split_has_the_exact_chains_and_shares(tmp_path):
    samples = inside(record_shapes(tmp_path, "split", milliseconds=800), "split", at_least=200)
    assert_chain(samples, "heavy", "middle", "split", "main")
    assert_chain(samples, "light", "split", "main")
    assert_names({sample["stack"][-1] for sample in samples if is_whole(sample)}, {"_start"})
    assert share(samples, lambda sample: "heavy" in sample["stack"]) == pytest.approx(.75, abs=.05)
    assert share(samples, lambda sample: "light" in sample["stack"]) == pytest.approx(.25, abs=.05)


def test_a_signal_handler_leads_to_what_it_interrupted(shapes):
    assert_chain(inside(shapes, "handler"), "raise", "signalled", "main")


def test_the_vdso_leads_to_its_caller(shapes):
    assert_chain(shapes, "vdso", "main")
    assert share(inside(shapes, "vdso"), lambda sample: sample["stack"].index("vdso") >= 2) > .5


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_plt_stub_leads_to_its_caller(tmp_path, linker):
    need(f"ld.{linker}")
    samples = record_shapes(tmp_path, "plt", build=(f"-fuse-ld={linker}",), milliseconds=300)
    stubs = [sample for sample in samples if "".join(sample["stack"][:1]).endswith("abs@plt")]
    assert share(stubs, lambda sample: sample["stack"][1:3] == ["plt", "main"]) > .75
    assert_chain(samples, "plt", "main")


def test_a_callback_leads_back_through_the_library(shapes):
    assert_chain(shapes, "library", "main")
    assert share(inside(shapes, "compare"), lambda sample: "library" in sample["stack"]) > .9


def test_a_thread_ends_at_its_own_first_frame(shapes):
    assert_chain(shapes, "in_thread", below=2)
    assert_chain(shapes, "clones", "main")


def test_nothing_but_a_deep_stack_is_cut(shapes):
    assert share([sample for sample in shapes if "descend" not in sample["stack"]], is_whole) > .98


def test_a_stack_past_the_copy_says_so(shapes):
    samples = inside(shapes, "descend")
    cut = [sample for sample in samples if sample["stack"][-1] == "descend"]
    assert len(cut) > .9 * len(samples)
    assert {sample["stack_end"] for sample in cut} == {"stack_copy_ended"}


def test_a_larger_copy_holds_a_deep_stack(tmp_path):
    samples = record_shapes(tmp_path, "deep", build=("-DDEPTH=40",), flags=("--stack-size", "60K"))
    assert share(inside(samples, "descend"), is_whole) > .9


def test_frame_pointers_carry_a_stack_past_the_copy(tmp_path):
    samples = inside(record_shapes(tmp_path, "deep", build=WITH_FRAME_POINTERS), "descend")
    chain = ["descend"] * (DEPTH - 1) + ["deep", "main"]
    assert share(samples, lambda sample: callers(sample, "descend")[:DEPTH + 1] == chain) > .9


def test_frame_pointers_alone_follow_a_program_that_keeps_them(tmp_path):
    samples = record_shapes(tmp_path, "split", build=WITH_FRAME_POINTERS, flags=("--stacks", "fp"))
    assert share(inside(samples, "heavy"),
                 lambda sample: sample["stack"][:4] == ["heavy", "middle", "split", "main"]) > .9


@only_x86
def test_frame_pointers_alone_claim_nothing_where_there_are_none(tmp_path):
    samples = record_shapes(tmp_path, "library", flags=("--stacks", "fp"))
    assert share(samples, lambda sample: sample["stack_end"] == "frame_pointers_ended") > .9
    with checking_names():
        assert not any(is_whole(sample) for sample in samples if "compare" in sample["stack"])
        assert not any(name.startswith(("[unknown]", "0x")) for sample in samples
                       for name in sample["stack"][1:])


@only_x86
@pytest.mark.parametrize("linking", [(), ("-static",)], ids=["dynamic", "static"])
def test_musl_is_unwound_without_tables(tmp_path, linking):
    samples = record_shapes(tmp_path, "library", "signalled", "thread", build=linking,
                            compiler="musl-gcc")
    assert share(samples, is_whole) > .95
    assert_chain(samples, "library", "main", below=2)
    assert_chain(samples, "in_thread", below=2)
    assert_chain(inside(samples, "handler"), "signalled", "main", below=2)
    stacks = [sample["stack"] for sample in inside(samples, "compare")]
    with checking_names():
        assert all("library" in stack or "main" not in stack for stack in stacks)


@pytest.fixture(scope="module")
def odd_code(tmp_path_factory):
    return user_samples(record(tmp_path_factory.mktemp("odd"), program("odd_code.c"),
                               flags=FREQUENCY))


@only_x86
def test_a_frame_is_found_through_a_scratch_register(odd_code):
    assert_chain(odd_code, "in_scratch", "drive", "main")


@only_x86
def test_assembly_without_a_table_leads_to_its_caller(odd_code):
    assert_chain(odd_code, "pushes", "nested", "drive", "main")


@only_x86
@pytest.mark.parametrize("function", ["lost_scratch", "decoy"])
def test_misleading_assembly_gets_no_wrong_caller(odd_code, function):
    assert_names({tuple(callers(sample, function)[:1]) for sample in inside(odd_code, function)}
                 - {("drive",)}, {()})


@only_x86
def test_a_coroutine_ends_at_its_first_frame(odd_code):
    assert_chain(odd_code, "coroutine", below=1)


def perf_stacks(data):
    """The thread name and the user frames of each sample, as perf unwinds it."""
    text = subprocess.run(["perf", "script", "-i", data, "--no-inline", "--max-stack", "1024",
                           "-F", "comm,ip,sym"], capture_output=True, text=True, check=True).stdout
    for block in text.strip().split("\n\n"):
        comm, *lines = block.split("\n")
        frames = [line.split(maxsplit=1) for line in lines]
        yield comm.strip(), [name for address, name in frames if int(address, 16) < 1 << 63]


def calls_in(stacks, names):
    """How many stacks have each pair of a function and the nearest of `names` that called it."""
    known = ([name for name in stack if name in names] for stack in stacks)
    return collections.Counter(pair for stack in known for pair in set(itertools.pairwise(stack)))


def exported_functions(path):
    listing = subprocess.run(["nm", "-D", "--defined-only", path], capture_output=True, text=True,
                             check=True).stdout
    return {line.split()[2].split("@")[0] for line in listing.splitlines()}


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_debians_programs_reach_their_first_frame_by_the_calls_that_perf_sees(tmp_path, name):
    perf, data = need("perf"), tmp_path / "perf.data"
    need(workloads.WORKLOADS[name].program)
    ours, theirs = [], []
    with workloads.prepared(name) as workload:
        for _ in range(20):  # more than once only on a busy machine
            snapshot = record(tmp_path, perf, "record", "-q", "--no-buildid", "-N", "-o", data,
                              "-e", "cpu-clock", "-F", "299", "--call-graph", "dwarf,16384", "--",
                              *workload.command(1), flags=FREQUENCY)
            ours += [sample for sample in user_samples(snapshot) if sample["comm"] == workload.comm]
            theirs += [stack for comm, stack in perf_stacks(data) if comm == workload.comm]
            if len(ours) >= 1000 and len(theirs) >= 100:
                break
    assert share(ours, is_whole) >= .99

    # The two sample at different moments, so compare what is too frequent for either to miss.
    names = exported_functions(workload.program)
    our_calls = calls_in((sample["stack"] for sample in ours), names)
    their_calls = calls_in(theirs, names)
    frequent = {call for call, count in their_calls.items() if count > max(10, len(theirs) / 10)}
    assert len(frequent) >= 2
    assert frequent <= set(our_calls)
