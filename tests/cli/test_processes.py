"""The process and lifecycle streams: execs, exits, and containers that come and go."""
import json
import os
import re
import subprocess
import time
from types import SimpleNamespace

import pytest

from support.cgroups import CgroupTree, docker_id, unified_mount, write_docker_state
from support.recorder import Recorder
from support.tools import LOOKBACK, events, lookback, record, running, wait_until, without_bpf

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not unified_mount(),
                                reason="needs root and cgroup v2")

SECRET = "hunter2"
PYTHON = "/usr/bin/python3"
STORM = 1500
SCRIPTS = {
    "old.py": "import sys; print(flush=True); sys.stdin.read(); sys.exit(9)",
    "worker.py": "import sys, time; time.sleep(0.3); sys.exit(3)",
    "threads.py": "import ctypes, os, threading, time\n"
                  "threading.Thread(target=lambda: (time.sleep(0.3), os._exit(7))).start()\n"
                  "ctypes.CDLL(None).pthread_exit(None)",
    "deploy": f"#!/bin/sh\n{PYTHON} -uS worker.py --password {SECRET}\n"
              f"sh -c 'kill -TERM $$ # {SECRET}'\n{PYTHON} -S threads.py\n/bin/true {SECRET}",
    "storm": f"#!/bin/sh\ni=0; while [ $((i += 1)) -le {STORM} ]; do /bin/false; done; exit 0",
}


def write_scripts(directory):
    for name, text in SCRIPTS.items():
        (directory / name).write_text(text + "\n")
        (directory / name).chmod(0o755)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """A script, a fork storm, a process older than the recorder, a restart and a deploy."""
    directory = tmp_path_factory.mktemp("processes")
    write_scripts(directory)
    ids = [docker_id() for _ in range(3)]
    for each in ids:
        write_docker_state(directory / "docker", each, "web")

    def run(command):
        subprocess.run(command, cwd=directory, stderr=subprocess.DEVNULL)

    with CgroupTree() as tree, \
            running(*tree.container("old", PYTHON, "-S", "old.py", SECRET), cwd=directory,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE) as old:
        old.stdout.readline()
        with Recorder(directory, "--cgroup", tree.root, "--runtime-root",
                      f"docker={directory}/docker") as recorder:
            run(tree.container("job", "./deploy"))
            run(tree.container("storm", "./storm"))
            web = [tree.enter(f"docker-{each}.scope", "cat") for each in ids]
            with running(*web[0], stdin=subprocess.PIPE) as first:
                time.sleep(0.2)
                first.communicate()
            with running(*web[1], stdin=subprocess.PIPE) as second:
                time.sleep(0.2)
                with running(*web[2], stdin=subprocess.PIPE):
                    time.sleep(0.2)
                    second.communicate()
                    old.communicate()
                    wait_until(lambda: len(of_kind(recorder.snap(), "replace", "lifecycle")) == 2,
                               "both replacements are told of")
                    return SimpleNamespace(snapshot=recorder.snap(), ids=ids, old=old.pid)


def of_kind(snapshot, kind, stream="process", *filters):
    return [each for each in events(snapshot, stream, *filters) if each["kind"] == kind]


def test_each_exec_has_its_program_and_script(host):
    execs = of_kind(host.snapshot, "exec", "process", "--container", "job")
    assert [each["name"] for each in execs] == [
        "sh deploy", "python3 worker.py", "sh", "python3 threads.py", "true"]
    assert [(each["parent"], each["other"]["comm"]) for each in execs[1:]] == [
        (execs[0]["pid"], "deploy")] * 4


def test_each_process_exits_once_with_its_outcome(host):
    exits = of_kind(host.snapshot, "exit", "process", "--container", "job")
    assert [(each["name"], each["status"], each["signal"]) for each in exits] == [
        ("python3 worker.py", 3, None), ("sh", None, 15), ("python3 threads.py", 7, None),
        ("true", 0, None), ("sh deploy", 0, None)]
    lifetimes = [each["duration"] / 1e9 for each in exits]
    assert min(lifetimes[0], lifetimes[2]) >= 0.3 and lifetimes[4] > sum(lifetimes[:4])


def test_a_process_from_before_the_recorder_has_its_script(host):
    [end] = of_kind(host.snapshot, "exit", "process", "--container", "old")
    assert (end["name"], end["pid"], end["status"]) == ("python3 old.py", host.old, 9)


def test_no_argument_is_kept(host):
    assert SECRET not in lookback("events", host.snapshot).stdout


def test_a_storm_is_summed_and_none_of_it_is_lost(host):
    storm = [each for each in events(host.snapshot, "process", "--container", "storm")
             if each["name"] == "false"]
    assert len(storm) < 2 * STORM or max(each["time"] for each in storm) - storm[0]["time"] > 9e9
    assert {each["other"]["comm"] for each in storm} == {"storm"}
    rows = json.loads(lookback("report", host.snapshot, "--stream", "process", "--container",
                               "storm", "--format", "json").stdout)
    assert {(row["kind"], row["status"]): row["self_weight"] for row in rows
            if row["name"] == "false"} == {("exec", None): STORM, ("exit", 1): STORM}


def test_containers_start_and_end_with_their_processes(host):
    assert [(each["container"], each["kind"]) for each in events(host.snapshot, "lifecycle")
            if each["container"] != "web"] == [
        ("job", "start"), ("job", "end"), ("storm", "start"), ("storm", "end"), ("old", "end")]
    job = events(host.snapshot, "process", "--container", "job")
    start, end = events(host.snapshot, "lifecycle", "--container", "job")
    assert (start["time"], end["time"], end["duration"]) == (
        job[0]["time"], job[-1]["time"], job[-1]["time"] - job[0]["time"])


def test_a_restart_and_a_rolling_deploy_are_replacements(host):
    assert [(each["other"]["container_id"], each["container_id"])
            for each in of_kind(host.snapshot, "replace", "lifecycle")] == [
        (host.ids[0], host.ids[1]), (host.ids[1], host.ids[2])]
    table = lookback("report", host.snapshot, "--stream", "lifecycle").stdout
    assert re.findall(r"replace +(\S+) +shop:7 +(\S+) +shop:7", table) == [
        ("web#2", "web#1"), ("web#3", "web#2")]


def test_an_extract_has_its_own_processes_and_no_parent_from_outside(host, tmp_path):
    lookback("extract", host.snapshot, "--container", "job", "-o", tmp_path / "job.lbk")
    own = events(tmp_path / "job.lbk", "process")
    assert len(own) == 10 and {each["container"] for each in own} == {"job"}
    assert {each["parent"] for each in own} == {None, own[0]["pid"]}


def test_arguments_and_titles_are_kept_on_request(tmp_path):
    titled = "if (fork) { wait } else { $0 = 'worker for alice'; sleep 3 }"
    snapshot = record(tmp_path, "sh", "-c", '/bin/true "$0"; perl -e "$1"', SECRET, titled,
                      flags=["--arguments"])
    assert {f"/bin/true {SECRET}", "worker for alice"} <= {
        each.get("arguments") for each in of_kind(snapshot, "exit")}


def test_without_bpf_there_are_programs_but_no_outcomes(tmp_path):
    write_scripts(tmp_path)
    subprocess.run([*without_bpf(), LOOKBACK, "run", "-o", "plain.lbk", "--", "./deploy"],
                   cwd=tmp_path, check=True)
    assert [(each["kind"], each["name"].split()[0], each["status"], each["signal"])
            for each in events(tmp_path / "plain.lbk", "process")][1:-1] == [
        (kind, name, None, None) for name in ("python3", "sh", "python3", "true")
        for kind in ("exec", "exit")]
