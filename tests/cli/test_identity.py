"""The right names and the right container, whatever the processes go through."""
import shlex
import shutil
import signal
import subprocess

import pytest

from support.names import assert_names, checking_names
from support.recorder import Recorder, info
from support.tools import (LOOKBACK, events, needs_root, program, record, share, wait_until,
                           without_bpf)

FAST = ["-F", "2000"]
# Alike in all but one function's name, build id included, so that a mix-up would look plausible.
TWIN_FLAGS = ("-no-pie", "-Wl,--build-id=0x1234abcd")


def twin(name):
    return program("burn.c", f"-DWORK={name}", *TWIN_FLAGS, name="app")


def plugin(name):
    return program("plugin.c", f"-DWORK={name}", "-shared", "-fPIC")


def story(samples, *names, key=lambda sample: None):
    """Which of the functions ran, in order, each with the key of its samples."""
    steps = []
    for sample in samples:
        for name in set(names) & set(sample["stack"]):
            step = name if key(sample) is None else (name, key(sample))
            if step not in steps[-1:]:
                steps.append(step)
    return steps


def comm(sample):
    return sample["comm"]


def scene(tmp_path, *arguments):
    return events(record(tmp_path, program("lifecycle.c"), *arguments, flags=FAST), "cpu")


def script(tmp_path, text, flags=FAST):
    return events(record(tmp_path, "sh", "-ec", text, flags=flags, cwd=tmp_path), "cpu")


@pytest.mark.timing
def test_fork_and_exec(tmp_path):
    samples = scene(tmp_path, "fork", twin("alpha"), 60)
    parent = next(s["pid"] for s in samples if "in_parent" in s["stack"])
    child = [s for s in samples if s["pid"] != parent]
    assert_names(story(child, "in_parent", "in_child", "alpha", key=comm),
                 [("in_child", "lifecycle"), ("alpha", "app")])


@pytest.mark.timing
def test_exec_from_a_thread(tmp_path):
    samples = scene(tmp_path, "thread-exec", twin("alpha"), 60)
    steps = story(samples, "in_child", "alpha", key=lambda s: (s["comm"], s["pid"] == s["tid"]))
    assert_names(steps, [("in_child", ("lifecycle", False)), ("alpha", ("app", True))])


@pytest.mark.timing
def test_libraries_that_take_turns_at_one_address(tmp_path):
    paths = [plugin("alpha"), plugin("omega"), plugin("alpha")]
    addresses = subprocess.check_output([program("lifecycle.c"), "plugins", *paths]).split()
    assert len(set(addresses)) == 1
    samples = scene(tmp_path, "plugins", *paths)
    assert_names(story(samples, "alpha", "omega"), ["alpha", "omega", "alpha"])


@pytest.mark.timing
@needs_root
def test_an_unloaded_library_keeps_its_names_and_frees_its_mount(tmp_path):
    mount = tmp_path / "mount"
    mount.mkdir()
    plugin = program("plugin.c", "-shared", "-fPIC")
    script = f"mount -t tmpfs none {mount} && cp {plugin} {mount} && " \
             f"exec {program('lifecycle.c')} unload {mount}/plugin {mount}"
    snapshot = record(tmp_path, "unshare", "--mount", "sh", "-c", script, flags=FAST)
    assert any("plugin_work" in sample["stack"] for sample in events(snapshot, "cpu"))


@pytest.mark.timing
def test_a_renamed_thread(tmp_path):
    samples = scene(tmp_path, "rename")
    steps = story(samples, "before_rename", "after_rename", key=lambda s: (s["comm"], s["process"]))
    assert_names(steps, [("before_rename", ("lifecycle", "lifecycle")),
                         ("after_rename", ("renamed", "lifecycle"))])


@pytest.mark.timing
def test_a_main_thread_that_exits_first(tmp_path):
    samples = scene(tmp_path, "orphan", plugin("alpha"))
    assert_names(story(samples, "after_main_exit", "alpha"), ["after_main_exit", "alpha"])


@pytest.mark.timing
def test_a_binary_that_is_replaced_while_it_runs(tmp_path):
    samples = script(tmp_path, f"""
        cp {twin("alpha")} app; cp {twin("omega")} new
        ./app 200 &
        until [ "$(readlink /proc/$!/exe)" = "$PWD/app" ]; do :; done
        sleep 0.05; mv new app; wait
        ./app 60
    """)
    apps = [s for s in samples if s["comm"] == "app"]
    assert_names(story(apps, "alpha", "omega"), ["alpha", "omega"])
    assert share(apps, lambda s: {"alpha", "omega"} & set(s["stack"])) > 0.9


@pytest.mark.timing
def test_a_binary_that_is_overwritten_in_place_never_gets_the_others_names(tmp_path):
    samples = script(tmp_path, f"""
        touch app; chmod +x app
        ln -s app first; ln -s app second
        for milliseconds in 2 100 2; do
            cat {twin("alpha")} >app; ./first $milliseconds
            cat {twin("omega")} >app; ./second 20
        done
    """)
    steps = story(samples, "alpha", "omega", key=comm)
    with checking_names():
        assert set(steps) <= {("alpha", "first"), ("omega", "second")}
    assert steps[-1] == ("omega", "second")


@pytest.mark.timing
def test_processes_that_live_five_milliseconds(tmp_path):
    samples = script(tmp_path, f"""
        for i in $(seq 100); do cp {twin("alpha")} app$i; done
        for i in $(seq 100); do ./app$i 5; done
    """)
    in_user_code = [s for s in samples if s["comm"].startswith("app")
                    and s["stack_end"] != "no_user_stack"]
    assert len(in_user_code) > 500
    assert share(in_user_code, lambda s: not any(name.startswith(("app", "[unknown]"))
                                                 for name in s["stack"])) >= 0.95


@pytest.mark.timing
def test_containers_with_different_binaries_at_one_path_that_are_then_deleted(tmp_path, cgroups):
    def container(name, function):
        inside = f"mount -t tmpfs tmpfs /mnt; cp {twin(function)} /mnt/app; exec /mnt/app 300"
        return shlex.join(cgroups.container(name, "sh", "-ec", inside,
                                            unshare=["--mount", "--pid", "--fork"]))

    samples = script(tmp_path, f"""
        {container("web", "alpha")} & {container("db", "omega")}; wait
        rmdir {cgroups.root}/web {cgroups.root}/db
    """)
    for name, function, other in [("web", "alpha", "omega"), ("db", "omega", "alpha")]:
        own = [s for s in samples if s["container"] == name and s["comm"] == "app"]
        assert_names(story(own, function, other), [function])
        assert_names({s["cgroup"] for s in own}, {f"/{cgroups.name}/{name}"})
        assert share(own, lambda s: function in s["stack"]) > 0.95
    assert len({s["cid"] for s in samples if s["container"]}) == 2


@pytest.mark.timing
def test_containers_that_share_a_mount_namespace_and_reuse_an_inode(tmp_path, cgroups):
    names = [f"job{i}" for i in range(12)]
    samples = script(tmp_path, "\n".join(
        shlex.join(cgroups.container(name, twin("alpha"), 15)) + "; sleep 0.03" for name in names))
    assert_names(story(samples, "alpha", key=lambda s: s["container"] or "(host)"),
                 [("alpha", name) for name in names])


@pytest.mark.timing
def test_two_lifetimes_in_one_cgroup_stay_apart(tmp_path, cgroups):
    once = shlex.join(cgroups.container("job", twin("alpha"), 30))
    snapshot = record(tmp_path, "sh", "-c", f"{once}; sleep 0.1; {once}", flags=FAST)
    assert len(info(snapshot)["containers"]) == 2


@pytest.mark.timing
def test_the_three_rules(tmp_path, cgroups):
    docker = "docker-" + "ab" * 32 + ".scope"
    child = cgroups.make("plain/child")
    moves_down = f"echo $$ >{child}/cgroup.procs; exec {twin('moved')} 40"
    samples = script(tmp_path, "\n".join(map(shlex.join, [
        cgroups.enter(f"{docker}/inner", twin("alpha"), 40),
        cgroups.container("plain", "sh", "-c", moves_down),
        cgroups.enter("service", twin("omega"), 40)])))
    prefix = f"/{cgroups.name}"
    steps = story(samples, "alpha", "moved", "omega", key=lambda s: (s["container"], s["cgroup"]))
    assert_names(steps, [
        ("alpha", ("ab" * 6, f"{prefix}/{docker}/inner")),
        ("moved", ("plain", f"{prefix}/plain/child")),
        ("omega", (None, f"{prefix}/service"))])


def test_tasks_outside_the_recorders_pid_namespace_get_no_names(tmp_path, cgroups):
    one, two = (program("burn.c", f"-DWORK={name}", name=name) for name in ("one", "two"))
    wrapper = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    with Recorder(tmp_path, "--cgroup", cgroups.root, "-F", 999, wrapper=wrapper) as recorder:
        subprocess.run(cgroups.enter("a", "sh", "-c", f"{one} 50 & {two} 50; wait"), check=True)
        snapshot = recorder.snap()
        recorder.kill()
    assert {(s["pid"], s["comm"] or None) for s in events(snapshot, "cpu")} == {(0, None)}
    assert any("PID namespace" in note for note in info(snapshot)["notes"])


@pytest.mark.timing
@pytest.mark.parametrize("bpf", [True, False])
def test_lost_process_records_give_a_gap_and_no_wrong_name(tmp_path, bpf):
    # Both are at one fixed address, so names from before the lost exec would fit after it.
    flooder = program("lifecycle.c", "-no-pie")
    after = shutil.copy(twin("alpha"), tmp_path)
    process = subprocess.Popen(
        [*([] if bpf else without_bpf()), LOOKBACK, "run", "-F", "499", "-o", tmp_path / "a.lbk",
         "sh", "-c", f"echo $$; exec taskset -c 0 {flooder} flood {after} 1000"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    pid = int(process.stdout.readline())

    def is_called(name):
        with open(f"/proc/{pid}/comm") as file:
            return file.read() == name + "\n"

    wait_until(lambda: is_called("lifecycle"), "the program starts")
    process.send_signal(signal.SIGSTOP)
    process.stdin.close()
    wait_until(lambda: is_called("app"), "it execs")
    subprocess.run(["sleep", "0.1"])
    process.send_signal(signal.SIGCONT)
    assert process.wait(60) == 0
    [gap] = [g for g in events(tmp_path / "a.lbk", "gap") if g["reason"] == "process records lost"]
    samples = events(tmp_path / "a.lbk", "cpu")
    during = [s for s in samples if 0 <= s["time"] - gap["time"] < gap["duration"]]
    later = [s for s in samples if s["time"] > gap["time"] + gap["duration"]]
    assert_names(story(during, "main", "in_parent", "in_child", "after_rename"), [])
    assert during
    assert share(later, lambda s: "alpha" in s["stack"] and s["comm"] == "app") > 0.9
