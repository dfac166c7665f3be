"""Recording by container or cgroup: runtimes' names, late comers, and each container's counters."""
import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from support.cgroups import docker_id, write_docker_state
from support.names import assert_names
from support.tools import LOOKBACK, events, lookback, program, wait_until

pytestmark = pytest.mark.usefixtures("cgroups")


@pytest.fixture
def tenant():
    return program("tenant.c")


class Recorder:
    def __init__(self, directory, process):
        self.directory, self.process = directory, process

    def events(self, stream):
        lookback("snap", "--dir", self.directory, "-o", self.directory.parent / "now.lbk")
        return events(self.directory.parent / "now.lbk", stream)

    def served(self):
        return [sample for sample in self.events("cpu") if "serve" in sample["stack"]]

    def descriptors(self):
        links = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(link))
        return links

    def has_attached(self, cgroup):
        return str(cgroup) in self.descriptors()

    def watches(self):
        count = 0
        for info in Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += info.read_text().count("inotify wd:")
        return count


@contextlib.contextmanager
def recording(tmp_path, *flags):
    directory = tmp_path / "history"
    command = [LOOKBACK, "record", "--dir", directory, "--frequency", "999", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: process.poll() is not None
                       or lookback("status", "--dir", directory, status=None).returncode == 0,
                       "it samples")
            yield Recorder(directory, process)
        finally:
            process.terminate()
        errors = process.communicate()[1]
        assert process.returncode == 0, errors


@contextlib.contextmanager
def held(command):
    """Starts a command that waits for its standard input to close, and closes that at the end."""
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        yield process
    assert process.returncode == 0


def after_input(*command):
    return ["sh", "-c", 'read -r _; exec "$@"', "sh", *command]


@pytest.mark.timing
def test_follows_a_docker_name_to_a_new_id_and_ignores_an_impostor(cgroups, tenant, tmp_path):
    name, first, second, other = cgroups.name, docker_id(), docker_id(), docker_id()
    write_docker_state(tmp_path, first, name)
    write_docker_state(tmp_path, other, "other")
    flags = ("--container", name, "--runtime-root", f"docker={tmp_path}")
    with recording(tmp_path, *flags) as recorder:
        for child in (f"docker-{first}.scope", name):
            subprocess.run(cgroups.container(f"docker/{other}/{child}", tenant, 30), check=True)
        for cgroup in (f"docker/{first}", f"docker-{second}.scope"):
            with held(cgroups.enter(cgroup, *after_input(tenant, 100))):
                if second in cgroup:
                    write_docker_state(tmp_path, second, name)
                wait_until(lambda: recorder.has_attached(cgroups.root / cgroup), "it has attached")
        samples = recorder.served()
    assert_names({(sample["container"], sample["cgroup"]) for sample in samples},
                 {(name, f"/{name}/docker/{first}"), (name, f"/{name}/docker-{second}.scope")})
    assert "shop:7" in lookback("info", tmp_path / "now.lbk").stdout


@pytest.mark.timing
def test_a_cgroup_with_the_name_counts_only_once_it_has_a_namespace(cgroups, tenant, tmp_path):
    name = f"web-{cgroups.name}"
    with recording(tmp_path, "--container", f"w?b-{cgroups.name}") as recorder:
        subprocess.run(cgroups.enter(f"deep/{name}", tenant, 100), check=True)
        assert not recorder.events("cpu")
        with held(cgroups.container(f"deep/{name}", *after_input(tenant, 100))):
            wait_until(lambda: recorder.has_attached(cgroups.root / "deep" / name), "it attaches")
        assert_names({sample["container"] for sample in recorder.served()}, {name})
        assert "cgroup appeared" in {gap["reason"] for gap in recorder.events("gap")}


@pytest.mark.timing
def test_a_cgroup_that_is_made_again_is_recorded_again(cgroups, tenant, tmp_path):
    service = cgroups.make("slice/service")
    with recording(tmp_path, "--cgroup", service) as recorder:
        service.rmdir()
        service.parent.rmdir()
        wait_until(lambda: "/service" not in " ".join(recorder.descriptors()), "it lets go")
        with held(cgroups.enter("slice/service", *after_input(tenant, 100))):
            wait_until(lambda: recorder.has_attached(service), "it has attached")
        places = {sample["cgroup"] for sample in recorder.served()}
    assert_names(places, {f"/{cgroups.name}/slice/service"})


def test_cgroups_that_come_and_go_leave_no_watches(cgroups, tmp_path):
    with recording(tmp_path, "--container", f"absent-{cgroups.name}") as recorder:
        before = recorder.watches()
        made = [cgroups.make(f"short-{index}") for index in range(400)]
        wait_until(lambda: recorder.watches() > before + 200, "it watches them")
        for cgroup in made:
            cgroup.rmdir()
        wait_until(lambda: recorder.watches() < before + 200, "it has forgotten them")


def usage_ns(cgroup):
    return int((cgroup / "cpu.stat").read_text().split()[1]) * 1000


def test_counters_are_each_containers_own(cgroups, tenant, tmp_path):
    nested = docker_id()
    work = {"pod/busy": 300, "pod/calm": 20, f"lxc.payload.outer/docker/{nested}": 100}
    least = {**work, "lxc.payload.outer": 100, "plain": 0, "": 420}

    def caught_up():
        counters = [event for event in recorder.events("counter") if event["source"] == "cgroup"]
        latest = {event["cgroup"].removeprefix(f"/{cgroups.name}").lstrip("/"): event
                  for event in counters if event["name"] == "cpu.usage_ns"}
        return all(name in latest and latest[name]["value"] == usage_ns(cgroups.root / name)
                   >= least[name] * 1e6 for name in least) and (counters, latest)

    with recording(tmp_path, "--cgroup", cgroups.root) as recorder, contextlib.ExitStack() as stack:
        for cgroup, milliseconds in work.items():
            command = cgroups.container(cgroup, "sh", "-c", f"{tenant} {milliseconds}; cat")
            stack.enter_context(held(command))
        stack.enter_context(held(cgroups.enter("plain", "cat")))
        counters, latest = wait_until(caught_up, "the counters are the kernel's")
    assert [latest[name]["container"] for name in least] == [
        "busy", "calm", nested[:12], "outer", None, None]
    assert not any("pid" in event for event in counters)
    # These cgroups have no memory controller, so any number would be an ancestor's.
    assert "memory.bytes" not in {event["name"] for event in counters}
