"""Real programs in each language, recorded live, get their own names and whole stacks."""
import contextlib
import os
import platform
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from language_programs import (PROGRAMS, STRIPPED, build_id, compile_c, go,
                               split_debug_file)
from support.names import assert_names, checking_names
from support.recorder import Recorder
from support.tools import (LOOKBACK, events, lookback, need, needs_root, program, running, share,
                           wait_until)

FLAGS = ("--frequency", "999")
# A /tmp of its own that vanishes with it, and process ids that differ from the recorder's.
ISOLATED = ("unshare", "--pid", "--fork", "--mount", "--mount-proc", "sh", "-c",
            'mount -t tmpfs tmpfs /tmp && mkdir -p $PWD && mount --no-canonicalize --bind . $PWD'
            ' && "$@"', "sh")


def build(name, directory):
    for tool in PROGRAMS[name].tools:
        need(tool)
    return PROGRAMS[name].build(directory)


def sample(directory, *command):
    """The CPU samples of a command that runs in `directory`, and what lookback said."""
    result = lookback("run", *FLAGS, "-o", "out.lbk", "--", *command, cwd=directory, input="")
    return events(directory / "out.lbk", "cpu"), result.stderr


def holds_a_tmp(pid):
    with contextlib.suppress(FileNotFoundError):
        return any(os.readlink(fd) == "/tmp" for fd in Path(f"/proc/{pid}/fd").iterdir())


def sample_isolated(directory, *command):
    """The same in namespaces that last until lookback has noticed them, however slow it is."""
    with subprocess.Popen([LOOKBACK, "run", *FLAGS, "-o", "out.lbk", "--", *ISOLATED, *command],
                          cwd=directory, stdin=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as recorder:
        wait_until(lambda: holds_a_tmp(recorder.pid), "lookback has found the JIT", seconds=60)
        _, said = recorder.communicate(timeout=120)
    assert recorder.returncode == 0 and "runtime error" not in said, said
    return events(directory / "out.lbk", "cpu"), said


def in_inner(samples):
    return [sample for sample in samples
            if any(re.search(r"\binner\b", name) for name in sample["stack"])]


def check_stacks(samples, chain, at_least=50):
    chosen = in_inner(samples)
    assert len(chosen) >= at_least, {sample["stack"][0] for sample in samples if sample["stack"]}
    pattern = re.compile(f"(^|;){chain}(;|$)")
    seen = Counter((";".join(sample["stack"]), sample["stack_end"]) for sample in chosen)
    assert share(list(seen.elements()), lambda each: pattern.search(each[0])) >= 0.95, str(seen)
    assert share(list(seen.elements()), lambda each: each[1] == "root") >= 0.95, str(seen)


@pytest.mark.timing
@pytest.mark.parametrize("name", [name for name in PROGRAMS if not PROGRAMS[name].has_jit])
def test_compiled_program(name, tmp_path):
    samples, _ = sample(tmp_path, *build(name, tmp_path), 200)
    check_stacks(samples, PROGRAMS[name].chain)
    assert len(in_inner(samples)) > 0.7 * len(samples)


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("name", [name for name in PROGRAMS if PROGRAMS[name].has_jit])
def test_jit_in_namespaces_of_its_own(name, tmp_path):
    samples, said = sample_isolated(tmp_path, *build(name, tmp_path), "400")
    check_stacks(samples, PROGRAMS[name].chain)
    assert "have no names" not in said


@pytest.mark.timing
def test_go_stacks_go_on_from_the_system_stack(tmp_path):
    need("go")
    samples, _ = sample(tmp_path, *go("chain.go", STRIPPED)(tmp_path), 1000, "churn")
    switched = [sample for sample in samples if "runtime.systemstack" in sample["stack"]]
    assert any({"main.inner", "runtime.bgscavenge", "runtime.bgsweep"} & set(sample["stack"])
               for sample in switched)
    assert share(switched, lambda sample: sample["stack_end"] == "root") >= 0.9


@pytest.mark.timing
@needs_root
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_go_that_c_has_called_back_leads_through_c(tmp_path):
    sources = Path(__file__).parents[1] / "programs/languages"
    subprocess.run([need("go"), "build", "-o", tmp_path / "callback", "callback.go",
                    "callback_middle.go"], cwd=sources, check=True)
    through_c = "main.back;(.*;)?runtime.cgocallback;crosscall2;back;middle;(.*;)?runtime.cgocall"
    chain = f"main.inner;{through_c};(.*;)?{through_c};main._Cfunc_middle;main.outer;main.main"
    check_stacks(sample(tmp_path, "./callback")[0], chain)


def sample_twice(directory, *command):
    """Its samples when it is run, and when it is found running: it prints a line and waits."""
    yield sample(directory, *command)[0]
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        with Recorder(directory, "--pid", process.pid, *FLAGS) as recorder:
            process.communicate(b"\n")
            yield events(recorder.snap(), "cpu")


@pytest.mark.timing
def test_text_on_huge_pages_keeps_its_names_and_callers(tmp_path):
    moved = program("moved_text.c", "-fno-toplevel-reorder", "-fno-reorder-functions",
                    "-Wl,-z,max-page-size=0x200000")
    for samples in sample_twice(tmp_path, moved):
        check_stacks(samples, "inner;outer;main")


@pytest.mark.timing
def test_a_worker_has_its_parents_names_for_the_code_that_it_inherited(tmp_path):
    for samples in sample_twice(tmp_path, program("languages/jit_fork.c")):
        leaves = Counter((sample["comm"], sample["stack"][0]) for sample in samples
                         if sample["stack"])
        with checking_names():
            assert not leaves["replaced", "generated"]
        assert leaves["jit_fork", "generated"] > 50, leaves


def make_root(directory):
    """A root file system with a stripped program in it. Gives where its debug file would go."""
    (directory / "root").mkdir()
    binary = compile_c(directory / "root/chain", "-static")
    identity = build_id(binary)
    split_debug_file(binary, directory / "chain.debug", link=True)
    return f".build-id/{identity[:2]}/{identity[2:]}.debug"


def put(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("by", ["build id", "debuglink"])
def test_debug_file_inside_the_container(by, tmp_path):
    by_id = make_root(tmp_path)
    put(tmp_path / "chain.debug",
        tmp_path / "root/usr/lib/debug" / (by_id if by == "build id" else "chain.debug"))
    samples, _ = sample(tmp_path, "unshare", "--mount", "chroot", "root", "/chain", 200)
    check_stacks(samples, PROGRAMS["static"].chain)


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("by", ["build id", "debuglink"])
def test_debug_file_on_the_host(by, tmp_path):
    by_id = make_root(tmp_path)
    put(tmp_path / "chain.debug",
        tmp_path / "lib/debug" / (by_id if by == "build id" else "chain.debug"))
    # The recorder gets a /usr/lib/debug of its own, in a mount namespace of its own.
    private = (f"mount -t overlay overlay -o lowerdir={tmp_path}/lib:/usr/lib /usr/lib"
               ' && exec "$@"')
    subprocess.run(["unshare", "--mount", "sh", "-c", private, "sh", LOOKBACK, "run", *FLAGS,
                    "-o", "out.lbk", "--", "unshare", "--mount", "chroot", "root", "/chain", "200"],
                   cwd=tmp_path, check=True, timeout=120)
    check_stacks(events(tmp_path / "out.lbk", "cpu"), PROGRAMS["static"].chain)


@pytest.mark.timing
@needs_root
def test_a_debug_file_serves_only_the_container_that_has_it(tmp_path):
    make_root(tmp_path)
    shutil.copytree(tmp_path / "root", tmp_path / "rich")
    put(tmp_path / "chain.debug", tmp_path / "rich/chain.debug")
    script = "for root in root rich root; do chroot $root /chain 150 & echo $! >>pids; wait; done"
    samples, _ = sample(tmp_path, "sh", "-c", script)
    _, rich, _ = map(int, (tmp_path / "pids").read_text().split())
    assert_names({sample["pid"] for sample in in_inner(samples)}, {rich})


# Shell commands that leave something at $map before tests/programs/languages/jit.c starts.
# $line names its code.
MAPS = {
    "good": ("echo $line >$map", True),
    "among rubbish": ("(head -c 9000 /dev/urandom; echo; echo $line; printf 12) >$map", True),
    "huge": ("truncate -s 1T $map; (echo; echo $line) >>$map; sleep 0.1", True),
    "fifo": ("mkfifo $map", False),
    "symlink out": ("echo $line >outside; ln -s $PWD/outside $map", False),
    "stale": ("echo $line >$map; touch -d '1 hour ago' $map", False),
    "another user's": ("echo $line >$map; chown 1234 $map", False),
}


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("kind", MAPS)
def test_only_a_sound_map_gives_names(kind, tmp_path):
    prepare, is_sound = MAPS[kind]
    compile_c(tmp_path / "jit", source="jit.c")
    script = f"map=/tmp/perf-$$.map line='10000000 1000 generated'; {prepare}; exec ./jit 150"
    samples, _ = sample_isolated(tmp_path, "sh", "-c", script)
    leaves = [sample["stack"][0] for sample in samples if sample["stack"]]
    unnamed = sum(leaf.startswith("[anon]+0x1000") for leaf in leaves)
    named = leaves.count("generated")
    with checking_names():
        assert is_sound or not named
    assert (named > 50 and not unnamed) if is_sound else unnamed > 50
